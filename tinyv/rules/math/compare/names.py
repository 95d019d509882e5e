"""Values with names: when a name may be dropped, and when two names mean the same."""

import re

from tinyv.rules.math import decisions as say
from tinyv.rules.math.compare.hedges import compare_one_with_many
from tinyv.rules.math.compare.numbers import is_in_request
from tinyv.rules.math.compare.relations import compare_with_solved_equation
from tinyv.rules.math.compare.table import compare, compares
from tinyv.rules.math.decisions import Decision
from tinyv.rules.math.read.task import Task
from tinyv.rules.math.read.values import Chain, Collection, Expression, Named, Number, Prose, Ratio, Reals, Value
from tinyv.rules.math.read.vocabulary import CARDINALS, GENERAL_LABELS

_Plain = Number | Expression | Ratio | Chain | Reals | Prose
_DERIVATIVE = re.compile(r"'|\\frac|\\dot")


@compares(Named, Named)
def compare_named(expected: Named, given: Named, task: Task) -> Decision:
    if expected.name == given.name or (expected.kind == "words" and expected.name.lower() == given.name.lower()):
        return compare(expected.value, given.value, task)
    if not _are_rivals(expected, given, task):
        return compare(expected.value, given, task)
    rearranged = compare_with_solved_equation(expected, given, task)
    return rearranged if rearranged.is_equal else say.NAME


@compares(Named, _Plain | Collection)
def compare_with_named_reference(expected: Named, given: Value, task: Task) -> Decision:
    if isinstance(given, Reals) and given.variable not in ("", expected.name) and len(expected.name) == 1:
        return say.NAME
    if isinstance(given, Collection) and not isinstance(expected.value, Collection | Reals):
        return compare_one_with_many(expected, given, task).unless(expected.name in given.names)
    return compare(expected.value, given, task).unless(not _can_be_dropped(expected, task))


@compares(_Plain | Collection, Named)
def compare_with_named_answer(expected: Value, given: Named, task: Task) -> Decision:
    # A number in a label would be a second guess, unless the request has it, or it is that of "Case 2:".
    label = given.name.lower() if given.kind == "words" and not re.fullmatch(r"[A-Za-z]+ [123]", given.name) else ""
    own = set(re.findall(r"\d+|[a-z]+", label)) - set(re.findall(r"\d+|[a-z]+", " ".join(task.requests)))
    if any(word.isdigit() or word in CARDINALS for word in own):
        return say.PROSE
    may_be_a_call = isinstance(expected, Number) and getattr(given.value, "kind", "") == "()"  # P(10, 4)
    # "The perimeter is 78" is no answer where the area is asked for.
    head = re.findall(r"[^\W\d_]{2,}", re.split(r" (?:of|in|for|to|from|when|that|at|on) ", label)[0])
    is_asked = not task.requests or all(word in GENERAL_LABELS or is_in_request(word, task) for word in head)
    decision = compare(expected, given.value, task)
    return (
        say.NAME
        if decision.is_equal and not is_asked
        else decision.unless(may_be_a_call or not _can_be_dropped(given, task))
    )


def _can_be_dropped(named: Named, task: Task) -> bool:
    """In "the first number is larger" the answer is the subject, and the rest would fit the wrong answer as well."""
    if not isinstance(named.value, Prose) or named.kind != "words":
        return True
    is_comparison = any(word.endswith(("er", "est", "more", "less")) for word in named.value.words)
    is_asked = all(word in f"{task.wording} final answer" for word in re.findall(r"[a-z]{4,}", named.name.lower()))
    return named.name.lower().startswith("the") and is_asked and not is_comparison


def _are_rivals(first: Named, second: Named, task: Task) -> bool:
    """S = 6 and A = 6 are two names for an area. x = 3 and y = 3 are not, nor are a maximum and a minimum."""
    if first.kind != "symbol" or second.kind != "symbol":
        return first.kind == second.kind
    if bool(_DERIVATIVE.search(first.name)) != bool(_DERIVATIVE.search(second.name)):
        return True
    if first.name[0] == second.name[0]:
        return len(first.name) > 1 and len(second.name) > 1
    is_graph = "y" in (first.name, second.name) and "(" in first.name + second.name
    return not is_graph and all(each.name[0] in task.variables | set("xyz") for each in (first, second))

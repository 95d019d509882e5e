"""Values with names: when a name may be dropped, and when two names mean the same."""

import re

from tinyv.rules.math.compare.relations import as_relation, compare_relations
from tinyv.rules.math.compare.table import compare, compares
from tinyv.rules.math.decisions import NAME, PROSE, Decision
from tinyv.rules.math.read.task import Task
from tinyv.rules.math.read.values import Chain, Collection, Expression, Named, Number, Prose, Ratio, Reals, Value
from tinyv.rules.math.read.vocabulary import CARDINALS

_Unnamed = Number | Expression | Ratio | Chain | Reals | Prose


@compares(Named, Named)
def compare_named(expected: Named, given: Named, task: Task) -> Decision:
    if (expected.name.lower() == given.name.lower() and expected.kind == "words") or expected.name == given.name:
        return compare(expected.value, given.value, task)
    if not _are_rivals(expected, given, task):
        return compare(expected.value, given, task)
    relations = as_relation(expected), as_relation(given)
    rearranged = compare_relations(relations[0], relations[1], task) if relations[0] and relations[1] else NAME
    return rearranged if rearranged.is_equal else NAME


@compares(Named, _Unnamed)
def compare_with_named_reference(expected: Named, given: Value, task: Task) -> Decision:
    decision = compare(expected.value, given, task)
    if isinstance(given, Reals) and given.variable not in ("", expected.name):
        return NAME
    return decision.unless(not _can_be_dropped(expected, task))


@compares(_Unnamed | Collection, Named)
def compare_with_named_answer(expected: Value, given: Named, task: Task) -> Decision:
    is_numbered = re.fullmatch(r"[A-Za-z]+ [123]", given.name)  # As in "Case 2:".
    numbers = re.findall(r"\d+|[a-z]+", given.name.lower()) if given.kind == "words" and not is_numbered else []
    known = set(re.findall(r"\d+|[a-z]+", " ".join(task.requests)))
    # A number in a label would be a second guess, unless the request has it.
    if any((word.isdigit() or word in CARDINALS) and word not in known for word in numbers):
        return PROSE
    may_be_a_call = (
        isinstance(expected, Number) and isinstance(given.value, Collection) and given.value.kind == "()"
    )  # P(10, 4)
    return compare(expected, given.value, task).unless(may_be_a_call or not _can_be_dropped(given, task))


def _can_be_dropped(named: Named, task: Task) -> bool:
    """In "the first number is larger" the answer is the subject, and the rest would fit the wrong answer as well."""
    if not isinstance(named.value, Prose) or named.kind != "words":
        return True
    words = re.findall(r"[a-z]{4,}", named.name.lower())
    is_comparison = any(word.endswith(("er", "est", "more", "less")) for word in named.value.words)
    return (
        named.name.lower().startswith("the")
        and not is_comparison
        and all(word in " ".join([*task.requests, "answer final"]) for word in words)
    )


def _are_rivals(first: Named, second: Named, task: Task) -> bool:
    """S = 6 and A = 6 are two names for an area. x = 3 and y = 3 are not, nor are a maximum and a minimum."""
    if first.kind != second.kind:
        return False
    if first.kind != "symbol":
        return True
    if first.name[0] == second.name[0]:
        return len(first.name) > 1 and len(second.name) > 1
    is_graph = "y" in (first.name, second.name) and "(" in first.name + second.name
    return not is_graph and all(each.name[0] in task.variables | set("xyz") for each in (first, second))

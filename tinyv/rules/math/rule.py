"""`verifier_rule: math`: read both texts and the question, and compare every reading."""

import re
from itertools import product

from tinyv.extraction import exceeds_limits
from tinyv.rules.math import decisions as say
from tinyv.rules.math.compare.relations import is_copy
from tinyv.rules.math.compare.table import compare as compare_values
from tinyv.rules.math.compare.words import compare_choices, opposes
from tinyv.rules.math.decisions import Decision, best
from tinyv.rules.math.read.readings import Reading, read, renamings
from tinyv.rules.math.read.task import Domain, Task, read_task
from tinyv.rules.math.read.values import Choice, Named, Number, Value, leaves
from tinyv.types import RuleResult

_LEAST_REPEATED_WORDS, _MOST_WORDS_IN_A_VALUE = 4, 5
_NEARLY_ALL = 0.8
_TEXT_COMMAND = re.compile(r"\\(?:text\w*|mathrm|mbox)\b")
_LAYOUT = re.compile(r"\\[()\[\]]|[\s${}_?.:\\]")


def compare(reference: str, answer: str, question: str, tolerance: float | None = None) -> RuleResult:
    decision = say.UNREAD if exceeds_limits(reference) else _decide(reference, answer, read_task(question, tolerance))
    return RuleResult(decision.outcome, reason=decision.reason)


def _decide(reference: str, answer: str, task: Task) -> Decision:
    lists_first = "," in reference and "all" in task.asked
    decision = best(_compare_readings(*pair, task) for pair in product(read(reference, lists_first), read(answer)))
    if decision.outcome == "undecided" and _repeats_question(answer, task):
        return say.RESTATED
    return say.OPEN_ENDED if decision.reason in ("other_value", "parts") and "open" in task.hinted else decision


def _compare_readings(expected: Reading, given: Reading, task: Task) -> Decision:
    # If the answer's free letters can be renamed to the reference's, the two differ or not under those names.
    return best(_compare(expected, each, task) for each in list(renamings(expected, given, task)) or [given])


def _compare(expected: Reading, given: Reading, task: Task) -> Decision:
    wanted, found = expected.value(task), given.value(task)
    if opposes(wanted, found):
        return say.OTHER
    decision = (wanted != found and compare_choices(wanted, found, task)) or compare_values(wanted, found, task)
    if decision.is_different and (_is_a_text(expected, wanted) or _is_a_text(given, found)):
        return say.PROSE
    if decision in (say.OTHER_KIND, say.NAME, say.UNFINISHED.doubted) and is_copy(wanted, found, task):
        return say.RESTATED
    return decision if _have_same_conditions(expected, given, wanted, task) else say.CONDITIONS


def _is_a_text(reading: Reading, value: Value) -> bool:
    """Sentences fall into pieces at their commas and signs, and those pieces refute nothing."""
    words = {token.text for token in reading.tokens if token.kind == "word"} - {"and", "or"}
    is_statement = isinstance(value, Named) and all(isinstance(leaf, Number) for leaf in leaves(value))
    return len(words) > _MOST_WORDS_IN_A_VALUE and not is_statement and not isinstance(value, Choice)


def _have_same_conditions(expected: Reading, given: Reading, wanted: Value, task: Task) -> bool:
    """A clause such as "for all integers k" may be left out, but not where it is what makes a set, as in 0 < n < 5."""
    for letter in {*expected.declared, *given.declared} - expected.arguments:
        domains = {each.declared.get(letter, "") for each in (expected, given)}
        is_implied = domains == {"", "ℝ"} or task.domains.get(letter, Domain()).is_integer
        if len(domains) > 1 and ("" not in domains or (letter == getattr(wanted, "variable", "") and not is_implied)):
            return False
    return True


def _repeats_question(answer: str, task: Task) -> bool:
    """A stretch of the question, however it is typeset, that has its request or is nearly all of it."""
    if len(answer.split()) < _LEAST_REPEATED_WORDS:
        return False
    echo = read_task(_TEXT_COMMAND.sub("", answer).strip("{ }"))
    said, asked = (_LAYOUT.sub("", _TEXT_COMMAND.sub("", each.question)).lower() for each in (echo, task))
    if not said or said not in asked:
        return False
    return len(said) >= _NEARLY_ALL * len(asked) or (bool(task.requests) and echo.requests[-1:] == task.requests[-1:])

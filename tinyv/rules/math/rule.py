"""`verifier_rule: math`: read both texts and the question, and compare every reading."""

from itertools import product

from tinyv.extraction import exceeds_limits
from tinyv.rules.math import decisions as say
from tinyv.rules.math.compare.relations import is_copy
from tinyv.rules.math.compare.shapes import factors
from tinyv.rules.math.compare.table import compare as compare_values
from tinyv.rules.math.compare.words import compare_choices, opposes
from tinyv.rules.math.decisions import Decision, best
from tinyv.rules.math.read.readings import Reading, read, renamings, second_meanings
from tinyv.rules.math.read.task import Domain, Task, read_task
from tinyv.rules.math.read.values import Choice, Expression, Named, Number, Value, leaves
from tinyv.types import RuleResult

_MOST_WORDS_IN_A_VALUE = 5


def compare(reference: str, answer: str, question: str, tolerance: float | None = None) -> RuleResult:
    decision = say.UNREAD if exceeds_limits(reference) else _decide(reference, answer, read_task(question, tolerance))
    return RuleResult(decision.outcome, reason=decision.reason)


def _decide(reference: str, answer: str, task: Task) -> Decision:
    decision = _compare_texts(reference, answer, task)
    meanings = second_meanings(answer) if decision.is_different else []
    if any(_compare_texts(reference, meaning, task).is_equal for meaning in meanings):
        return say.AMBIGUOUS
    if decision.outcome == "undecided" and task.is_repeated_by(answer):
        return say.RESTATED
    is_open = decision.reason in ("other_value", "parts") and (task.hints("open") or task.asks("any"))
    return say.OPEN_ENDED if is_open else decision


def _compare_texts(reference: str, answer: str, task: Task) -> Decision:
    pairs = product(read(reference, lists_first="," in reference and task.asks("all")), read(answer))
    # If the answer's free letters can be renamed to the reference's, the two differ or not under those names.
    return best(
        _compare(expected, each, task)
        for expected, given in pairs
        for each in list(renamings(expected, given, task)) or [given]
    )


def _compare(expected: Reading, given: Reading, task: Task) -> Decision:
    wanted, found = expected.value(task), given.value(task)
    if opposes(wanted, found):
        return say.OTHER
    decision = (wanted != found and compare_choices(wanted, found, task)) or compare_values(wanted, found, task)
    if decision.is_different and (_is_a_text(expected, wanted) or _is_a_text(given, found)):
        return say.PROSE
    if decision in (say.OTHER_KIND, say.NAME, say.UNFINISHED.doubted) and is_copy(wanted, found, task):
        return say.RESTATED
    if decision.is_equal and _capitals(wanted) != _capitals(found) and task.hints("capitals in order"):
        return say.AMBIGUOUS
    return decision if _have_same_conditions(expected, given, {wanted, found}, task) else say.CONDITIONS


def _capitals(value: Value) -> set[str]:
    """Those that are read as products. Of segments, AB/AC is not BD/CD, and of matrices, AB is not BA."""
    nodes = (node for leaf in leaves(value) if isinstance(leaf, Expression) for node in leaf.formula.walk())
    runs = ([base.name for base, _ in factors(node) if base.name.isupper()] for node in nodes if node.op == "mul")
    return {"".join(run) for run in runs if len(run) > 1}


def _is_a_text(reading: Reading, value: Value) -> bool:
    """Sentences fall into pieces at their commas and signs, and those pieces refute nothing."""
    words = {token.text for token in reading.tokens if token.kind == "word"} - {"and", "or"}
    is_statement = isinstance(value, Named) and all(isinstance(leaf, Number) for leaf in leaves(value))
    return len(words) > _MOST_WORDS_IN_A_VALUE and not is_statement and not isinstance(value, Choice)


def _have_same_conditions(expected: Reading, given: Reading, values: set[Value], task: Task) -> bool:
    """A clause such as "for all integers k" may be left out, but not where it is what makes a set, as in 0 < n < 5."""
    for letter in {*expected.declared, *given.declared} - expected.arguments:
        domains = {each.declared.get(letter, "") for each in (expected, given)}
        is_implied = domains == {"", "ℝ"} or task.domains.get(letter, Domain()).is_integer
        # Nor may the answer narrow a parameter, as in f(x) = cx for positive c.
        is_counter = "ℤ" in domains and (letter in "kmn" or "integer" in task.wording)
        narrows = letter not in {*expected.declared, *task.variables} and not is_counter
        counts = narrows or any(letter == getattr(value, "variable", "") for value in values)
        if len(domains) > 1 and ("" not in domains or (counts and not is_implied)):
            return False
    return True

"""The cases of the `math` rule that need no worker: the same text, and two plain numbers."""

from tinyv.extraction import exceeds_limits
from tinyv.rules.math.compare.constants import compare_constants
from tinyv.rules.math.hints import read_hints
from tinyv.rules.math.normalize.tidy import squash, tidy
from tinyv.rules.math.parse.literals import count_unreduced, notation, read_literal
from tinyv.types import Outcome


def settle(reference: str, answer: str, question: str, tolerance: float | None = None) -> Outcome | None:
    if reference.strip() == answer.strip():
        return "equal" if answer.strip() else "undecided"
    if exceeds_limits(reference):
        return "undecided"
    reference, answer = tidy(reference), tidy(answer)
    if not reference or not answer:
        return "undecided"
    if squash(reference) == squash(answer):
        return "equal"
    expected, given = read_literal(reference), read_literal(answer)
    if not expected or not given or ("," in reference and "," in answer):  # 100,200 may be a list.
        return None
    hints = read_hints(question, tolerance)
    if "," in reference and hints.asks_for_all:
        return None
    outcome = compare_constants(expected, given, hints)
    # What may be the question's own number, as it is or in another notation, takes the question's formulas to tell.
    if outcome == "equal" and (count_unreduced(answer) or notation(answer) != notation(reference)):
        return None if hints.mentions(r"\d") else outcome
    are_fractions = notation(reference) == notation(answer) == "fraction"
    return None if outcome == "undecided" and (are_fractions or hints.contains(answer)) else outcome

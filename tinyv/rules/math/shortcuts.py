"""The cases of the `math` rule that need no worker: the same text, and two plain numbers."""

from tinyv.extraction import exceeds_limits
from tinyv.rules.math.compare.constants import compare_constants
from tinyv.rules.math.hints import read_hints
from tinyv.rules.math.normalize.tidy import squash, tidy
from tinyv.rules.math.parse.literals import read_literal
from tinyv.types import Outcome


def settle(reference: str, answer: str, question: str) -> Outcome | None:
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
    hints = read_hints(question)
    outcome = compare_constants(expected, given, hints)
    return "undecided" if outcome == "equal" and hints.is_echo(reference, answer) else outcome

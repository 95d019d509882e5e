"""The `math` rule, called in this process, where an exception shows rather than becoming "undecided"."""

from pathlib import Path

from tinyv.extraction import exceeds_limits
from tinyv.rules.math import rule as math_rule
from tinyv.rules.math import shortcuts

_LINES = (Path(__file__).parents[1] / "verifier/rules/math_cases.txt").read_text("utf-8").splitlines()
# Each is a verdict, a reference, an answer and a question.
CASES = [(*line.split(" ;; "), "")[:4] for line in _LINES if line and line[0] != "#"]


def rule(reference, answer, question="", tolerance=None):
    if answer is None:
        return None
    return "different" if exceeds_limits(answer) else result(reference, answer, question, tolerance).outcome


def result(reference, answer, question="", tolerance=None):
    arguments = reference, answer, question, tolerance
    return shortcuts.settle(*arguments) or math_rule.compare(*arguments)

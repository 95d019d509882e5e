"""The `math` rule, called in this process, where an exception shows rather than becoming "undecided"."""

from tinyv.extraction import exceeds_limits
from tinyv.rules.math import rule as math_rule
from tinyv.rules.math import shortcuts


def rule(reference, answer, question="", tolerance=None):
    if answer is None:
        return None
    return "different" if exceeds_limits(answer) else result(reference, answer, question, tolerance).outcome


def result(reference, answer, question="", tolerance=None):
    arguments = reference, answer, question, tolerance
    return shortcuts.settle(*arguments) or math_rule.compare(*arguments)

"""The `math` rule, called in this process, where an exception shows rather than becoming "undecided"."""

from tinyv.extraction import exceeds_limits
from tinyv.rules.math import rule as math_rule
from tinyv.rules.math import shortcuts


def rule(reference, answer, question="", tolerance=None):
    if answer is None:
        return None
    if exceeds_limits(answer):
        return "different"
    arguments = reference, answer, question, tolerance
    return shortcuts.settle(*arguments) or math_rule.compare(*arguments)

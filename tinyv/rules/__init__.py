"""Rule checks: is an answer equal to the reference, different from it, or undecided?"""

from tinyv.rules.checker import RuleChecker
from tinyv.rules.registry import find_rule
from tinyv.types import Case, RuleResult

__all__ = ["Case", "RuleChecker", "RuleResult", "find_rule"]

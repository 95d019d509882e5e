"""Rule checks: is an answer equal to the reference, different from it, or undecided?"""

from tinyv.rules.checker import RuleChecker
from tinyv.rules.registry import check_rule_name
from tinyv.types import Case, RuleResult

__all__ = ["Case", "RuleChecker", "RuleResult", "check_rule_name"]

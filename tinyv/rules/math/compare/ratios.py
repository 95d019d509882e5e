"""Compare ratios with each other and with quotients."""

import math

from tinyv.rules.math import decisions as say
from tinyv.rules.math.compare.table import compare, compares
from tinyv.rules.math.decisions import Decision, worst
from tinyv.rules.math.read.task import Task
from tinyv.rules.math.read.values import Expression, Number, Ratio, Value


@compares(Ratio, Ratio | Number | Expression)
@compares(Number | Expression, Ratio)
def compare_ratios(expected: Value, given: Value, task: Task) -> Decision:
    ratios = [each for each in (expected, given) if isinstance(each, Ratio)]
    wanted, found = (each.quotients if isinstance(each, Ratio) else [each] for each in (expected, given))
    is_ratio = task.asks("ratio")
    # 4:30 may be a time and 4:2 a score, and odds of 1:2 are a chance of 1/3.
    may_be_other = any(each.may_be_time for each in ratios) or _is_unreduced(expected)
    if len(wanted) != len(found) or ((may_be_other and not is_ratio) if ratios[1:] else task.hints("odds")):
        return say.AMBIGUOUS
    decision = worst(compare(a, b, task) for a, b in zip(wanted, found, strict=True))
    if not decision.is_equal:
        return decision.unless(len(ratios) < 2 or not is_ratio)
    if _is_unreduced(given) and not _is_unreduced(expected) and (task.asks("reduced") or given in task.givens):
        return say.OTHER_FORM.unless(not task.asks("reduced"))
    # 13566 : 57 and 238 : 1/57 are divisions that are left to be done.
    is_division = ratios == [given] and (
        _is_unreduced(given) or any(term.has("div", "decimal") for term in ratios[0].terms)
    )
    return say.UNFINISHED.unless(is_ratio) if is_division else decision


def _is_unreduced(ratio: Value) -> bool:
    terms = ratio.terms if isinstance(ratio, Ratio) else ()
    return all(term.is_whole for term in terms) and math.gcd(*(int(term.value) for term in terms)) > 1

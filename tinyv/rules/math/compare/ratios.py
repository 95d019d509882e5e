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
    may_be_time = "ratio" not in task.asked and all(each.may_be_time for each in ratios)
    if len(wanted) != len(found) or may_be_time or "odds" in task.hinted:
        return say.AMBIGUOUS
    decision = worst(compare(a, b, task) for a, b in zip(wanted, found, strict=True))
    if not decision.is_equal:
        return decision.unless(len(ratios) < 2 or "ratio" not in task.asked)
    # 13566 : 57 may be a division that is left to be done.
    if _is_unreduced(given) and not _is_unreduced(expected) and (len(ratios) < 2 or "reduced" in task.asked):
        return say.OTHER_FORM.unless("reduced" not in task.asked)
    return say.RESTATED.doubted if _is_unreduced(given) and given in task.givens else decision


def _is_unreduced(ratio: Value) -> bool:
    terms = ratio.terms if isinstance(ratio, Ratio) else ()
    return all(term.is_whole for term in terms) and math.gcd(*(int(term.value) for term in terms)) > 1

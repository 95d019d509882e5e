"""One value against many. More candidates than were asked for are a hedge, in whatever language they are joined."""

from tinyv.rules.math import decisions as say
from tinyv.rules.math.compare.chains import as_chain
from tinyv.rules.math.compare.numbers import is_in_request
from tinyv.rules.math.compare.table import compare, compares
from tinyv.rules.math.decisions import Decision
from tinyv.rules.math.read.reals import INTERVALS, as_interval
from tinyv.rules.math.read.task import Task
from tinyv.rules.math.read.values import (
    BARE,
    LOOSE,
    Collection,
    Named,
    Number,
    Prose,
    Ratio,
    Single,
    Value,
    leaves,
    unnamed,
)

_MOST_PARTS = 3


@compares(Single, Collection)
def compare_one_with_many(expected: Value, given: Collection, task: Task) -> Decision:
    if given.kind in INTERVALS and (interval := as_interval(expected)):
        return compare(interval[1], given, task)
    if one := as_chain(given, task):
        return compare(expected, one, task)
    decisions = [
        compare(unnamed(expected) if isinstance(item, Named) else expected, unnamed(item), task) for item in given.items
    ]
    has_it = any(decision.is_equal for decision in decisions)
    has_words = any(isinstance(leaf, Prose) for leaf in leaves(given)) and not isinstance(expected, Prose)
    if not (given.kind == "or" and has_it and not has_words) and _may_be_one_answer(expected, given, task):
        return say.OTHER_KIND
    asked_for = len(expected.terms if isinstance(expected, Ratio) else [*leaves(expected)])
    are_too_many = len(given.items) > asked_for and all(isinstance(leaf, Number) for leaf in leaves(given))
    is_sure = are_too_many or sum(not decision.is_different for decision in decisions) <= has_it
    return (say.HEDGE if has_it else say.OTHER).unless(not is_sure and not isinstance(expected, Prose))


@compares(Collection, Single)
def compare_many_with_one(expected: Collection, given: Value, task: Task) -> Decision:
    if expected.kind in INTERVALS and (interval := as_interval(given)):
        return compare(expected, interval[1], task)
    if one := as_chain(expected, task):
        has_parts = expected.items[1:] and (expected.names or task.order)  # x = 0 is only half of x = 0, y = 0.
        return (decision := compare(one, given, task)).unless(decision.is_equal and has_parts)
    if not all(isinstance(leaf, Number) for leaf in (*leaves(expected), given)) or _may_stand_for(expected, given):
        return say.OTHER_KIND
    # A list in a reference may be one number with a stray comma, or have parts that were not asked for.
    return say.OTHER_PARTS.unless(not task.asks("all") and expected.kind in BARE)


def _may_be_one_answer(expected: Value, given: Collection, task: Task) -> bool:
    """As "2 hours, 30 minutes", "1 in 6", a formula with its condition, or parts of which one is asked for."""
    wanted, items = unnamed(expected), list(map(unnamed, given.items))
    kinds = {(type(item), type(unnamed(item)), getattr(unnamed(item), "unit", "")) for item in given.items}
    are_named = any(name[0] in task.variables or is_in_request(name.split()[-1], task) for name in given.names)
    has_parts = given.kind != "or" and (are_named or (task.order and len(items) <= _MOST_PARTS))
    has_words = any(isinstance(leaf, Prose) for leaf in (*leaves(wanted), items[0]))
    if len(kinds) > 1 or has_parts or has_words or _may_stand_for(given, wanted):
        return True
    values = [item.value for item in items if isinstance(item, Number)]
    are_two_others = isinstance(wanted, Number) and len(values) == 2 and wanted.value not in values
    return are_two_others and given.kind in ("and", LOOSE)


def _may_stand_for(point: Collection, number: Value) -> bool:
    """(5, 0) for the intercept 5, and (3, 4) for 3 + 4i."""
    is_complex = isinstance(number, Number) and number.formula.has("i")
    return point.kind == "()" and (is_complex or any(getattr(item, "value", None) == 0 for item in point.items))

"""Compare lists, sets, tuples and matrices, and count an answer's candidates against the number asked for."""

import re
from collections.abc import Sequence
from fractions import Fraction

from tinyv.rules.math.compare.chains import as_chain
from tinyv.rules.math.compare.relations import restates
from tinyv.rules.math.compare.sets import compare_as_reals
from tinyv.rules.math.compare.table import compare, compares
from tinyv.rules.math.compare.words import opposes
from tinyv.rules.math.decisions import (
    CONDITIONS,
    HEDGE,
    NAME,
    OTHER,
    OTHER_KIND,
    OTHER_ORDER,
    OTHER_PARTS,
    Decision,
    best,
    worst,
)
from tinyv.rules.math.read.formulas import whole
from tinyv.rules.math.read.reals import INTERVALS, as_interval, as_reals, position
from tinyv.rules.math.read.task import Task
from tinyv.rules.math.read.values import (
    BARE,
    LOOSE,
    PIECE,
    SET,
    VECTOR,
    Chain,
    Collection,
    Expression,
    Named,
    Number,
    Prose,
    Ratio,
    Reals,
    Relation,
    Value,
    leaves,
    unnamed,
)


@compares(Collection, Collection)
def compare_collections(expected: Collection, given: Collection, task: Task) -> Decision:
    if LOOSE in (expected.kind, given.kind):
        return OTHER_KIND
    if _is_record(expected) and _is_record(given) and sorted(_names(expected)) == sorted(_names(given)):
        by_name = dict(zip(_names(given), given.items, strict=True))
        decision = worst(
            compare(item, by_name[name], task) for name, item in zip(_names(expected), expected.items, strict=True)
        )
        return decision.unless(
            decision.is_different and _are_numbered(expected) and _match(expected, given, task).is_equal
        )
    # One tuple, where the other is a list of tuples.
    if (
        _is_one(expected)
        and not _is_one(given)
        and any(isinstance(unnamed(item), Collection | Reals) for item in given.items)
    ):
        return compare_one_with_many(expected, given, task)
    if (
        _is_one(given)
        and not _is_one(expected)
        and any(isinstance(unnamed(item), Collection | Reals) for item in expected.items)
    ):
        return _match(expected, Collection((given,), ","), task)
    if expected.kind not in (*BARE, SET) or given.kind not in (*BARE, SET):
        return _compare_tuples(expected, given, task)
    return _compare_lists(expected, given, task)


@compares(Number | Expression | Ratio | Chain | Prose | Relation, Collection)
def _compare_single_with_collection(expected: Value, given: Collection, task: Task) -> Decision:
    if isinstance(expected, Relation) and (interval := as_interval(expected)) and given.kind in INTERVALS:
        return _compare_tuples(interval[1], given, task)
    return compare_one_with_many(expected, given, task)


@compares(Named, Collection)
def compare_named_with_collection(expected: Named, given: Collection, task: Task) -> Decision:
    own = [item for item in given.items if isinstance(item, Named) and item.name == expected.name]
    if _is_record(given) and own and not isinstance(expected.value, Collection):
        return best(
            [OTHER_PARTS.doubted if compare(expected, own[0], task).is_equal else compare(expected, own[0], task)]
        )
    is_equation = any(isinstance(item, Relation) for item in given.items)
    return compare_one_with_many(expected, given, task) if is_equation else compare(expected.value, given, task)


@compares(Reals, Collection)
def compare_reals_with_collection(expected: Reals, given: Collection, task: Task) -> Decision:
    if given.kind in BARE:
        return compare_one_with_many(expected, given, task) if given.kind == "or" else OTHER_KIND
    decision = compare_as_reals(expected, given, task)
    return decision.unless(decision.is_different and given.kind == SET)


@compares(Collection, Reals)
def compare_collection_with_reals(expected: Collection, given: Reals, task: Task) -> Decision:
    decision = compare_as_reals(expected, given, task)
    return decision.unless(decision.is_different and expected.kind == SET)


@compares(Collection, Number | Expression | Ratio | Chain | Prose | Relation)
def compare_many_with_one(expected: Collection, given: Value, task: Task) -> Decision:
    if one := expected.items[0] if len(expected.items) == 1 else as_chain(expected, task):
        return compare(one, given, task)
    if isinstance(given, Relation):
        if (interval := as_interval(given)) and expected.kind in INTERVALS:
            return _compare_tuples(expected, interval[1], task)
        if decision := restates(given, task):
            return decision
    if not all(isinstance(leaf, Number) for leaf in (*leaves(expected), given)) or _may_stand_for(expected, given):
        return OTHER_KIND
    # A list in a reference may be one number with a stray comma, or have parts that were not asked for.
    return OTHER_PARTS.unless("all" not in task.asked and expected.kind in BARE)


def compare_one_with_many(expected: Value, given: Collection, task: Task) -> Decision:
    """Several candidates where one value is asked for are a hedge, in whatever language they are joined."""
    if one := given.items[0] if len(given.items) == 1 else as_chain(given, task):
        return compare(expected, one, task)
    if opposes(expected, given.items[0]):
        return OTHER
    decisions = [
        compare(unnamed(expected) if isinstance(item, Named) else expected, unnamed(item), task) for item in given.items
    ]
    has_words = not isinstance(unnamed(expected), Prose) and any(isinstance(leaf, Prose) for leaf in leaves(given))
    if given.kind == "or" and not has_words and any(each.is_equal for each in decisions):
        return HEDGE.unless(
            sum(not each.is_different for each in decisions) > 1
            and not all(isinstance(leaf, Number | Prose) for leaf in leaves(given))
        )
    if any(opposes(expected, item) for item in given.items):
        return HEDGE
    if _may_be_one_answer(expected, given, task) or _may_stand_for(given, expected):
        return OTHER_KIND
    if any(each.is_equal for each in decisions):
        return HEDGE
    are_numbers = all(isinstance(leaf, Number) for leaf in (*leaves(expected), *leaves(given)))
    return OTHER if are_numbers or all(each.is_different for each in decisions) else OTHER_KIND


def _may_be_one_answer(expected: Value, given: Collection, task: Task) -> bool:
    """As "2 hours, 30 minutes", "1 in 6", "2,5", a formula with its condition, or parts of which one is asked for."""
    items = list(map(unnamed, given.items))
    if len({type(item) for item in items}) > 1 or isinstance(items[0], Prose) or isinstance(unnamed(expected), Prose):
        return True
    if len({isinstance(item, Named) for item in given.items}) > 1:
        return True
    if task.order or (any(name[0] in task.variables for name in _names(given) if name) and _is_record(given)):
        return given.kind != "or"
    numbers = [item for item in items if isinstance(item, Number) and isinstance(item.value, Fraction)]
    if not isinstance(wanted := unnamed(expected), Number):
        return type(wanted) is not type(items[0]) and not numbers
    if len({number.unit for number in numbers}) > 1 or wanted.value is None:
        return True
    if len(numbers) != len(items):
        return given.kind not in (*BARE, SET)
    values = [number.value for number in numbers]
    digits = "".join(str(value * 1000 if value % 1 else value) for value in values)  # 1.234,5
    together = [digits, f"{digits.removesuffix(str(values[-1]))}.{values[-1]}"] if given.kind == "," else []
    is_spoken = given.kind in ("and", LOOSE) and len(values) == 2 and not any(value == wanted.value for value in values)
    return is_spoken or any(
        re.fullmatch(r"-?\d+(\.\d+)?", text) and Fraction(text) == wanted.value for text in together
    )


def _may_stand_for(point: Collection, number: Value) -> bool:
    """(5, 0) for the intercept 5, and (3, 4) for 3 + 4i."""
    is_complex = isinstance(number, Number) and number.formula.has("i")
    return point.kind == "()" and (is_complex or Number(whole(0)) in point.items)


def _compare_tuples(expected: Collection, given: Collection, task: Task) -> Decision:
    """At least one of the two has brackets that fix the order."""
    kinds = {expected.kind, given.kind}
    if kinds & {SET, "or"}:
        return OTHER_KIND
    wanted, found = _in_order(expected, task), _in_order(given, task)
    if wanted is None or found is None:
        return NAME
    if len(wanted) != len(found):
        return OTHER_PARTS.unless(not all(isinstance(unnamed(item), Number) for item in (*wanted, *found)))
    decision = worst(compare(a, b, task) for a, b in zip(wanted, found, strict=True))
    if decision.is_different:
        is_any_order = expected.kind in BARE and not _is_record(expected) and task.order != "stated"
        return decision.unless(PIECE in kinds or (is_any_order and _match(expected, given, task).is_equal))
    if len(wanted) == 2 and len(kinds) == 2 and kinds <= set(INTERVALS):
        is_point = kinds == {"()", "[]"} and "interval" not in task.hinted
        return CONDITIONS if "monotonic" in task.hinted else OTHER.unless(is_point)
    # A bare pair may be an interval's ends, but is not the interval.
    is_bare = any(each.kind in BARE and not _is_record(each) for each in (expected, given))
    is_interval = kinds & {"(]", "[)"} or (kinds & {"()", "[]"} and len(wanted) == 2 and "interval" in task.hinted)
    return OTHER_KIND if is_interval and (is_bare or VECTOR in kinds) else decision


def _compare_lists(expected: Collection, given: Collection, task: Task) -> Decision:
    records = [each for each in (expected, given) if _is_record(each) and not _are_numbered(each)]
    if records and {expected.kind, given.kind} & {SET, "or"}:
        return OTHER_KIND
    in_any_order = _match(expected, given, task)
    if records == [given] and _are_extremes(given):
        return in_any_order
    has_order = (
        records
        or task.order
        or len({getattr(item, "unit", "") for each in (expected, given) for item in each.items} - {""}) > 1
    )
    if not has_order or {expected.kind, given.kind} & {SET} or expected.kind == "or":
        return in_any_order
    wanted, found = _in_order(expected, task), _in_order(given, task)
    if wanted is None or found is None or len(wanted) != len(found):
        return in_any_order if in_any_order.is_different else NAME
    in_order = worst(compare(a, b, task) for a, b in zip(wanted, found, strict=True))
    if in_order.is_equal or not in_any_order.is_equal:
        return best([in_order, in_any_order]).unless(
            given.kind == "or" and task.order == "stated" and in_order.is_equal
        )
    is_stated = task.order == "stated" or any(
        item.kind == "part" for each in records for item in each.items if isinstance(item, Named)
    )
    return OTHER_ORDER.unless(not is_stated or not in_order.is_different)


def _match(expected: Collection, given: Collection, task: Task) -> Decision:
    """Pair the items off in any order."""
    are_plain = len(set(_names(expected) + _names(given)) - {""}) < 2 or _is_record(expected) or _is_record(given)
    wanted, spare = (
        [unnamed(item) if are_plain and _is_record(each) else item for item in each.items] for each in (expected, given)
    )
    missing, decisions = [], []
    for item in wanted:
        for place, candidate in enumerate(spare):
            if (decision := compare(item, candidate, task)).is_equal:
                decisions.append(decision)
                del spare[place]
                break
        else:
            missing.append(item)
    if not missing and not spare:
        return worst(decisions)
    if missing and spare:
        closest = worst(best(compare(item, candidate, task) for candidate in spare) for item in missing)
        if len(missing) == len(spare) or not closest.is_different:
            return closest.unless(closest.is_equal or any(getattr(item, "kind", "") == PIECE for item in missing))
    # A repeated root may be given once, and a symmetric solution in one order.
    left_over, others = (missing, given.items) if missing else (spare, expected.items)
    are_repeats = all(any(set(leaves(item)) == set(leaves(other)) for other in others) for item in left_over)
    are_numbers = all(isinstance(leaf, Number) for each in (expected, given) for leaf in leaves(each))
    is_nested = len({isinstance(unnamed(item), Collection) for item in (*expected.items, *given.items)}) > 1
    return OTHER_PARTS.unless(are_repeats or is_nested or not are_numbers)


def _names(collection: Collection) -> list[str]:
    return [item.name if isinstance(item, Named) else "" for item in collection.items]


def _is_record(collection: Collection) -> bool:
    """Whether each item has a name of its own, as in x = 1, y = 2."""
    names = _names(collection)
    return all(names) and len(set(names)) == len(names) > 1 and collection.kind not in ("or", SET)


def _is_one(collection: Collection) -> bool:
    is_tuple = collection.kind not in (*BARE, SET) and not all(
        isinstance(item, Collection) for item in collection.items
    )
    return is_tuple or (
        _is_record(collection) and not any(isinstance(unnamed(item), Collection | Reals) for item in collection.items)
    )


def _are_numbered(record: Collection) -> bool:
    """x_1 and x_2 are often roots, which have no order."""
    return len({name.partition("_")[0] for name in _names(record)}) == 1


def _are_extremes(record: Collection) -> bool:
    """A maximum and a minimum are told apart by their size, whichever comes first."""
    values = {name[:3].lower(): unnamed(item) for name, item in zip(_names(record), record.items, strict=True)}
    high, low = (as_reals(Named("x", values[name])) if name in values else None for name in ("max", "min"))
    return len(record.items) == 2 and bool(high and low) and position(high.spans[0].low) >= position(low.spans[0].low)


def _in_order(collection: Collection, task: Task) -> Sequence[Value] | None:
    """The items in the order in which the request names them. None if their names leave it open."""
    if not _is_record(collection):
        return collection.items
    items = [item for item in collection.items if isinstance(item, Named)]
    request = " ".join(task.requests)
    if items[0].kind == "part":
        return [item.value for item in sorted(items, key=lambda item: item.name)]
    if items[0].kind == "words":
        stems = [max(item.name.lower().split(), key=len)[:4] for item in items]
        places = [request.find(stem) for stem in stems]
        is_clear = -1 not in places and len(set(places)) == len(places)
        return [item.value for _, item in sorted(zip(places, items, strict=True))] if is_clear else None
    names = sorted(item.name.lower() for item in items)
    runs = (re.split(r", ?(?:and )?| and ", run) for run in reversed(task.name_lists))
    is_alphabetical = "".join(names) in "abcdef pqr uvw xyz" or _are_numbered(collection)
    order = next((run for run in runs if sorted(run) == names), names if is_alphabetical else None)
    return [item.value for item in (sorted(items, key=lambda item: order.index(item.name.lower())) if order else items)]

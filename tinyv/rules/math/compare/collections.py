"""Compare lists, sets, tuples and matrices, in order where that counts."""

from collections.abc import Sequence

from tinyv.rules.math import decisions as say
from tinyv.rules.math.compare.hedges import compare_one_with_many
from tinyv.rules.math.compare.table import compare, compares
from tinyv.rules.math.decisions import Decision, best, worst
from tinyv.rules.math.read.reals import INTERVALS, is_real, position
from tinyv.rules.math.read.task import Task
from tinyv.rules.math.read.values import (
    BARE,
    LOOSE,
    SET,
    VECTOR,
    Collection,
    Named,
    Number,
    Prose,
    Reals,
    Value,
    leaves,
    unnamed,
)


@compares(Collection, Collection)
def compare_collections(expected: Collection, given: Collection, task: Task) -> Decision:
    kinds = {expected.kind, given.kind}
    # The roots 1 or 2 are the roots 1 and 2, but "isosceles or right" is not "isosceles and right".
    if LOOSE in kinds or (kinds == {"and", "or"} and any(isinstance(leaf, Prose) for leaf in leaves(expected))):
        return say.OTHER_KIND
    if _is_like_an_item(expected, given):
        return compare_one_with_many(expected, given, task)
    if _is_like_an_item(given, expected):
        return _match(expected.items, [given], task)
    order = _order(expected, given, task)
    wanted, found = _in_order(expected, given, task), _in_order(given, expected, task)
    if not (order and wanted and found) or len(wanted) != len(found) or kinds & {SET, "or"}:
        decision = _match(_values(expected), _values(given), task)
        return decision if not order else decision.unless(SET in kinds) if decision.is_different else say.NAME
    decision = worst(compare(a, b, task) for a, b in zip(wanted, found, strict=True))
    if decision.is_different:
        in_any_order = decision if order == "stated" and expected.kind == VECTOR else _match(wanted, found, task)
        decision = say.OTHER_ORDER if in_any_order.is_equal else decision
        return decision.unless(order != "stated" and not in_any_order.is_different)
    has_coordinates = any(each.names and not _are_numbered(each) for each in (expected, given))
    if len(wanted) != 2 or len(kinds) == 1 or not kinds & set(INTERVALS) or has_coordinates:
        return decision
    # The same two ends, in other brackets or in none.
    may_be_a_point = not kinds & {"(]", "[)"} and not task.asks("interval")
    if kinds <= set(INTERVALS):
        return say.OTHER.unless(may_be_a_point or task.hints("monotonic"))
    may_be_a_set = VECTOR not in kinds and (expected.kind == "[]" or task.asks("all") or task.asks("values"))
    return decision if may_be_a_point and not may_be_a_set else say.OTHER_KIND


def _order(expected: Collection, given: Collection, task: Task) -> str:
    """Whether the items are told apart by their place: "stated", "likely" or empty."""
    named = [each for each in (expected, given) if each.names]
    has_parts = any(getattr(each.items[0], "kind", "") == "part" for each in named)
    is_by_name = len(named) == 2 and sorted(expected.names) == sorted(given.names)
    if expected.has_brackets or has_parts or (is_by_name and not _are_numbered(given)):
        return "stated"
    if named == [given] and _are_extremes(given):
        return ""
    units = {getattr(item, "unit", "") for item in (*expected.items, *given.items)} - {""}
    is_likely = given.has_brackets or is_by_name or len(units) > 1 or not all(map(_are_numbered, named))
    if expected.kind in (SET, "or") or (given.kind in (SET, "or") and task.order != "stated"):
        return "likely" if given.has_brackets or not all(map(_are_numbered, named)) else ""
    is_unread = task.hints("foreign list") and task.is_foreign and not task.asks("all")
    return task.order or "likely" * bool(is_likely or is_unread)


def _values(collection: Collection) -> Sequence[Value]:
    return list(map(unnamed, collection.items)) if collection.names else collection.items


def _match(wanted: Sequence[Value], found: Sequence[Value], task: Task) -> Decision:
    """Pair the items off in any order."""
    missing, spare = [], list(found)
    for item in wanted:
        twin = next((candidate for candidate in spare if compare(item, candidate, task).is_equal), None)
        missing.append(item) if twin is None else spare.remove(twin)
    if len(missing) == len(spare):
        return worst(best(compare(item, candidate, task) for candidate in spare) for item in missing)
    # A repeated root may be given once, and a symmetric solution in one order.
    left_over, others = (missing, found) if len(missing) > len(spare) else (spare, wanted)
    are_repeats = any(set(leaves(item)) == set(leaves(other)) for item in left_over for other in others)
    are_numbers = all(isinstance(leaf, Number) for item in (*wanted, *found) for leaf in leaves(item))
    are_alike = len({(type(unnamed(item)), len([*leaves(item)])) for item in (*wanted, *found)}) == 1
    return say.OTHER_PARTS.unless(are_repeats or not are_alike or not are_numbers)


def _is_like_an_item(one: Collection, many: Collection) -> bool:
    """As (1, 2) and x = 1, y = 2 are of a list of pairs."""
    are_nested = [any(isinstance(unnamed(item), Collection | Reals) for item in each.items) for each in (one, many)]
    return bool(one.has_brackets or one.names) and many.kind in (*BARE, SET) and are_nested == [False, True]


def _are_numbered(record: Collection) -> bool:
    """x_1 and x_2 are often roots, which have no order."""
    return len({name.rstrip("0123456789") for name in record.names}) == 1


def _are_extremes(record: Collection) -> bool:
    """A maximum and a minimum are told apart by their size, whichever comes first."""
    values = {name[:3].lower(): unnamed(item) for name, item in zip(record.names, record.items, strict=True)}
    sizes = [
        position(value) for name in ("min", "max") if isinstance(value := values.get(name), Number) and is_real(value)
    ]
    return len(record.items) == len(sizes) == 2 and sizes == sorted(sizes)


def _in_order(collection: Collection, other: Collection, task: Task) -> Sequence[Value] | None:
    """The items in the order in which the request names them. None if their names leave it open."""
    if not collection.names:
        are_roots = all(isinstance(item, Named) for item in collection.items)  # x = 1, x = 2
        return None if are_roots and (other.names or other.has_brackets) else collection.items
    items = {item.name: item for item in collection.items if isinstance(item, Named)}
    names, kind = list(items), items[collection.names[0]].kind
    if kind == "part" or sorted(names) == sorted(other.names):
        names.sort()
    elif kind == "words":
        places = {name: task.wording.find(max(name.lower().split(), key=len)[:4]) for name in names}
        if len({*places.values(), -1}) <= len(names):
            return None
        names.sort(key=places.__getitem__)
    elif runs := [run for run in task.name_lists if sorted(run) == sorted(names)]:
        names = runs[-1]
    elif "".join(sorted(names)).lower() in "abcdef pqr uvw xyz" or _are_numbered(collection):
        names.sort()
    elif names != sorted(names):
        return None
    return [items[name].value for name in names]

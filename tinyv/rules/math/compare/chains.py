"""A chain such as `√2 ≈ 1.41` counts as one value: the exact one, or the last where rounding is asked for."""

from enum import IntEnum
from fractions import Fraction
from itertools import pairwise
from typing import Any

from tinyv.rules.math import decisions as say
from tinyv.rules.math.compare.numbers import conversion, rounded, significant_digits
from tinyv.rules.math.compare.sampling import agree
from tinyv.rules.math.compare.table import compare, compares
from tinyv.rules.math.decisions import Decision, best
from tinyv.rules.math.evaluation import inexact, is_near, is_ordinary, multiply, same_value
from tinyv.rules.math.read import units
from tinyv.rules.math.read.task import Task
from tinyv.rules.math.read.values import Chain, Collection, Expression, Number, Reals, Single, Value, unnamed

_SLIP = Fraction(1, 100)


class _Link(IntEnum):
    """How a member stands to the one before it. COARSE rounds to a whole number, as 144 ≈ 140 does."""

    SAME, ROUNDS, IS_ROUNDED_BY, COARSE, UNKNOWN, CLASH = range(6)


@compares(Single | Chain | Reals | Collection, Chain)
def compare_with_chain(expected: Value, given: Chain, task: Task) -> Decision:
    members = _computable(given)
    links = [_link(first, second, given.is_approximate, task) for first, second in pairwise(members)]
    decisions = [compare(expected, member, task) for member in members]
    if _Link.CLASH in links:
        return say.CONTRADICTION
    if all(decision.is_different for decision in decisions):
        return decisions[-1]
    if _Link.UNKNOWN in links:
        return say.UNREAD
    roundings = [place + (link != _Link.IS_ROUNDED_BY) for place, link in enumerate(links) if link != _Link.SAME]
    if roundings and (task.precision or task.wants_estimate) and decisions[roundings[-1]].is_equal:
        return decisions[roundings[-1]]
    if _Link.COARSE in links:
        return say.HEDGE.doubted
    # Only the exact members count, and of those only the ones in one unit.
    end = links.index(_Link.ROUNDS) + 1 if _Link.ROUNDS in links else len(members)
    exact = [place for place in range(end) if place not in roundings]
    unit = _unit_that_counts(expected, [members[place].unit for place in exact], task)
    decision = best(decisions[place] for place in exact if members[place].unit == unit)
    if decision.reason in ("unfinished", "restated") or decision == say.OTHER_FORM.doubted:
        return best(decisions)  # An expression followed by its value.
    return say.NEAR if decision == say.OTHER else decision


@compares(Chain, Single | Reals | Collection)
def compare_with_worked_reference(expected: Chain, given: Value, task: Task) -> Decision:
    """63 - 2 is unfinished for 63 - 2 = 61. For √2 ≈ 1.41, 1.41 will do, but not 24/17, which also rounds to it."""
    *earlier, last = _computable(expected)
    is_rounded = earlier and (last.unit != earlier[-1].unit or _link(earlier[-1], last, True, task) != _Link.SAME)
    is_decimal = isinstance(given, Number) and given.notation in ("decimal", "whole", "scientific")
    members = [*earlier, last] if is_rounded and is_decimal else earlier if is_rounded else [last]
    return best(compare(member, given, task) for member in members)


def as_chain(collection: Collection, task: Task) -> Value | None:
    """For a set of one value, or a list of one value in several notations, such as "1/2 or 50%"."""
    if len(collection.items) == 1:
        return collection.items[0]
    members = tuple(item for item in map(unnamed, collection.items) if isinstance(item, Number | Expression))
    if collection.kind not in ("or", ",") or len(members) < len(collection.items):
        return None
    return Chain(members) if all(_link(*pair, False, task) < _Link.COARSE for pair in pairwise(members)) else None


def _computable(chain: Chain) -> list[Number | Expression]:
    return [member for member in chain.members if not member.formula.has("unknown")] or [chain.members[-1]]


def _unit_that_counts(expected: Value, present: list[str], task: Task) -> str:
    asked = task.units | ({"%"} if task.asks("percent") else set())
    preferred = [getattr(expected, "unit", "") or None, *(unit for unit in present if units.base_unit(unit) in asked)]
    return next(unit for unit in (*preferred, "", present[-1]) if unit is not None and unit in present)


def _link(first: Number | Expression, second: Number | Expression, is_approximate: bool, task: Task) -> _Link:
    if not (isinstance(first, Number) and isinstance(second, Number)):
        return _Link.SAME if agree(first.formula, second.formula, task) else _Link.UNKNOWN
    if first.value is None or second.value is None:
        return _Link.UNKNOWN
    is_unit_left_out = first.unit == second.unit or "" in (first.unit, second.unit)
    scales = filter(None, (conversion(first.unit, second.unit), Fraction(is_unit_left_out)))
    link = min((_link_values(first, second, scale, is_approximate) for scale in scales), default=_Link.UNKNOWN)
    return min(link, _Link.UNKNOWN) if first.formula.may_be_misread or second.formula.may_be_misread else link


def _link_values(first: Number, second: Number, scale: Any, is_approximate: bool) -> _Link:
    before, after = multiply(first.value, scale), second.value
    if same_value(before, after):
        return _Link.SAME
    if is_ordinary(before) and is_ordinary(after):
        if _is_rounding(second, before):
            return _Link.ROUNDS
        if not second.place and _is_rounding(first, multiply(after, 1 / scale)):
            return _Link.IS_ROUNDED_BY
        if second.notation in ("whole", "scientific") and (is_approximate or not first.notation):
            place = 10 ** (len(str(after)) - len(str(after).rstrip("0"))) if after else 1
            if abs(inexact(before) - inexact(after)) < max(min(place, abs(after) // 5), 1):
                return _Link.COARSE
    are_whole = first.notation == second.notation == "whole"
    return _Link.UNKNOWN if is_near(before, after, _SLIP) and not are_whole else _Link.CLASH


def _is_rounding(number: Number, value: Any) -> bool:
    """A decimal of three digits or more may be cut short instead."""
    if not number.place or not number.value or (significant_digits(number) < 2 and number.place >= 1):
        return False
    is_cut = significant_digits(number) >= 3 and rounded(value, number.place, Fraction(0)) == number.value
    return is_cut or rounded(value, number.place) == number.value

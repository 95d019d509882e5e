"""Sets of real numbers, from intervals, inequalities, unions and set-builders alike."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from tinyv.rules.math.evaluation import inexact, mp, same_value
from tinyv.rules.math.read.formulas import Node
from tinyv.rules.math.read.values import (
    SET,
    Collection,
    Expression,
    Named,
    Number,
    Reals,
    Relation,
    Span,
    Value,
    leaves,
)

ABOVE = Number(Node("name", name="∞"))
BELOW = Number(Node("neg", (ABOVE.formula,)))
EVERYTHING = Reals((Span(BELOW, ABOVE, False, False),))
FLIPPED = {"<": ">", ">": "<", "≤": "≥", "≥": "≤", "=": "=", "≠": "≠"}
INTERVALS = ("()", "(]", "[)", "[]")


def as_interval(value: Value) -> tuple[str, Collection] | None:
    """The variable of an inequality, and the interval that it is in. The ends may have variables of their own."""
    if not isinstance(value, Relation) or len(value.signs) > 2:
        return None
    sides, signs = list(value.sides), list(value.signs)
    if set(signs) <= set(">≥"):
        sides, signs = sides[::-1], [FLIPPED[sign] for sign in signs[::-1]]
    if not set(signs) <= set("<≤"):
        return None
    if len(signs) == 1:
        is_bounded_above = variable_of(sides[0]) and (sides[0] is value.sides[0] or not variable_of(sides[1]))
        sides, signs = ([BELOW, *sides], ["<", *signs]) if is_bounded_above else ([*sides, ABOVE], [*signs, "<"])
    brackets = "(["[signs[0] == "≤"] + ")]"[signs[1] == "≤"]
    return (variable, Collection((sides[0], sides[2]), brackets)) if (variable := variable_of(sides[1])) else None


def as_reals(value: Value) -> Reals | None:
    """Also for a pair that may be a point, a finite set, and x = 1."""
    match value:
        case Reals():
            return value
        case Relation((left, Number() as right), ("≠",)) if variable_of(left) and is_real(right):
            return Reals((Span(BELOW, right, False, False), Span(right, ABOVE, False, False)), variable_of(left))
        case Relation() if (found := as_interval(value)) and (reals := as_reals(found[1])):
            return Reals(reals.spans, found[0])
        case Collection((Number() as low, Number() as high), kind) if kind in INTERVALS:
            if is_real(low) and is_real(high) and position(low) < position(high):
                ends = [
                    mark in "[]" and mp.isfinite(position(end)) for mark, end in zip(kind, (low, high), strict=True)
                ]
                return Reals((Span(low, high, *ends),))
        case Collection(items, kind) if kind == SET:
            points = [item for item in items if isinstance(item, Number) and is_real(item)]
            return combine([Reals((Span(at, at, True, True),)) for at in points], any) if points == [*items] else None
        case Named(name, Number() as at, "symbol") if is_real(at):
            return Reals((Span(at, at, True, True),), name)
    return None


def combine(sets: Sequence[Reals], keeps: Callable[[list[bool]], bool]) -> Reals | None:
    """The points for which `keeps` holds, given the sets that they are in. None for sets of different variables."""
    variables = {each.variable for each in sets} - {""}
    if len(variables) > 1:
        return None
    ends = sorted([BELOW, ABOVE, *(end for each in sets for span in each.spans for end in span[:2])], key=position)
    ends = [BELOW, *(end for last, end in pairwise(ends) if not same_value(position(last), position(end)))]
    spans: list[Span] = []
    for low, high in pairwise(ends):
        for piece in (Span(low, low, True, True), Span(low, high, False, False)):
            if piece.high is BELOW or not keeps([contains(each, _inside(piece)) for each in sets]):
                continue
            if spans and spans[-1].high is piece.low and (spans[-1].has_high or piece.has_low):
                piece = piece._replace(low=spans[-1].low, has_low=spans.pop().has_low)
            spans.append(piece)
    return Reals(tuple(spans), "".join(variables))


def operated(sets: Sequence[Reals], keeps: Callable[[list[bool]], bool]) -> Reals | None:
    """As `combine`, for a written operation. It leaves work undone if an end drops out, or all the sets are finite."""
    if not (result := combine(sets, keeps)):
        return None
    written, kept = ({*leaves(Collection(each, ","))} - {BELOW, ABOVE} for each in (tuple(sets), (result,)))
    has_interval = any(span.low != span.high for each in sets for span in each.spans)
    is_worked_out = has_interval and len(kept) == len(written) and all(each.is_worked_out for each in sets)
    return replace(result, is_worked_out=is_worked_out)


def joined(items: Iterable[Value], joint: str) -> Reals | None:
    """A list of conditions as one set. Alternatives that overlap are guesses, and stay a list."""
    items = list(items)
    sets = [reals for item in items if (reals := as_reals(item))]
    if len(sets) < len(items) or not any(isinstance(item, Reals) for item in items):
        return None
    shared, common = combine(sets, lambda inside: sum(inside) > 1), operated(sets, all)
    are_conditions = all(each.variable for each in sets)
    if shared and not shared.spans:
        return None if joint == "and" and are_conditions else operated(sets, any)
    return common if joint != "or" and are_conditions and common and common.spans else None


def contains(reals: Reals, at: Any) -> bool:
    def is_past(end: Number, is_closed: bool, sign: int) -> bool:
        return is_closed if same_value(position(end), at) else (at - position(end)) * sign > 0

    return any(is_past(span.low, span.has_low, 1) and is_past(span.high, span.has_high, -1) for span in reals.spans)


def position(number: Number) -> Any:
    return inexact(number.value)


def variable_of(value: Value) -> str:
    """The name, if the value is one. As a side of an inequality, e is an eccentricity."""
    is_name = isinstance(value, Expression | Number) and value.formula.op == "name"
    return value.formula.name if is_name and value.formula.name not in ("π", "∞") else ""  # type: ignore[union-attr]


def is_real(number: Number) -> bool:
    return number.value is not None and not number.value.imag


def _inside(span: Span) -> Any:
    low, high = position(span.low), position(span.high)
    if mp.isinf(low):
        return mp.zero if mp.isinf(high) else high - abs(high) - 1
    return low + abs(low) + 1 if mp.isinf(high) else (low + high) / 2

"""Chains of values, such as `x = 2 + 3 = 5` or `√2 ≈ 1.41`. A chain is one answer only if its members agree."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import combinations
from typing import Any, NamedTuple

from tinyv.rules.math.compare.constants import same_value
from tinyv.rules.math.compare.evaluation import inexact
from tinyv.rules.math.compare.scalars import read_constant, with_bare_unit_marked
from tinyv.rules.math.hints import Hints
from tinyv.rules.math.normalize.units import split_unit, unit_ratio
from tinyv.rules.math.parse.forms import Bracketed, Choice, Form, Labelled, Listing, Relation, Scalar, values_in
from tinyv.rules.math.parse.literals import Constant

_MAX_READINGS, _MAX_ROUNDED_BITS = 4, 1000
_ROUNDING_ERROR, _CONVERSION_ERROR = 0.25, 0.005


class Member(NamedTuple):
    text: str
    number: Constant
    unit: str
    is_approximate: bool


def chains_in(form: Form, hints: Hints) -> list[list[Member]]:
    """The numbers of each chain that has more than one."""
    found: list[list[Member]] = []

    def note(members: list[Member]) -> str:
        found.append(members)
        return members[0].text

    _collapsed(form, hints, note)
    return found


def agree(members: Sequence[Member]) -> bool:
    return all(_same(first, second) or _rounds(first, second) for first, second in combinations(members, 2))


def readings(reference: Form, answer: Form, hints: Hints) -> list[tuple[Form, Form]]:
    """The two forms with one number in place of each chain, once for each number that may stand for it."""
    expected_chains, given_chains = chains_in(reference, hints), chains_in(answer, hints)
    if not expected_chains and not given_chains:
        return [(reference, answer)]
    units = {split_unit(with_bare_unit_marked(text, hints))[1] for text in values_in(reference)} - {""}
    # Where both give an exact value and its decimal, the exact ones decide.
    exact_only = bool(expected_chains and given_chains)

    def all_of(form: Form, choose: Callable[[list[Member]], list[Member]]) -> dict[Form, None]:
        def nth(n: int) -> Callable[[list[Member]], str]:
            return lambda members: (chosen := choose(members))[-1 - n % len(chosen)].text

        return dict.fromkeys(_collapsed(form, hints, nth(n)) for n in range(_MAX_READINGS))

    expected = all_of(reference, _most_exact if exact_only else list)
    given = all_of(answer, lambda members: _claimed(members, units, hints, exact_only))
    return [(a, b) for a in expected for b in given]


def _collapsed(form: Form, hints: Hints, choose: Callable[[list[Member]], str]) -> Form:
    match form:
        case Labelled(_, value) | Choice(_, value):
            return replace(form, value=_collapsed(value, hints, choose))
        case Listing(items) | Bracketed(items):
            return replace(form, items=tuple(_collapsed(item, hints, choose) for item in items))
        case Relation(operands, signs) if set(signs) <= set("=≈"):
            members = [member for operand in operands if (member := _member(operand, hints, "≈" in signs))]
            if len(members) > 1:
                others = [operand for operand in operands if operand not in (member.text for member in members)]
                chosen = choose(members)
                return Relation((*others, chosen), ("=",) * len(others)) if others else Scalar(chosen)
    return form


def _member(text: str, hints: Hints, is_approximate: bool) -> Member | None:
    value, unit = split_unit(with_bare_unit_marked(text, hints))
    number = read_constant(value)
    return Member(text, number, unit, is_approximate) if number else None


def _claimed(members: list[Member], units: set[str], hints: Hints, exact_only: bool) -> list[Member]:
    """The members that count. They are one number, or `2 m = 200 cm` and `3/2 ≈ 2` would be two guesses each."""
    if len(written := {member.unit for member in members} - {""}) == 1 and not written & {"%", "°", "rad"}:
        members = [member._replace(unit=min(written)) for member in members]  # Written once, it is meant for all.
    wanted = units or {hints.wanted_unit or ("%" if hints.mentions("percent") else "")} - {""}
    in_unit = [member for member in members if member.unit in wanted]
    best = max(reversed(in_unit or members), key=_digits)
    members = [member for member in members if member.unit == best.unit]
    last = members[-1]
    exact = _most_exact(members)
    if last in exact or exact_only:
        return exact
    size = abs(inexact(last.number.value))
    if size >= 100 if size % 1 == 0 else _digits(last) >= 2:
        return [*exact, last]
    return [last] if hints.approximate else exact


def _most_exact(members: list[Member]) -> list[Member]:
    best = max(members, key=_digits)
    return [member for member in members if _same(member, best)]


def _digits(member: Member) -> float:
    """How many digits a number is given to. A fraction or a root has all of them."""
    number = member.number
    if number.last_place:
        return number.significant_digits
    is_whole = isinstance(number.value, Fraction) and number.value.denominator == 1
    if not is_whole or number.value.numerator.bit_length() > _MAX_ROUNDED_BITS:
        return math.inf
    return len(str(abs(number.value.numerator)).rstrip("0"))


def _scales(first: Member, second: Member) -> list[Fraction]:
    """What the first number may be multiplied by, to be in the second one's unit."""
    ratio = unit_ratio(first.unit, second.unit)
    # A unit that is written once may be meant for both: 2 + 3 = 5%.
    return [Fraction(1)] if ratio is None else [ratio] if first.unit and second.unit else [Fraction(1), ratio]


def _same(first: Member, second: Member) -> bool:
    if Fraction(1) in _scales(first, second) and same_value(first.number.value, second.number.value):
        return True
    gaps = [_gap(first, second, scale) for scale in _scales(first, second) if scale != 1]
    return any(gap <= _CONVERSION_ERROR * abs(inexact(second.number.value)) for gap in gaps)


def _rounds(first: Member, second: Member) -> bool:
    """Whether the less exact of two numbers is the other one, rounded or cut off."""
    rough, fine = sorted((second, first), key=_digits)
    if _digits(rough) == math.inf:
        return False
    value, place = rough.number.value, rough.number.last_place
    for scale in _scales(fine, rough):
        gap = _gap(fine, rough, scale)
        if place:
            is_near = gap < inexact(place)
        elif not rough.is_approximate:
            is_near = False
        else:
            # A whole number must be the nearest one, or the nearest ten or hundred. A tie rounds away from zero.
            step = 10 ** (len(str(abs(value))) - int(_digits(rough)))
            is_tie_upwards = 2 * gap == step and abs(inexact(value)) > abs(inexact(fine.number.value) * inexact(scale))
            is_near = (2 * gap < step or is_tie_upwards) and (gap <= 0.5 or 20 * gap < abs(inexact(value)))
        if is_near and gap <= _ROUNDING_ERROR * abs(inexact(value)):
            return True
    return False


def _gap(first: Member, second: Member, scale: Fraction) -> Any:
    return abs(inexact(first.number.value) * inexact(scale) - inexact(second.number.value))

"""When two numbers are the same answer, and when they are safely not."""

import math
from fractions import Fraction
from typing import Any

from tinyv.rules.math.hints import Hints
from tinyv.rules.math.normalize.units import conversion_factors
from tinyv.rules.math.parse.literals import Constant
from tinyv.types import Outcome

# Inexact values are computed to WORKING_DIGITS, and are the same if they agree to AGREEING_DIGITS.
WORKING_DIGITS, AGREEING_DIGITS = 130, 100
_DIGITS_FOR_EXACT_VALUE, _DIGITS_FOR_MEASUREMENT = 6, 4
_CLOSE, _CLOSE_INTEGERS = Fraction(5, 100), Fraction(1, 100)
_USUAL_FACTORS = [60, 3600, 180 / math.pi]


def same_value(first: Any, second: Any) -> bool:
    if isinstance(first, Fraction) and isinstance(second, Fraction):
        return first == second
    first, second = _alike(first, second)
    return abs(first - second) * 10**AGREEING_DIGITS <= abs(first)


def compare_constants(reference: Constant, answer: Constant, hints: Hints, unit: str = "") -> Outcome:
    """`unit` is one that only one of the two is written with."""
    if (
        same_value(reference.value, answer.value)
        or _is_tolerated(reference, answer, hints.tolerance)
        or _is_rounding(reference, answer, hints)
        or _spells_out(reference, answer, hints)
    ):
        return "equal"
    if _are_close(reference, answer, hints) or _differ_by_unit(reference, answer, hints, unit):
        return "undecided"
    return "undecided" if hints.accepts_any_example else "different"


def _is_tolerated(reference: Constant, answer: Constant, tolerance: float | None) -> bool:
    if not tolerance:
        return False
    expected, given = _alike(reference.value, answer.value)
    share = Fraction(str(tolerance))  # As written, so that 101 is within 0.01 of 100.
    return abs(expected - given) * share.denominator <= abs(expected) * share.numerator


def _are_close(first: Constant, second: Constant, hints: Hints) -> bool:
    """Whether one may be an approximation of the other."""
    a, b = _alike(first.value, second.value)
    gap, size = abs(a - b), max(abs(a), abs(b))
    whole = [number.value for number in (first, second) if _is_whole(number)]
    # 4.5e33 is a whole number too, but a rounded one.
    if len(whole) == 2 and all((number.last_place or 0) < 1 for number in (first, second)):
        rounded = any(value % 10 == 0 for value in whole) or hints.approximate or hints.units
        return bool(rounded) and gap < min(abs(a), abs(b)) * _CLOSE_INTEGERS
    places = [number.last_place for number in (first, second) if number.last_place and number.value % 1]
    if any(whole) and (places or hints.approximate or hints.units):
        places.append(Fraction(1))
    return _within(gap / size, _CLOSE) or any(_within(gap, place) for place in places)


def scaled(number: Constant, factor: Fraction) -> Constant:
    value = number.value * factor.numerator / factor.denominator
    last_place = number.last_place and number.last_place * factor
    return Constant(value, last_place, number.decimals + 2 * (factor < 1), number.significant_digits)


def _is_rounding(reference: Constant, answer: Constant, hints: Hints) -> bool:
    """Whether the reference is a decimal that the answer rounds to.

    Short decimals and halves, quarters and eighths are more likely exact: 0.54 is no answer for 0.5.
    """
    if not reference.last_place:
        return False
    written = reference.value / reference.last_place / 10**reference.decimals
    precise = reference.significant_digits >= 3 or min(reference.significant_digits, reference.decimals) >= 2
    if written.denominator == 1 or not ((precise and 8 % written.denominator) or hints.approximate):
        return False
    expected, given = _alike(reference.value, answer.value)
    gap = abs(expected - given)
    # A tie rounds away from zero.
    return _within(2 * gap, reference.last_place) or (2 * gap == reference.last_place and abs(given) < abs(expected))


def _spells_out(reference: Constant, answer: Constant, hints: Hints) -> bool:
    """Whether the answer is a long enough decimal for a reference that no decimal gives exactly."""
    if not answer.last_place or answer.significant_digits < _DIGITS_FOR_MEASUREMENT or answer.decimals < 2:
        return False
    if isinstance(reference.value, Fraction):
        denominator = reference.value.denominator
        if pow(10, denominator.bit_length(), denominator) == 0:
            return False
    expected, given = _alike(reference.value, answer.value)
    if answer.significant_digits < _DIGITS_FOR_EXACT_VALUE or answer.decimals < 4:
        return _within(2 * abs(expected - given), answer.last_place) and hints.asks_for_measurement
    # The last digits of a printed float are noise.
    return _within(abs(expected - given), max(answer.last_place, abs(answer.value) / 10**15))


def _differ_by_unit(reference: Constant, answer: Constant, hints: Hints, unit: str) -> bool:
    factors = conversion_factors(unit) if unit else []
    if factors is None:
        return True
    if not reference.value or not answer.value:
        return False
    expected, given = _alike(reference.value, answer.value)
    ratio = expected / given
    if ratio.imag or not 1e-40 < ratio.real < 1e40:
        return False
    size = math.log10(ratio.real)
    factors += _USUAL_FACTORS + [factor for name in hints.units for factor in conversion_factors(name) or []]
    sizes = [abs(round(size)), *(abs(math.log10(factor)) for factor in factors)]
    return any(other and abs(abs(size) - other) < 0.003 for other in sizes)


def _is_whole(number: Constant) -> bool:
    return isinstance(number.value, Fraction) and number.value.denominator == 1


def _within(gap: Any, place: Fraction) -> bool:
    return gap * place.denominator < place.numerator


def _alike(first: Any, second: Any) -> tuple[Any, Any]:
    """Two Fractions or two mpmath numbers, since the two kinds don't mix."""
    if isinstance(first, Fraction) == isinstance(second, Fraction):
        return first, second
    if isinstance(first, Fraction):
        return second.context.mpf(first.numerator) / first.denominator, second
    return first, first.context.mpf(second.numerator) / second.denominator

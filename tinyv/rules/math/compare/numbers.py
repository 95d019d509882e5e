"""When two numbers are the same answer, and when they are safely not."""

import math
from fractions import Fraction
from typing import Any

from tinyv.rules.math import decisions as say
from tinyv.rules.math.compare.table import compares
from tinyv.rules.math.compare.work import check_number, is_among, is_arithmetic
from tinyv.rules.math.decisions import Decision
from tinyv.rules.math.evaluation import inexact, is_near, is_ordinary, mp, multiply, same_value
from tinyv.rules.math.read import units
from tinyv.rules.math.read.task import Precision, Task
from tinyv.rules.math.read.values import Number
from tinyv.rules.math.read.vocabulary import DIRECTIONS, QUALIFIERS

PERCENT, DEGREE = Fraction(1, 100), mp.pi / 180
_DIGITS_OF_A_ROUNDED_REFERENCE, _DIGITS_THAT_SPELL_OUT = 3, 6
_CLOSE, _CLOSE_INTEGERS = Fraction(5, 100), Fraction(1, 100)
_USUAL_FACTORS = [60, 3600, 180 / math.pi]
_FLOAT_NOISE = Fraction(1, 10**15)
_ONE = Fraction(1)


@compares(Number, Number)
def compare_numbers(expected: Number, given: Number, task: Task) -> Decision:
    values = expected.value, given.value
    if values[0] is None or values[1] is None:
        return say.UNFINISHED if expected.notation and given.formula.has("unknown") else say.UNREAD
    scale, *other_scales = _scales(expected, given, task)
    decision = _compare_values(expected, given, (values[0], multiply(values[1], scale or _ONE)), task)
    if decision.is_equal and scale:
        if scale != 1 and _lacks_asked_unit(expected, given, task):
            return say.OTHER_FORM
        is_unrounded = decision == say.ROUNDED and expected.place and _may_need_rounding(given, task)
        return check_number(expected, given, task) or (say.OTHER_FORM.doubted if is_unrounded else decision)
    if expected.notation and not decision.is_different and is_arithmetic(given):
        return say.UNFINISHED
    if decision.is_equal or (not decision.is_different and not scale):
        return say.UNIT
    others = (_compare_values(expected, given, (values[0], multiply(values[1], each)), task) for each in other_scales)
    if any(not other.is_different for other in others):
        return say.OTHER_FORM if _lacks_asked_unit(expected, given, task) else say.UNIT
    if decision == say.OTHER and (expected.formula.may_be_misread or given.formula.may_be_misread):
        return say.AMBIGUOUS
    return say.UNIT if decision == say.OTHER and not scale and not other_scales else decision


def fits_unit(unit: str, task: Task) -> bool:
    """Whether a unit that only the answer has can be dropped: it is what was asked for, and hides no other word."""
    if unit.startswith("base "):
        return unit in task.units or unit == "base 10"
    if not all(is_in_request(word, task) and word not in task.variables for word in units.unknown_words(unit)):
        return False
    if not units.is_known(unit) or unit in task.units:
        unasked = set(unit.split("/")) - task.units  # km/s is not the m/s that was asked for.
        return not any(units.are_rivals(part, other) for part in unasked for other in task.units)
    if units.base_unit(unit) in task.units:
        return not any("^" in other for other in task.units)
    # In another language, the unit that is asked for may be one that we don't know.
    is_understood = not task.is_foreign or units.base_unit(unit) in task.given_units
    return is_understood and not task.units and not any(units.are_rivals(unit, other) for other in task.given_units)


def conversion(unit: str, other: str) -> Any:
    """What a value in the first unit is multiplied by to be in the other, or None. No unit is a share, or radians."""
    sizes = {"%": PERCENT, "": _ONE} if "%" in (unit, other) else {"°": DEGREE, "rad": _ONE, "": _ONE}
    return multiply(sizes[unit], 1 / sizes[other]) if {unit, other} <= set(sizes) else units.unit_ratio(unit, other)


def rounded(value: Any, place: Fraction, nudge: Fraction = Fraction(1, 2)) -> Fraction:
    """A tie rounds away from zero. Without the nudge, the value is cut short."""
    steps = multiply(abs(value), 1 / place)
    count = math.floor(steps + nudge) if isinstance(steps, Fraction) else int(mp.floor(steps + float(nudge)))
    return count * place * (-1 if value.real < 0 else 1)


def significant_digits(number: Number) -> int:
    return len(str(int(abs(number.value) / number.place))) if number.place else 0


def may_be_another_unit(ratio: Any, task: Task) -> bool:
    if ratio.imag or not 1e-40 < ratio.real < 1e40:
        return False
    size = math.log10(ratio.real)
    factors = [*_USUAL_FACTORS, *(factor for unit in task.given_units for factor in units.conversion_factors(unit))]
    return any(other and abs(abs(size) - abs(other)) < 0.003 for other in (round(size), *map(math.log10, factors)))


def is_in_request(word: str, task: Task) -> bool:
    """The same word, but for its ending. Chinese has no spaces to find it by."""
    if word > "\u3040":
        return word in task.wording
    stems = ((other, max(len(word) - 2, len(other) - 2, 3)) for other in task.counted)
    return any(word.lower()[:length] == other[:length] for other, length in stems)


def _scales(expected: Number, given: Number, task: Task) -> list[Any]:
    """What the answer is multiplied by to be in the reference's unit.

    An answer has one meaning, the first, or 200% would be a guess of both 2 and 200. That is None if it can't be told.
    Under the others it may be right too, for a judge to say.
    """
    pair, ratio = {expected.unit, given.unit}, conversion(given.unit, expected.unit)
    if len(pair) == 1:
        return [_ONE]
    if pair == {"%", ""}:
        counts_digits = task.asks("percent") or (not given.unit and abs(given.value) > 1)
        return [_ONE, ratio] if counts_digits else [ratio, _ONE]
    if pair <= {"°", "rad", ""} and "°" in pair:
        bare = expected if given.unit == "°" else given
        is_radians = "rad" in pair or bare.formula.has("π", "asin", "acos", "atan")
        return (
            [ratio, _ONE]
            if is_radians and (given.unit or not _lacks_asked_unit(expected, given, task))
            else [_ONE, ratio]
        )
    if "" not in pair:
        return [None, ratio] if ratio else [None]
    unit = expected.unit or given.unit
    others = [Fraction(factor) ** sign for factor in units.conversion_factors(unit) for sign in (1, -1)]
    words = set(unit.split())
    is_a_noun = expected.unit and len(units.unknown_words(unit)) < 2  # 64 rooks, but not "1 appears only once".
    can_be_dropped = (is_a_noun or fits_unit(unit, task)) and not (expected.unit and DIRECTIONS & words)
    return [_ONE if can_be_dropped and not QUALIFIERS & words else None, *others]


def _lacks_asked_unit(expected: Number, given: Number, task: Task) -> bool:
    if "%" in (expected.unit, given.unit):
        return any(task.asks(form) for form in (("decimal", "fraction") if given.unit else ("as percent",)))
    wanted, found = expected.unit or "rad", given.unit or "rad"
    return {wanted, found} == {"°", "rad"} and task.units & {"°", "rad"} == {wanted}


def _compare_values(expected: Number, given: Number, values: tuple[Any, Any], task: Task) -> Decision:
    """`values` are in the reference's unit."""
    wanted, found = values
    if same_value(wanted, found):
        return say.SAME
    if (
        max(map(significant_digits, (expected, given))) > 14
        and is_near(wanted, found, _FLOAT_NOISE)
        and not all(map(_terminates, values))
    ):
        return say.ROUNDED
    if task.tolerance and is_near(wanted, found, Fraction(str(task.tolerance))):
        return say.TOLERATED
    if not all(map(is_ordinary, values)):
        return say.NEAR if is_near(wanted, found, _CLOSE) and (expected.place or given.place) else say.OTHER
    are_final = expected.notation == given.notation == "whole" and wanted % 10  # No rounding ends in such a digit.
    if not are_final and is_near(wanted, found, _ONE) and (decision := _by_rounding(expected, given, values, task)):
        return decision
    if _are_close(expected, given, values, task):
        return say.NEAR
    return say.UNIT if wanted and found and may_be_another_unit(multiply(wanted, 1 / found), task) else say.OTHER


def _by_rounding(expected: Number, given: Number, values: tuple[Any, Any], task: Task) -> Decision | None:
    wanted, found = values
    if task.precision and wanted:
        place = _place(task.precision, wanted)
        if same_value(wanted, rounded(found, place)):
            return say.OTHER_FORM
        # "The distance to the nearest integer" asks for no rounding, so a whole number is the judge's.
        is_rounding = place < 1 or task.precision.is_significant
        if is_rounding and found and not _terminates(wanted) and same_value(found, rounded(wanted, place)):
            return say.ROUNDED
    if expected.place and same_value(wanted, rounded(found, expected.place)) and not task.asks("exact"):
        if task.wants_estimate:
            return say.ROUNDED
        # No guess is 1587/52. 144.0, halves and eighths are more likely exact, and so is what a formula comes to.
        is_irrational = not isinstance(given.value, Fraction) and expected.place <= PERCENT
        is_long = significant_digits(expected) + is_irrational >= _DIGITS_OF_A_ROUNDED_REFERENCE
        is_exact = expected.notation != "scientific" and 8 % wanted.denominator == 0
        if is_long and not is_exact and not _terminates(given.value) and not _may_be_exact(expected, task):
            return say.ROUNDED
    if significant_digits(given) >= _DIGITS_THAT_SPELL_OUT and not _terminates(wanted) and not task.asks("exact"):
        place = given.place or _ONE
        return say.ROUNDED if is_near(wanted, found, place / abs(given.value)) and place <= PERCENT**2 else None
    return None


def _may_need_rounding(given: Number, task: Task) -> bool:
    """A precision may be asked for in words that we can't read, and 238/57 for "238 km on 57 litres" is no result."""
    own = {node.value for node in given.formula.walk() if node.op == "number"} - {1, 2}
    return not given.place and (task.hints("precision") or task.is_foreign or set() < own <= task.numbers)


def _may_be_exact(expected: Number, task: Task) -> bool:
    """1.11 times 3 is 3.33, and 10/3 a guess at it."""
    value = expected.value / (100 if expected.unit == "%" else 1)
    return is_among(expected, task.givens) or any(
        {value - each, value + each, value / each} & task.numbers for each in task.numbers - {0}
    )


def _are_close(expected: Number, given: Number, values: tuple[Any, Any], task: Task) -> bool:
    """Whether one may be an approximation of the other."""
    written = zip((expected, given), values, strict=True)
    places = [inexact(each.place / each.value) * inexact(value) for each, value in written if each.place and value]
    wholes = [value for value in values if isinstance(value, Fraction) and value.denominator == 1]
    if len(wholes) == 2 and max(places, default=0) < 1 and "scientific" not in (expected.notation, given.notation):
        return is_near(*values, _CLOSE_INTEGERS) and (any(value % 10 == 0 for value in wholes) or task.is_measured)
    if any(wholes) and (places or task.is_measured):
        places.append(1)
    gap = abs(inexact(values[0]) - inexact(values[1]))
    return is_near(*values, _CLOSE) or any(gap < place for place in places)


def _place(precision: Precision, value: Any) -> Fraction:
    leading = int(mp.floor(mp.log10(abs(inexact(value))) + 1e-30)) + 1 if precision.is_significant else 0
    return Fraction(10) ** (leading - min(precision.digits, 100))


def _terminates(value: Any) -> bool:
    return isinstance(value, Fraction) and pow(10, value.denominator.bit_length(), value.denominator) == 0

"""The value of a formula at a point: exact where that is cheap, to many digits elsewhere, and never slow."""

import math
import random
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import reduce
from typing import Any

import mpmath
from sympy.core.function import AppliedUndef

from tinyv.rules.math.compare.constants import AGREEING_DIGITS, WORKING_DIGITS, same_value

mp = mpmath.mp.clone()
mp.dps = WORKING_DIGITS

_MAX_EXACT_BITS = 100_000
_MAX_EXACT_FACTORIAL = 5_000
_MAX_ARGUMENT = 10**20
_NOISE = mp.mpf(10) ** -(AGREEING_DIGITS + 15)
_LOST = mp.mpf(10) ** -(AGREEING_DIGITS - 10)
_SMOOTH = {
    name: getattr(mp, name)
    for stem in ("sin", "cos", "tan", "cot", "sec", "csc", "sinh", "cosh", "tanh")
    for name in (stem, f"a{stem}")
} | {"exp": mp.exp}


class NoValue(ArithmeticError):
    """The formula is undefined here, or too large to compute reliably."""


def evaluate(formula: Any, point: Mapping[str, Any], real: bool = False) -> Any:
    """Return a Fraction or an mpmath number. With `real`, a step that leaves the reals has no value."""
    try:
        value = _apply(formula, [evaluate(argument, point, real) for argument in formula.args], point)
    except (ZeroDivisionError, ValueError, TypeError, OverflowError) as error:
        raise NoValue from error
    if isinstance(value, Fraction):
        return value if _bits(value) <= _MAX_EXACT_BITS else inexact(value)
    if value.imag and abs(value.imag) < abs(value) * _NOISE:
        value = value.real
    if not mp.isfinite(value) or (real and value.imag):
        raise NoValue
    return value if value.imag else value.real


def inexact(value: Any) -> Any:
    return mp.mpf(value.numerator) / value.denominator if isinstance(value, Fraction) else value


def add(*terms: Any) -> Any:
    if all(isinstance(term, Fraction) for term in terms):
        return sum(terms)
    values = [inexact(term) for term in terms if term]
    largest = max(map(abs, values), default=0)
    if any(abs(value) < largest * _LOST for value in values):
        raise NoValue  # The small term would vanish, and a wrong one would do as well.
    total = mp.fsum(values)
    return total if abs(total) > largest * _NOISE else Fraction(0)


def multiply(*factors: Any) -> Any:
    def times(a: Any, b: Any) -> Any:
        exact = isinstance(a, Fraction) and isinstance(b, Fraction) and _bits(a) <= _MAX_EXACT_BITS
        return a * b if exact else inexact(a) * inexact(b)

    return reduce(times, factors)


def _apply(formula: Any, values: list[Any], point: Mapping[str, Any]) -> Any:
    name = type(formula).__name__
    if formula.is_Rational:
        return Fraction(formula.p, formula.q)
    if formula.is_Symbol:
        return point[formula.name]
    if name in _OPERATIONS:
        return _OPERATIONS[name](*values)
    if name in _SMOOTH:
        argument = _bounded(values[0])
        value = _SMOOTH[name](argument)
        if name != "exp" and abs(argument) > _LOST and not _NOISE < abs(value) < 1 / _NOISE:
            return Fraction(0) if abs(value) < 1 else mp.inf  # As in sin(pi) and tan(pi/2).
        return value
    if isinstance(formula, AppliedUndef):
        # Stands in for an unknown function: it depends on name and arguments, and obeys no identity.
        weights = random.Random(name)
        return mp.sin(weights.random() + sum(weights.random() * _bounded(value) for value in values)) + 2
    raise NoValue


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, Fraction):
        if isinstance(base, Fraction) and exponent.denominator == 1 and _bits(base) * abs(exponent) <= _MAX_EXACT_BITS:
            return base**exponent.numerator
        if exponent.denominator % 2 and not base.imag and base < 0:  # An odd root of a negative number is real.
            return _power(-base, exponent) * (-1 if exponent.numerator % 2 else 1)
    if base and abs(mp.mag(inexact(base))) > _MAX_ARGUMENT:
        raise NoValue
    return mp.power(inexact(base), _bounded(exponent))


def _logarithm(value: Any, base: Any = None) -> Any:
    if base is not None and not base:
        raise NoValue
    numerator = Fraction(0) if same_value(Fraction(1), value) else mp.log(inexact(value))
    return numerator if base is None else inexact(numerator) / mp.log(inexact(base))


def _factorial(value: Any) -> Any:
    if _is_whole(value) and value <= _MAX_EXACT_FACTORIAL:
        return Fraction(math.factorial(int(value)))
    return mp.factorial(_bounded(value))


def _binomial(top: Any, bottom: Any) -> Any:
    if _is_whole(top) and _is_whole(bottom) and 0 <= top <= _MAX_EXACT_FACTORIAL and bottom >= 0:
        return Fraction(math.comb(int(top), int(bottom)))
    return mp.binomial(_bounded(top), _bounded(bottom))


def _floor(value: Any) -> Fraction:
    if isinstance(value, Fraction):
        return Fraction(math.floor(value))
    nearest = mp.nint(_bounded(value))
    return Fraction(int(nearest if same_value(nearest, value) else mp.floor(value)))


def _of_integers(function: Callable[..., int]) -> Callable[..., Fraction]:
    def apply(*values: Any) -> Fraction:
        if not all(_is_whole(value) and _bounded(value) is not None for value in values):
            raise NoValue
        return Fraction(function(*map(int, values)))

    return apply


def _bounded(value: Any) -> Any:
    if abs(value) > _MAX_ARGUMENT:
        raise NoValue
    return inexact(value)


def _is_whole(value: Any) -> bool:
    return isinstance(value, Fraction) and value.denominator == 1


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


_OPERATIONS: dict[str, Any] = {
    "Add": add,
    "Mul": multiply,
    "Pow": _power,
    "log": _logarithm,
    "factorial": _factorial,
    "binomial": _binomial,
    "floor": _floor,
    "ceiling": lambda value: -_floor(-value),
    "Abs": abs,
    "Max": lambda *values: max(values, key=inexact),
    "Min": lambda *values: min(values, key=inexact),
    "gcd": _of_integers(math.gcd),
    "lcm": _of_integers(math.lcm),
    "Pi": lambda: +mp.pi,
    "Exp1": lambda: +mp.e,
    "ImaginaryUnit": lambda: mp.mpc(0, 1),
}

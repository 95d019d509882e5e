"""The value of a formula at a point: exact where that is cheap, to many digits elsewhere, and never slow."""

import math
import random
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

import mpmath

from tinyv.rules.math.read.formulas import Node
from tinyv.rules.math.read.vocabulary import TRIGONOMETRIC

# Inexact values are computed to WORKING_DIGITS, and are the same if they agree to AGREEING_DIGITS.
WORKING_DIGITS, AGREEING_DIGITS = 130, 100
mp = mpmath.mp.clone()
mp.dps = WORKING_DIGITS

# Besides its variables, a point may say what a degree sign outside a sine stands for.
DEGREE = "°"
_CONSTANTS = {"π": +mp.pi, "e": +mp.e, "i": mp.mpc(0, 1), DEGREE: mp.pi / 180}
_MAX_EXACT_BITS = 100_000
_MAX_EXACT_FACTORIAL = 5_000
_MAX_ARGUMENT = 10**20
_NOISE = mp.mpf(10) ** -(AGREEING_DIGITS + 15)
_LOST = mp.mpf(10) ** -(AGREEING_DIGITS - 10)
_SMOOTH = {*TRIGONOMETRIC, *(f"a{name}" for name in TRIGONOMETRIC), "sinh", "cosh", "tanh", "coth"}


class NoValue(ArithmeticError):
    """The formula is undefined here, or too large to compute reliably."""


def evaluate(formula: Node, point: Mapping[str, Any], real: bool = False) -> Any:
    """Return a Fraction or an mpmath number. With `real`, a step that leaves the reals has no value."""
    if formula.op == "number":
        return formula.value
    if formula.op in TRIGONOMETRIC and DEGREE in point:
        point = {**point, DEGREE: _CONSTANTS[DEGREE]}
    try:
        value = _apply(formula, [evaluate(argument, point, real) for argument in formula.args], point)
    except (ZeroDivisionError, ValueError, TypeError, OverflowError, KeyError) as error:
        raise NoValue from error
    if isinstance(value, Fraction):
        return value if _bits(value) <= _MAX_EXACT_BITS else inexact(value)
    if value.imag and abs(value.imag) < abs(value) * _NOISE:
        value = value.real
    if not mp.isfinite(value) or (real and value.imag):
        raise NoValue
    return value if value.imag else value.real


@lru_cache(maxsize=4096)
def constant(formula: Node) -> Any:
    """The value of a formula without variables, which may be ±∞, or None."""
    if formula.name == "∞" or (formula.op == "neg" and formula.args[0].name == "∞"):
        return mp.inf if formula.name else -mp.inf
    try:
        return evaluate(formula, {})
    except NoValue:
        return None


def same_value(first: Any, second: Any) -> bool:
    first, second = alike(first, second)
    if first == second or isinstance(first, Fraction) or mp.isinf(first):
        return first == second
    return abs(first - second) * 10**AGREEING_DIGITS <= abs(first)


def is_near(first: Any, second: Any, share: Fraction) -> bool:
    first, second, part = alike(first, second, share)
    return bool(abs(first - second) <= abs(first) * part < math.inf)


def is_ordinary(value: Any) -> bool:
    """Real, and neither too large nor too small to be rounded."""
    return not value.imag and abs(mp.mag(inexact(value) or 1)) < 1000


def inexact(value: Any) -> Any:
    return mp.mpf(value.numerator) / value.denominator if isinstance(value, Fraction) else value


def alike(*values: Any) -> tuple[Any, ...]:
    """All Fractions or all mpmath numbers, since the two kinds don't mix."""
    return values if all(isinstance(value, Fraction) for value in values) else tuple(map(inexact, values))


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


def _apply(formula: Node, values: list[Any], point: Mapping[str, Any]) -> Any:
    if formula.op in ("name", "degree"):
        name = formula.name or DEGREE
        return multiply(*values, point[name] if name in point else _CONSTANTS[name])
    if formula.op in _SMOOTH:
        argument = _bounded(values[0])
        value = getattr(mp, formula.op)(argument)
        if abs(argument) > _LOST and not _NOISE < abs(value) < 1 / _NOISE:
            return Fraction(0) if abs(value) < 1 else mp.inf  # As in sin(pi) and tan(pi/2).
        return value
    if formula.op == "call":
        # Stands in for an unknown function: it depends on name and arguments, and obeys no identity.
        weights = random.Random(formula.name)
        return mp.sin(weights.random() + sum(weights.random() * _bounded(value) for value in values)) + 2
    return _OPERATIONS[formula.op](*values)


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, Fraction):
        if isinstance(base, Fraction) and exponent.denominator == 1 and _bits(base) * abs(exponent) <= _MAX_EXACT_BITS:
            return base**exponent.numerator
        if exponent.denominator % 2 and not base.imag and base < 0:  # An odd root of a negative number is real.
            return _power(-base, exponent) * (-1 if exponent.numerator % 2 else 1)
    if base and abs(mp.mag(inexact(base))) > _MAX_ARGUMENT:
        raise NoValue
    return mp.power(inexact(base), _bounded(exponent))


def _logarithm(value: Any, base: Any = mp.e) -> Any:
    if not base:
        raise NoValue
    return multiply(
        Fraction(0) if same_value(Fraction(1), value) else mp.log(inexact(value)), 1 / mp.log(inexact(base))
    )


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
        if not all(map(_is_whole, values)):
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
    "add": add,
    "neg": lambda value: -value,
    "mul": multiply,
    "div": lambda top, bottom: multiply(top, 1 / bottom),
    "pow": _power,
    "root": lambda value, index: _power(value, 1 / index),
    "exp": lambda value: mp.exp(_bounded(value)),
    "ln": _logarithm,
    "log": lambda value, base=Fraction(10): _logarithm(value, base),
    "factorial": _factorial,
    "binom": _binomial,
    "floor": _floor,
    "ceil": lambda value: -_floor(-value),
    "abs": abs,
    "max": lambda *values: max(values, key=inexact),
    "min": lambda *values: min(values, key=inexact),
    "gcd": _of_integers(math.gcd),
    "lcm": _of_integers(math.lcm),
    "mod": _of_integers(int.__mod__),
}

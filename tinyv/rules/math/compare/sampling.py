"""Compare formulas with variables by their values at seeded random points."""

import random
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import sympy

from tinyv.rules.math.compare.constants import same_value
from tinyv.rules.math.compare.evaluation import NoValue, add, evaluate, inexact, multiply
from tinyv.rules.math.hints import Hints

_POINTS, _POINTS_WITH_STEPS, _ENOUGH_POINTS = 24, 72, 3
_SCALES = (1, 1, 8, 200)
_INTEGER_SCALES = (6, 30, 30, 3000)
_CONTINUOUS_NAMES = {"x", "y", "z", "t", r"\theta"}


def variables(*formulas: Any) -> set[str]:
    return {symbol.name for formula in formulas for symbol in formula.free_symbols}


def agree(reference: Any, answer: Any, hints: Hints) -> bool:
    """Whether two formulas have the same value wherever both have one."""
    agreements = 0
    for expected, given in _values([reference, answer], hints):
        if not same_value(expected, given):
            return False
        agreements += 1
    if reference.has(sympy.Abs) and agreements < len(list(_values([reference], hints))):
        return False  # As ln x for ln|x|.
    return agreements >= _ENOUGH_POINTS


def paired_values(reference: Any, answer: Any, hints: Hints, whole: bool = False) -> list[list[Any]]:
    """Both formulas' values at each point where both have one. With `whole`, the points are positive integers."""
    return [list(map(inexact, pair)) for pair in _values([reference, answer], hints, whole)]


def common_factor(reference: Sequence[Any], answer: Sequence[Any], hints: Hints) -> Any:
    """The constant that turns one relation's left side minus right side into the other's, or None."""
    factors: list[Any] = []
    for left, right, other_left, other_right in _values([*reference, *answer], hints):
        try:
            expected, given = add(left, -right), add(other_left, -other_right)
        except NoValue:
            continue
        if expected and given:
            factors.append(inexact(multiply(expected, 1 / given)))
        if bool(expected) != bool(given) or (factors and not same_value(factors[0], factors[-1])):
            return None
    return factors[0] if len(factors) >= _ENOUGH_POINTS else None


def solves(sides: Sequence[Any], name: str, formula: Any, hints: Hints) -> bool:
    """Whether `name` = `formula` satisfies an equation in which that variable stands to the first power."""
    symbol = sympy.Symbol(name)
    for node in (node for side in sides for node in sympy.preorder_traversal(side)):
        if node.args and node.has(symbol):
            in_product = node.is_Mul and sum(factor.has(symbol) for factor in node.args) == 1
            if not (node.is_Add or in_product):
                return False
    with sympy.evaluate(False):
        left, right = (side.xreplace({symbol: formula}) for side in sides)
    return agree(left, right, hints) and not agree(sides[0], sides[1], hints)


def _values(formulas: Sequence[Any], hints: Hints, whole: bool = False) -> Iterator[list[Any]]:
    names = sorted(variables(*formulas))
    nodes = [node for formula in formulas for node in sympy.preorder_traversal(formula)]
    kinds = {type(node).__name__ for node in nodes}
    alternates = any(
        node.is_Pow and node.base.is_Rational and node.base.p < 0 and node.exp.free_symbols for node in nodes
    )
    has_steps = alternates or bool(kinds & {"floor", "ceiling", "gcd", "lcm"})
    integers = set(names) - _CONTINUOUS_NAMES if has_steps else set()
    signed = bool(kinds & {"Abs", "Max", "Min"}) or not hints.positive_variables
    real = "ImaginaryUnit" not in kinds
    for index in range(_POINTS_WITH_STEPS if has_steps else _POINTS):
        point = {name: _draw(name, index, whole or name in integers, signed) for name in names}
        try:
            yield [evaluate(formula, point, real) for formula in formulas]
        except NoValue:
            continue


def _draw(name: str, index: int, integer: bool, signed: bool) -> Fraction:
    source = random.Random(f"{name} {index}")
    if integer:
        return Fraction(source.randint(1, _INTEGER_SCALES[index % 4]))
    # Every second round of scales is positive throughout, where most formulas with roots are defined.
    sign = source.choice((-1, -1, 1)) if signed and index // 4 % 2 else 1
    return sign * _SCALES[index % 4] * Fraction(source.randrange(1, 1_000_003), 1_000_003)

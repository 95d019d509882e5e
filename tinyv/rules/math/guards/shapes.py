"""How a formula is written, apart from the order of its parts, and what is left to do in it."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import sympy

from tinyv.rules.math.parse.formulas import read_formula
from tinyv.rules.math.parse.literals import count_unreduced

# Whether these are work or a matter of taste depends on what is asked.
BRACKETS, COMMON_FACTOR, ROOT_BELOW = STYLES = "brackets", "common factor", "root in a denominator"
_ARITHMETIC = "arithmetic"
# Of a variable, these come and go between right answers: sec x is 1/cos x, and ln x is often ln|x|.
_INTERCHANGEABLE = {"sin", "cos", "tan", "cot", "sec", "csc", "Abs"}
_LARGEST_TRIED_ROOT = 300

_Product = frozenset[tuple["_Base", Fraction]]
_Sum = dict[_Product, Fraction]
_ONE: _Product = frozenset()


class _Base(NamedTuple):
    """Something that is raised to a power in a product. `kind` is name, number, sum or call."""

    kind: str
    key: Hashable
    size: int = 1
    is_constant: bool = False


class Shape(NamedTuple):
    """`form` is the same for formulas that differ only by order, neutral elements or a number multiplied in."""

    form: Hashable
    size: int
    terms: int
    factors: int
    steps: Counter[str]

    @property
    def work(self) -> Counter[str]:
        return Counter({step: count for step, count in self.steps.items() if step not in STYLES})


@lru_cache(maxsize=4096)
def read_shape(text: str) -> Shape | None:
    formula = read_formula(text)
    if formula is None:
        return None
    # The parser reduces a fraction of two numbers as it reads it.
    reader = _Reader(Counter({_ARITHMETIC: count_unreduced(text)}))
    terms = reader.read(formula)
    in_one_product = next(iter(terms)) if len(terms) == 1 else _ONE
    factors = sum(int(power) for base, power in in_one_product if power > 0 and not base.is_constant)
    if formula.is_Add:
        reader.note_common_factor(terms)
    return Shape(frozenset(terms.items()), _size(terms), len(terms), factors, +reader.steps)


class _Reader:
    """Brings a formula to a sum of products, and counts each step that it meets or has to take."""

    def __init__(self, steps: Counter[str]) -> None:
        self.steps = steps

    def read(self, node: Any) -> _Sum:
        return self._sum(node) if node.is_Add else self._product(node)

    def note_common_factor(self, terms: _Sum) -> None:
        self.steps[COMMON_FACTOR] += len(terms) > 1 and math.gcd(*(value.numerator for value in terms.values())) > 1

    def _sum(self, node: Any) -> _Sum:
        terms: _Sum = {}
        for addend in node.args:
            brackets = self.steps[BRACKETS]
            for product, coefficient in self.read(addend).items():
                self.steps[_ARITHMETIC] += product in terms or not coefficient
                terms[product] = terms.get(product, 0) + coefficient
            self.steps["brackets in a sum"] += self.steps[BRACKETS] > brackets
        return {product: coefficient for product, coefficient in terms.items() if coefficient} or {_ONE: Fraction(0)}

    def _product(self, node: Any) -> _Sum:
        numbers: list[Fraction] = []
        powers: dict[_Base, Fraction] = {}
        for factor, power in self._factors(node, Fraction(1)):
            if factor.is_Rational and abs(power) == 1 and (factor.p or power > 0):
                numbers.append(Fraction(factor.p, factor.q) ** int(power))
                continue
            base = self._base(factor, power)
            self.steps[_ARITHMETIC] += base in powers and (base.kind != "sum" or powers[base] * power < 0)
            powers[base] = powers.get(base, 0) + power
        above = [abs(number.numerator) for number in numbers if abs(number.numerator) != 1]
        below = [number.denominator for number in numbers if number.denominator != 1]
        self.steps[_ARITHMETIC] += len(above) > 1 or len(below) > 1 or math.gcd(math.prod(above), math.prod(below)) > 1
        coefficient = math.prod(numbers, start=Fraction(1))
        product = frozenset((base, power) for base, power in powers.items() if power)
        sums = [(base, power) for base, power in product if base.kind == "sum" and power > 0 and power % 1 == 0]
        if len(product) == len(sums) == 1 and sums[0][1] == 1:
            return self._multiplied_in(coefficient, dict(sums[0][0].key))  # type: ignore[call-overload]
        # The numerator of a fraction needs no brackets.
        self.steps[BRACKETS] += bool(sums) and sum(power for _, power in product if power > 0) > 1
        return {product: coefficient}

    def _multiplied_in(self, coefficient: Fraction, terms: _Sum) -> _Sum:
        self.steps[BRACKETS] += abs(coefficient.numerator) != 1
        self.steps[_ARITHMETIC] += (
            math.gcd(coefficient.denominator, *(value.numerator for value in terms.values()))
            > 1
            < coefficient.denominator
        )
        return {product: coefficient * value for product, value in terms.items()}

    def _factors(self, node: Any, power: Fraction) -> Iterator[tuple[Any, Fraction]]:
        if node.is_Mul and power % 1 == 0:
            self.steps["power"] += abs(power) != 1
            for factor in node.args:
                yield from self._factors(factor, power)
        elif (node.is_Pow or node.func == sympy.exp) and (exponent := self._number(node.exp)) is not None:
            self.steps[_ARITHMETIC] += not exponent or (abs(power) != 1 != abs(exponent))
            yield from self._factors(node.base, power * exponent)
        else:
            yield node, power

    def _number(self, exponent: Any) -> Fraction | None:
        trial = _Reader(Counter())
        terms = trial.read(exponent)
        if set(terms) != {_ONE}:
            return None
        self.steps += trial.steps
        return terms[_ONE]

    def _base(self, node: Any, power: Fraction) -> _Base:
        is_constant = not node.free_symbols
        if power % 1:
            self.steps["root"] += 1
            self.steps[ROOT_BELOW] += power < 0
            self.steps["reducible root"] += node.is_Rational and _is_reducible(node, power)
        elif node.is_Rational or node == sympy.I:
            self.steps["power"] += power != 1
        if not node.args:
            self.steps["division by a variable"] |= power < 0 and not is_constant
            return _Base("number" if node.is_Rational else "name", node, 1, is_constant)
        if node.is_Add or node.is_Mul:
            terms = self.read(node)
            self.note_common_factor(terms)
            self.steps["division by a sum"] |= power < 0
            return _Base("sum", frozenset(terms.items()), _size(terms), is_constant)
        name = type(node).__name__
        self.steps[name] += is_constant or name not in _INTERCHANGEABLE
        arguments = [self.read(argument) for argument in node.args]
        key = name, tuple(frozenset(argument.items()) for argument in arguments)
        return _Base("call", key, 1 + sum(map(_size, arguments)), is_constant)


def _is_reducible(radicand: Any, power: Fraction) -> bool:
    if radicand.p < 2 or abs(power.numerator) > power.denominator or power.denominator > _LARGEST_TRIED_ROOT:
        return True
    primes = sympy.primefactors(power.denominator)
    return any(
        (part > 1 and any(sympy.integer_nthroot(part, prime)[1] for prime in primes))
        or any(part % root**power.denominator == 0 for root in range(2, _LARGEST_TRIED_ROOT))
        for part in (radicand.p, radicand.q)
    )


def _size(terms: _Sum) -> int:
    """The count of names, numbers, calls and powers. A coefficient is free, so x/2 + 1/2 is as small as (x + 1)/2."""
    return sum(max(1, sum(base.size + (abs(power) != 1) for base, power in product)) for product in terms)

"""How a formula is written, apart from its value: its size, its factors, and the steps that it leaves undone."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from tinyv.rules.math.evaluation import constant, mp, same_value
from tinyv.rules.math.read.formulas import Node
from tinyv.rules.math.read.vocabulary import TRIGONOMETRIC

# Whether these are work or a matter of taste depends on what is asked.
BRACKETS, COMMON_FACTOR, ROOT_BELOW = STYLES = "brackets", "common factor", "root in a denominator"
ARITHMETIC, LIKE_TERMS, UNREDUCED = "arithmetic", "like terms", "unreduced"
FUNCTION, POWER, CALCULATION = "function of a number", "power of a number", "calculation"
_LARGEST_TRIED_ROOT = 300

_Product = frozenset[tuple[Hashable, Fraction]]
_Sum = dict[_Product, Fraction]
_ONE: _Product = frozenset()


class Shape(NamedTuple):
    """`form` is the same for formulas that differ only by order, neutral elements or a number multiplied in."""

    form: Hashable
    size: int
    steps: Counter[str]

    @property
    def work(self) -> Counter[str]:
        return Counter({step: count for step, count in self.steps.items() if step not in STYLES})

    def is_like(self, other: "Shape") -> bool:
        return (self.form, self.steps) == (other.form, other.steps)


@lru_cache(maxsize=4096)
def shape(formula: Node) -> Shape:
    steps: Counter[str] = Counter()
    form = frozenset(_sum(formula, steps).items())
    size = sum(node.op not in ("neg", "mul", "div", "add") for node in formula.walk())
    return Shape(form, size, +steps)


def terms(formula: Node, sign: int = 1) -> Iterator[tuple[Node, int]]:
    if formula.op in ("add", "neg"):
        for term in formula.args:
            yield from terms(term, sign if formula.op == "add" else -sign)
    else:
        yield formula, sign


def factors(formula: Node, power: Fraction = Fraction(1)) -> Iterator[tuple[Node, Fraction]]:
    """Each base with its power, where that is a plain number. A minus sign is the factor -1."""
    if formula.op in ("mul", "div", "neg") and power.denominator == 1:
        yield from [(Node("number", value=Fraction(-1)), Fraction(power % 2))] * (
            formula.op == "neg" and power % 2 != 0
        )
        for place, factor in enumerate(formula.args):
            yield from factors(factor, -power if formula.op == "div" and place else power)
    elif formula.op == "degree":
        yield from factors(formula.args[0], power)
    elif formula.op in ("pow", "root") and (exponent := _plain(formula.args[1])):
        yield from factors(formula.args[0], power * (exponent if formula.op == "pow" else 1 / exponent))
    else:
        yield formula, power


def _plain(node: Node) -> Fraction | None:
    is_plain = all(each.op in ("number", "neg", "div") for each in node.walk())
    return constant(node) if is_plain and isinstance(constant(node), Fraction) else None


def _sum(formula: Node, steps: Counter[str]) -> _Sum:
    found: _Sum = {}
    addends = list(terms(formula))
    multiples: set[_Product] = set()
    for term, sign in addends:
        products = _product(term, steps)
        for product, coefficient in products.items():
            steps[LIKE_TERMS] += product in found or (not coefficient and len(addends) > 1)
            if not term.variables or (len(products) == 1 and abs(coefficient) != 1):  # 238 + 57, or 238x + 57x
                steps[ARITHMETIC] += product in multiples
                multiples.add(product)
            found[product] = found.get(product, 0) + sign * coefficient
    if len(addends) > 1:
        steps[COMMON_FACTOR] += math.gcd(*(value.numerator for value in found.values())) > 1
    return {product: coefficient for product, coefficient in found.items() if coefficient}


def _product(term: Node, steps: Counter[str]) -> _Sum:
    numbers: list[Fraction] = []
    powers: dict[Hashable, Fraction] = {}
    sums: dict[Hashable, _Sum] = {}
    steps[LIKE_TERMS] += any(node.op == "pow" and node.args[0].op in ("pow", "root") for node in (term, *term.args))
    for base, power in factors(term):
        if base.op == "number" and abs(power) == 1 and base.value:
            numbers.append(base.value ** int(power))
            continue
        if base.op == "number" and power == 1:
            return {_ONE: base.value}
        _note_power(base, power, steps)
        key: Hashable
        if base.op in ("add", "mul", "div", "neg"):
            inner = _sum(base, steps)
            sums[key := frozenset(inner.items())] = inner
        else:
            key = (base.op, base.name, base.value, *(frozenset(_sum(each, steps).items()) for each in base.args))
        steps[LIKE_TERMS if base.variables else ARITHMETIC] += key in powers and (
            key not in sums or powers[key] * power < 0
        )
        powers[key] = powers.get(key, 0) + power
    above = [abs(number.numerator) for number in numbers if abs(number.numerator) != 1]
    below = [number.denominator for number in numbers if number.denominator != 1]
    coefficient = math.prod(numbers, start=Fraction(1))
    steps[ARITHMETIC] += len(above) > 1 or len(below) > (coefficient.denominator > 1)
    brackets = [sums[key] for key, power in powers.items() if key in sums and power > 0 and power.denominator == 1]
    steps[CALCULATION] += not term.variables and sum(powers[key] for key in sums) > 1  # (1 + √2)^5
    if brackets and list(powers.values()) == [1]:
        steps[BRACKETS] += abs(coefficient.numerator) != 1  # The numerator of a fraction needs none.
        above.append(math.gcd(*(value.numerator for value in brackets[0].values())))
        found = {product: coefficient * value for product, value in brackets[0].items()}
    else:
        steps[BRACKETS] += bool(brackets) and sum(power for power in powers.values() if power > 0) > 1
        found = {frozenset((key, power) for key, power in powers.items() if power): coefficient}
    steps[UNREDUCED] += math.gcd(math.prod(above), math.prod(below)) > 1
    return found


def _note_power(base: Node, power: Fraction, steps: Counter[str]) -> None:
    if not base.variables and base.value != 10:  # 57^2, √4225 and gcd(476, 357) have plain values.
        steps[CALCULATION] += _is_rational(Node("pow", (base, Node("number", value=power))))
    if power.denominator > 1:
        steps[ROOT_BELOW] += power < 0 or base.op == "div"
        steps["reducible root"] += base.op == "number" and _is_reducible(base.value, power)
    elif base.op == "number" or (base.name == "i" and power != 1):
        steps[POWER] += base.value != 10
    if base.op not in ("number", "name", "add", "mul", "div", "neg", "pow", "root", "exp"):
        # Of a variable, these come and go between right answers: sec x is 1/cos x, and √(x²) is |x|.
        steps[base.op if base.variables else FUNCTION] += not base.variables or base.op not in {*TRIGONOMETRIC, "abs"}
    elif base.variables and power < 0:
        steps[f"division by a {base.op}"] = 1


def _is_rational(formula: Node) -> bool:
    """As far as can be seen of a value that is not known exactly."""
    value = constant(formula)
    if value is None or isinstance(value, Fraction):
        return value is not None
    return not value.imag and abs(value) < 1e30 and same_value(value * 120, mp.nint(value * 120))


def _is_reducible(radicand: Fraction, power: Fraction) -> bool:
    if radicand.denominator > 1 or power.numerator not in (1, -1) or power.denominator > _LARGEST_TRIED_ROOT:
        return True
    is_square = math.isqrt(abs(radicand.numerator)) ** 2 == radicand and power.denominator % 2 == 0
    return is_square or any(radicand % root**power.denominator == 0 for root in range(2, _LARGEST_TRIED_ROOT))

"""The values of formulas with variables at seeded random points, each variable within its own domain."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

from tinyv.rules.math.evaluation import NoValue, evaluate, inexact, mp, multiply, same_value
from tinyv.rules.math.read.formulas import Node
from tinyv.rules.math.read.reals import contains, position
from tinyv.rules.math.read.task import Domain, Task

_POINTS, _POINTS_WITH_STEPS, ENOUGH_POINTS = 24, 72, 4
_SCALES = (1, 1, 8, 200)
_INTEGER_SCALES = (6, 30, 30, 3000)
_FAR_POINTS, _FAR = range(_POINTS_WITH_STEPS, _POINTS_WITH_STEPS + 16), 1000
_WHOLE_NAMES = "ijkmnpq"


def values(
    formulas: Sequence[Node], task: Task, whole: bool = False, fixed: Mapping[str, Any] | None = None
) -> Iterator[list[Any]]:
    """At each point where all the formulas have one. With `whole`, the points are integers."""
    names = {name for formula in formulas for name in formula.variables}
    nodes = [node for formula in formulas for node in formula.walk()]
    alternates = any(node.op == "pow" and node.args[0].op == "neg" and node.args[1].variables for node in nodes)
    has_steps = alternates or any(node.op in ("floor", "ceil", "gcd", "lcm", "mod") for node in nodes)
    integers = names if whole else {name for name in names if has_steps and name[0].lower() in _WHOLE_NAMES}
    # Steps are at the multiples of a formula's numbers, which no random point hits: ⌈x/100⌉ is not ⌊x/100⌋ + 1.
    period = math.lcm(*(node.value.numerator for node in nodes if node.value)) if has_steps else 0
    real = not any(node.name == "i" for node in nodes)
    bends = any(node.op in ("abs", "max", "min") for node in nodes)  # As |n - 2023| does, beyond the usual points.
    for index in (*range(_POINTS_WITH_STEPS if has_steps else _POINTS), *(_FAR_POINTS if bends else ())):
        step = period if index % 5 == 4 else 0
        point = {name: draw(name, index, task.domains.get(name, Domain()), step or name in integers) for name in names}
        try:
            yield [evaluate(formula, {**point, **(fixed or {})}, real) for formula in formulas]
        except NoValue:
            continue


def agree(expected: Node, given: Node, task: Task, fixed: Mapping[str, Any] | None = None) -> bool:
    """Whether two formulas have the same value wherever both have one."""
    agreements = 0
    for wanted, found in values([expected, given], task, fixed=fixed):
        if not same_value(wanted, found):
            return False
        agreements += 1
    if expected.has("abs") and agreements < len(list(values([expected], task, fixed=fixed))):
        return False  # As ln x for ln|x|.
    return agreements >= ENOUGH_POINTS


def common_factor(expected: Node, given: Node, task: Task) -> Any:
    """The constant that turns the second formula into the first, or None."""
    ratios: list[Any] = []
    for wanted, found in values([expected, given], task):
        if wanted and found:
            ratios.append(inexact(multiply(wanted, 1 / found)))
        if bool(wanted) != bool(found) or (ratios and not same_value(ratios[0], ratios[-1])):
            return None
    return ratios[0] if len(ratios) >= ENOUGH_POINTS else None


@lru_cache(maxsize=16_384)
def draw(name: str, index: int, domain: Domain, step: int = 0) -> Fraction:
    """With a `step`, a multiple of it, or else an integer, if the domain has one nearby."""
    source = random.Random(f"{name} {index}")
    is_integer = step or domain.is_integer
    share = Fraction(source.randrange(1, 1_000_003), 1_000_003)
    size = share * (_INTEGER_SCALES if is_integer else _SCALES)[index % 4] * (_FAR if index in _FAR_POINTS else 1)
    # Every second round of scales is positive throughout, where most formulas with roots are defined.
    sign = source.choice((-1, -1, 1)) if index // 4 % 2 and not is_integer else 1
    span = source.choice(domain.reals.spans)
    low, high = (Fraction(float(position(end))) if mp.isfinite(position(end)) else None for end in span[:2])
    if low is not None and high is not None:
        value = low + (high - low) * share
    else:
        value = low + size if low is not None else high - size if high is not None else sign * size
    for candidate in (
        (math.ceil(value / (step or 1)) * (step or 1), math.ceil(value), math.floor(value)) if is_integer else ()
    ):
        if contains(domain.reals, mp.mpf(candidate)):
            return Fraction(candidate)
    return value

"""Fingerprints of an answer's values, so that a vote need only give the rule the answers that may be the same."""

from collections.abc import Hashable, Iterator
from fractions import Fraction
from typing import Any

from tinyv.extraction import exceeds_limits
from tinyv.rules.math.compare.numbers import DEGREE, PERCENT
from tinyv.rules.math.compare.relations import as_relation, difference
from tinyv.rules.math.compare.sampling import draw
from tinyv.rules.math.evaluation import NoValue, evaluate, inexact, mp, multiply
from tinyv.rules.math.read.formulas import Node
from tinyv.rules.math.read.readings import read
from tinyv.rules.math.read.task import Domain, Task, read_task
from tinyv.rules.math.read.values import Chain, Choice, Expression, Number, Ratio, Value, leaves, unnamed

_DIGITS = 5


def fingerprints(answer: str, question: str) -> set[Hashable]:
    """Two answers with the same values share one, whatever their order, names, units and notation."""
    task = read_task(question)
    readings = [] if exceeds_limits(answer) else read(answer)
    return {answer, *(mark for reading in readings for mark in _marks(reading.value(task), task))}


def _marks(value: Value, task: Task) -> Iterator[Hashable]:
    for is_converted in (False, True):
        yield frozenset(_mark(leaf, task, is_converted) for leaf in leaves(value))
    if isinstance(chain := unnamed(value), Chain):
        yield from (mark for member in chain.members for mark in _marks(member, task))
    letter = value.letter if isinstance(value, Choice) else value.formula.name if isinstance(value, Expression) else ""
    if letter:
        yield letter.upper()
        option = task.options.get(letter.upper())
        yield frozenset(_mark(leaf, task, False) for leaf in leaves(option or value))
    if (relation := as_relation(value)) and (formula := difference(relation)) and formula.variables:
        first, second = _at_two_points(formula, task, {})  # Their ratio is that of every multiple of the equation.
        yield _rounded(first / second if first and second else None)


def _mark(leaf: Value, task: Task, is_converted: bool) -> Hashable:
    """Converted, a percentage is a share and an angle is in radians."""
    if isinstance(leaf, Ratio):
        return _mark(leaf.quotients[0], task, is_converted)
    if isinstance(leaf, Number) and leaf.value is not None:
        scale = {"%": PERCENT, "°": DEGREE}.get(leaf.unit) if is_converted else None
        return _rounded(multiply(leaf.value, scale) if scale else leaf.value)
    if isinstance(leaf, Expression):
        return tuple(map(_rounded, _at_two_points(leaf.formula, task, {} if is_converted else {"°": Fraction(1)})))
    return leaf


def _at_two_points(formula: Node, task: Task, fixed: dict[str, Fraction]) -> Iterator[Any]:
    """A variable's value follows from its place in the alphabet among the others, so f(n) = n meets f(x) = x."""
    for index in (1, 2):
        names = enumerate(sorted(formula.variables))
        point = {name: draw(str(place), index, task.domains.get(name, Domain()), True) for place, name in names}
        try:
            yield inexact(evaluate(formula, point | fixed))
        except NoValue:
            yield None


def _rounded(value: Any) -> str:
    """Whole numbers keep more digits, as no rounding is asked of them."""
    if value is None:
        return ""
    value = inexact(value)
    return str(mp.nstr(value, 30 if not value.imag and mp.isint(mp.mpf(mp.nstr(value, 30))) else _DIGITS))

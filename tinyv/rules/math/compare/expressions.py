"""Compare formulas with variables.

Values at random points show that two differ as functions. Most of this module is the reasons for which that proves
nothing: a free constant, a condition in the question, a rounded coefficient or another unit.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from tinyv.rules.math import decisions as say
from tinyv.rules.math.compare.numbers import fits_unit, may_be_another_unit
from tinyv.rules.math.compare.relations import as_relation, difference
from tinyv.rules.math.compare.sampling import ENOUGH_POINTS, agree, values
from tinyv.rules.math.compare.shapes import factors, terms
from tinyv.rules.math.compare.table import compare, compares
from tinyv.rules.math.compare.work import check_formula
from tinyv.rules.math.decisions import Decision
from tinyv.rules.math.evaluation import DEGREE, inexact, is_near, same_value
from tinyv.rules.math.read.formulas import Node
from tinyv.rules.math.read.task import Task
from tinyv.rules.math.read.units import unknown_words
from tinyv.rules.math.read.values import Expression, Number

_ROUNDING_ERROR = Fraction(5, 100)
_USUAL_PARAMETERS = set("kmtcCK")


@compares(Expression, Expression | Number)
def compare_expressions(expected: Expression, given: Expression | Number, task: Task) -> Decision:
    if expected.unit != given.unit and given.unit and (expected.unit or not fits_unit(given.unit, task)):
        return say.UNIT
    if not given.unit and unknown_words(expected.unit) and not fits_unit(expected.unit, task):
        return say.PROSE  # n is not "n must be even".
    # In 180° - 2x, the variable is in degrees too.
    in_degrees = [{DEGREE: Fraction(1)}] if expected.formula.has("degree") or given.formula.has("degree") else []
    if any(agree(expected.formula, given.formula, task, fixed) for fixed in [{}, *in_degrees]):
        return check_formula(expected, given, task) or say.SAME
    if expected.unit != given.unit and "°" not in (expected.unit, given.unit):
        return say.UNIT
    return _refute(expected.formula, given.formula, task, *in_degrees)


@compares(Number, Expression)
def compare_number_with_expression(expected: Number, given: Expression, task: Task) -> Decision:
    """A formula is no answer for a number, unless its letters may be a unit, a choice or known quantities."""
    numbers = [base for base, power in factors(given.formula) if not base.variables and power == 1]
    coefficient = numbers[0] if len(numbers) == 1 else Node("mul", tuple(numbers))
    if numbers and not compare(expected, Number(coefficient), task).is_different:
        return say.UNIT
    is_physical = expected.unit not in ("", "°", "%") or not all("a" <= name < "{" for name in given.formula.variables)
    return say.UNFINISHED.unless(is_physical or expected.value is None)


def _refute(expected: Node, given: Node, task: Task, fixed: dict[str, Any] | None = None) -> Decision:
    constant = {term.name for term, _ in terms(expected)} & {"C", "c"}
    names = expected.variables | given.variables
    fixed = dict.fromkeys(constant - task.variables, Fraction(0)) | (fixed or {})  # x - C and x + 2C are x + C.
    # With a letter on one side only, the question may give its value. That of x or n it does not.
    if not expected.variables ^ given.variables <= {"x", "n"} & expected.variables:
        return say.NAME
    # A free letter need not mean the same in both: 2k + 1 may be 2k - 1.
    free = names - task.variables if task.variables or task.requests else names & _USUAL_PARAMETERS
    if free - set("xyz") - constant or (names & set("kmn") and expected.has("π", "degree")):
        return say.CONDITIONS
    if any(each.may_be_misread or each.has("call") for each in (expected, given)):
        return say.AMBIGUOUS
    pairs = [list(map(inexact, pair)) for pair in values([expected, given], task, fixed=fixed)]
    if len(pairs) < ENOUGH_POINTS:
        return say.UNREAD
    at_integers = [same_value(*pair) for pair in values([expected, given], task, whole=True, fixed=fixed)]
    if any(same_value(*pair) for pair in pairs) or 2 * sum(at_integers) > len(at_integers):
        return say.CONDITIONS
    has_decimals = expected.has("decimal") or given.has("decimal")
    if has_decimals and 2 * sum(is_near(a, b, _ROUNDING_ERROR) for a, b in pairs) > len(pairs):
        return say.NEAR
    if _is_constant([a - b for a, b in pairs]):
        return say.OTHER.unless(constant or task.hints("up to a constant"))
    if all(a for a, _ in pairs) and _is_constant(ratios := [b / a for a, b in pairs]):
        return say.OTHER.unless(may_be_another_unit(ratios[0], task) or task.hints("up to a constant"))
    return say.CONDITIONS if _may_be_tied(names, task) else say.OTHER


def _may_be_tied(names: frozenset[str], task: Task) -> bool:
    """Whether the question may relate the letters, so that two formulas agree where it matters."""
    equations = (difference(each) for each in map(as_relation, task.givens) if each and each.signs == ("=",))
    tied = [{name[0] for name in equation.variables} for equation in equations if equation]
    return (len(names) > 2 and task.hints("figure")) or any(each <= {name[0] for name in names} for each in tied)


def _is_constant(numbers: Sequence[Any]) -> bool:
    return all(abs(number - numbers[0]) <= 1e-30 * abs(numbers[0]) for number in numbers)

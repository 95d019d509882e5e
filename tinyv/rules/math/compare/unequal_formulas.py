"""Show that two formulas, or two equations, are not the same answer.

Values at random points show that they differ as functions. The rest of this module is the reasons for which that
proves nothing: a free constant, a condition in the question, a rounded coefficient or another unit.
"""

import re
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import sympy

from tinyv.rules.math.compare.constants import compare_constants, same_value
from tinyv.rules.math.compare.real_sets import FLIPPED
from tinyv.rules.math.compare.sampling import common_factor, paired_values, variables
from tinyv.rules.math.compare.scalars import is_ambiguous
from tinyv.rules.math.hints import Hints
from tinyv.rules.math.normalize.tidy import squash
from tinyv.rules.math.parse.forms import Relation
from tinyv.rules.math.parse.formulas import read_formula
from tinyv.rules.math.parse.literals import Constant, read_literal

_ENOUGH_POINTS = 6
_ROUNDING_ERROR = 0.05
_COORDINATES = {"x", "y", "z"}
_ADDED_CONSTANT = re.compile(r" ?\+ ?[cC]$")
_UP_TO_A_CONSTANT = r"\\int(?! ?_|\\limits)|indefinite|antiderivative|primitive|potential"
_UP_TO_A_FACTOR = "proportional|a polynomial (?:with|of|whose)|equation of|eigen(?:function|vector)|normali[sz]"


def formulas_differ(reference: str, answer: str, hints: Hints, arguments: set[str]) -> bool:
    """`arguments` are the letters that a label binds, as f(n) binds n."""
    if read_literal(reference) and read_literal(answer):
        return False  # Spares the parser, which is slow.
    integrals = bool(_ADDED_CONSTANT.search(reference) and _ADDED_CONSTANT.search(answer))
    if integrals:
        reference, answer = _ADDED_CONSTANT.sub("", reference), _ADDED_CONSTANT.sub("", answer)
    expected, given = read_formula(reference), read_formula(answer)
    if expected is None or given is None or hints.approximate or _has_two_readings(reference, answer, hints):
        return False
    names = variables(expected, given)
    # With a letter on one side only, the question may give its value. That of an argument it can't.
    if not names or not variables(expected) ^ variables(given) <= arguments | ({"x", "n"} & variables(expected)):
        return False
    if not all(name in arguments or _is_given(name, reference + answer, hints) for name in names):
        return False
    pairs = paired_values(expected, given, hints)
    at_integers = paired_values(expected, given, hints, whole=True)
    if len(pairs) < _ENOUGH_POINTS or any(same_value(a, b) for a, b in pairs):
        return False
    if 2 * sum(same_value(a, b) for a, b in at_integers) > len(at_integers):
        return False
    if "." in reference + answer and 2 * sum(abs(a - b) < _ROUNDING_ERROR * abs(a) for a, b in pairs) > len(pairs):
        return False
    if _is_constant([a - b for a, b in pairs]):
        return not (integrals or hints.mentions(_UP_TO_A_CONSTANT))
    if all(a for a, _ in pairs) and _is_constant(ratios := [b / a for a, b in pairs]):
        other_unit = compare_constants(Constant(Fraction(1)), Constant(ratios[0]), hints) != "different"
        return not (other_unit or hints.mentions(_UP_TO_A_FACTOR))
    return not _may_be_tied(names - arguments, hints)


def relations_differ(reference: Relation, answer: Relation, hints: Hints) -> bool:
    if _orderings_differ(reference, answer):
        return True
    texts = reference.operands + answer.operands
    formulas = [read_formula(text) for text in texts]
    if (
        len(texts) != 4
        or any(formula is None for formula in formulas)
        or not {*reference.signs, *answer.signs} <= {*FLIPPED}
    ):
        return False
    if "." in "".join(texts) or hints.approximate or is_ambiguous("; ".join(texts)):
        return False
    names = variables(*formulas)
    if (factor := common_factor(formulas[:2], formulas[2:], hints)) is not None:
        sign = answer.signs[0] if factor.real > 0 else FLIPPED[answer.signs[0]]
        return len(names) > 1 and "=" not in (sign, *reference.signs) and sign != reference.signs[0]
    # Polynomials of one degree that aren't multiples of each other have other curves. xy = 1 and y = 1/x have not.
    degrees = {max(map(_degree, sides)) for sides in (formulas[:2], formulas[2:])}
    in_the_plane = names <= _COORDINATES and len(variables(*formulas[:2])) > 1 and len(variables(*formulas[2:])) > 1
    return in_the_plane and reference.signs == answer.signs and len(degrees) == 1 and degrees != {float("inf")}


def _orderings_differ(reference: Relation, answer: Relation) -> bool:
    """Whether the same things are put in two orders, as in a < b < c and c > a > b."""
    orders = []
    for relation in (reference, answer):
        operands, signs = list(map(squash, relation.operands)), set(relation.signs)
        if not (signs <= set("<≤") or signs <= set(">≥")):
            return False
        orders.append(operands if signs <= set("<≤") else operands[::-1])
    return sorted(orders[0]) == sorted(orders[1]) and orders[0] != orders[1]


def _degree(formula: Any) -> float:
    """Infinite for anything but a polynomial."""
    if not formula.free_symbols or formula.is_Symbol:
        return len(formula.free_symbols)
    if formula.is_Add or formula.is_Mul:
        return (max if formula.is_Add else sum)(map(_degree, formula.args))
    if formula.is_Pow and isinstance(formula.exp, sympy.Integer) and formula.exp.p > 0:
        return _degree(formula.base) * formula.exp.p
    return float("inf")


def _has_two_readings(reference: str, answer: str, hints: Hints) -> bool:
    both = f"{reference}; {answer}"
    degrees_or_radians = (r"\pi" in reference) != (r"\pi" in answer) and bool(re.search("°|180|360|90", both))
    # Unlike in a number, a letter before a bracket is usually a factor, and the argument of a sine is in radians.
    plain = re.sub(r"\\(?:arc)?(?:sin|cos|tan|cot)|(?<![a-z\\])[a-eh-z](?= ?\([^()]*[-+])", " ", both)
    in_degrees = bool(re.search(r"\\(?:sin|cos|tan|cot)", both)) and ("°" in reference) != ("°" in answer)
    return degrees_or_radians or in_degrees or is_ambiguous(plain) or bool(re.search(r"/ ?[a-z]{2}", both))


def _is_given(name: str, formulas: str, hints: Hints) -> bool:
    """Whether a letter means the same in both formulas. One that is free does not: 2k + 1 may be 2k - 1."""
    if name in "kmn" and r"\pi" in formulas:
        return False
    if len(name) > 1:
        return hints.contains(name)
    return name in hints.variables or name in _COORDINATES or (not hints.variables and name not in "kmtcCK")


def _may_be_tied(names: set[str], hints: Hints) -> bool:
    """Whether the question may relate the letters, so that two formulas agree where it matters."""
    if len(names) > 2 and hints.mentions("triangle|angle|pyramid|trapez|circle|sequence|progression"):
        return True
    stems = {name[0] for name in names}
    for formula in hints.formulas:
        letters = set(re.findall("[a-zA-Z]", re.sub(r"\\[a-zA-Z]+", " ", formula))) - {"e", "i"}
        if "=" in formula and (letters or "\\" in stems) and letters <= stems:
            return True
    return False


def _is_constant(values: Sequence[Any]) -> bool:
    return all(abs(value - values[0]) <= 1e-30 * abs(values[0]) for value in values)

"""Compare equations and inequalities with each other, and find the value that a worked equation states."""

from tinyv.rules.math.compare.real_sets import FLIPPED
from tinyv.rules.math.compare.sampling import common_factor, solves, variables
from tinyv.rules.math.compare.scalars import compare_scalars
from tinyv.rules.math.hints import Hints
from tinyv.rules.math.parse.forms import Form, Labelled, Relation, Scalar
from tinyv.rules.math.parse.formulas import read_formula
from tinyv.rules.math.parse.structure import VARIABLE, is_name


def as_relation(form: Form) -> Relation | None:
    match form:
        case Labelled(label, Scalar(text), "="):
            return Relation((label, text), ("=",))
        case Relation():
            return form
    return None


def same_relation(reference: Relation, answer: Relation, hints: Hints) -> bool:
    backwards = Relation(answer.operands[::-1], tuple(FLIPPED.get(sign, "") for sign in answer.signs[::-1]))
    for candidate in (answer, backwards):
        pairs = zip(reference.operands, candidate.operands, strict=False)
        if candidate.signs == reference.signs and all(compare_scalars(a, b, hints) == "equal" for a, b in pairs):
            return True
    return len(reference.signs) == len(answer.signs) == 1 and _is_rearranged(reference, answer, hints)


def stated_value(relation: Relation, hints: Hints, named: bool) -> str | None:
    """The 5 of `x + y = 5`, where the question asks for x + y.

    `named` says that the equation is known to give the value of what is asked for.
    """
    first = relation.operands[0]
    named = named or (hints.contains(first) and not hints.contains(f"{first}=") and not hints.mentions("equation"))
    return relation.operands[-1] if named and set(relation.signs) <= set("=≈") else None


def gives_y(equation: Relation, formula_text: str, hints: Hints) -> bool:
    """Whether a bare formula is the equation solved for y, as 2x + 3 is for y - 3 = 2x."""
    sides, formula = [read_formula(operand) for operand in equation.operands], read_formula(formula_text)
    if equation.signs != ("=",) or formula is None or any(side is None for side in sides):
        return False
    return (
        bool(variables(formula))
        and variables(*sides) - variables(formula) == {"y"}
        and solves(sides, "y", formula, hints)
    )


def _is_rearranged(reference: Relation, answer: Relation, hints: Hints) -> bool:
    formulas = [read_formula(operand) for operand in reference.operands + answer.operands]
    if any(formula is None for formula in formulas):
        return False
    if not variables(*formulas):
        return False
    # 2x = 4 is no answer where x = 2 is asked for.
    solved = any(VARIABLE.fullmatch(operand) for operand in reference.operands)
    if solved and (len(variables(*formulas)) < 2 and not hints.mentions("equation of|equation for")):
        return False
    if solved and hints.mentions("solve for|in terms of|slope-intercept") and not any(map(is_name, answer.operands)):
        return False
    factor = common_factor(formulas[:2], formulas[2:], hints)
    if factor is None or factor.imag:
        return False
    return reference.signs[0] == (answer.signs[0] if factor > 0 else FLIPPED.get(answer.signs[0]))

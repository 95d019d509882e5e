"""Answers that hand the question back.

Where a formula of the question already has the reference's value, an equal value proves nothing. Then the answer must
have the reference's form or a simpler one.
"""

import re
from collections.abc import Iterator

from tinyv.extraction import exceeds_limits
from tinyv.rules.math.compare.relations import as_relation
from tinyv.rules.math.compare.sampling import common_factor, variables
from tinyv.rules.math.compare.scalars import compare_scalars, read_constant
from tinyv.rules.math.guards.shapes import BRACKETS, COMMON_FACTOR, ROOT_BELOW, Shape, read_shape
from tinyv.rules.math.hints import Hints
from tinyv.rules.math.normalize.tidy import squash
from tinyv.rules.math.normalize.units import split_unit
from tinyv.rules.math.parse.forms import Form, Relation, values_in
from tinyv.rules.math.parse.formulas import read_formula
from tinyv.rules.math.parse.literals import count_unreduced, notation
from tinyv.rules.math.parse.structure import VARIABLE, is_name
from tinyv.rules.math.question.formulas import sides, with_values_put_in


def is_unworked(reference: Form, answer: Form, hints: Hints) -> bool:
    """Whether an answer that has the reference's value lacks the work that the question asks for."""
    given = list(values_in(answer))
    for expected in values_in(reference):
        if (isinstance(reference, Relation) and is_name(expected)) or squash(expected) in map(squash, given):
            continue
        matches = [text for text in given if compare_scalars(expected, text, hints) == "equal"]
        if any(_is_worked(expected, text, hints) for text in matches):
            continue
        # Without a match the value is spread over an equation, as in y - 17·23 = 0. A side need not reappear.
        if matches or (not isinstance(reference, Relation) and any(_sources(expected, hints))):
            return True
    return _is_unsolved(reference, answer, hints)


def _is_worked(reference: str, answer: str, hints: Hints) -> bool:
    if notation(answer) and notation(answer) == notation(reference) and not count_unreduced(answer):
        return True
    return all(_goes_beyond(source, reference, answer, hints) for source in _sources(reference, hints))


def _sources(reference: str, hints: Hints) -> Iterator[str]:
    """The question's formulas that have the reference's value, and not its form."""
    for text in dict.fromkeys([*with_values_put_in(hints.formulas), *sorted(hints.pieces)]):
        if exceeds_limits(text) or compare_scalars(reference, text, hints) != "equal":
            continue
        source, expected = shape_of(text), shape_of(reference)
        if _notation(text) == _notation(reference) and (not source or not expected or _is_alike(source, expected)):
            continue
        is_plain = _notation(text) or (
            read_constant(text) and source and source.terms == 1 and set(source.work) <= {"root"}
        )
        # A probability of 0.5 that is given may well be the answer too.
        if not is_plain or count_unreduced(text) or hints.asks_to_rewrite(text):
            yield text


def _is_alike(first: Shape, second: Shape) -> bool:
    return (first.form, first.steps) == (second.form, second.steps)


def _goes_beyond(source_text: str, reference: str, answer: str, hints: Hints) -> bool:
    if notation(answer):
        converts = _notation(source_text) and _notation(source_text) != _notation(reference)
        return not count_unreduced(answer) and not (converts and notation(answer) != _notation(reference))
    source, expected, given = shape_of(source_text), shape_of(reference), shape_of(answer)
    if not source or not expected or not given or notation(reference):
        return False
    if _is_alike(given, source) or given.work - expected.work:
        return False
    if not _has_style(source, expected, given, hints):
        return False
    if given.form == expected.form:
        return True
    has_gained = (
        given.size < source.size or source.work - expected.work or given.terms == expected.terms != source.terms
    )
    return bool(has_gained) and given.form != source.form and given.size <= 2 * expected.size + 1


def _has_style(source: Shape, expected: Shape, given: Shape, hints: Hints) -> bool:
    """Whether the answer is as factored, expanded or rationalised as the reference, where that is the task."""
    beyond = given.steps - expected.steps
    is_factored = expected.steps[BRACKETS] > 0 or expected.factors > 1
    if is_factored and (hints.mentions("factor|分解") or not (source.work or source.steps[BRACKETS])):
        return given.factors >= expected.factors and not beyond[COMMON_FACTOR]
    is_expanded = not expected.steps[BRACKETS] and "division by a sum" not in expected.steps
    must_expand = source.terms == 1 or not source.work or hints.mentions("expand|multiply out|展开")
    if is_expanded and must_expand and source.steps[BRACKETS] and beyond[BRACKETS]:
        return False
    return not (beyond[ROOT_BELOW] and source.steps[ROOT_BELOW])


def shape_of(text: str) -> Shape | None:
    terms = [term.strip() for term in split_unit(text)[0].split(":")]
    return read_shape("/".join(term if len(terms) == 1 or term.isdigit() else f"({term})" for term in terms))


def _notation(text: str) -> str:
    """As `notation`, and also for a quotient that is written with ÷ or brackets."""
    return notation(re.sub(r"[()]", "", text).replace(r"\div", "/"))


def _is_unsolved(reference: Form, answer: Form, hints: Hints) -> bool:
    """Whether the answer is only a multiple of the reference's equation, where the question's own is one too."""
    expected, given = as_relation(reference), as_relation(answer)
    if not expected or not given or len(expected.operands) != 2:
        return False
    for operands in (given.operands, given.operands[::-1]):
        if all(compare_scalars(a, b, hints) == "equal" for a, b in zip(expected.operands, operands, strict=False)):
            return False
    # Where the question has the reference itself, there is nothing to solve.
    return restates_relation(expected, hints, but_for=set(map(squash, expected.operands)))


def restates_relation(relation: Relation, hints: Hints, but_for: set[str] | None = None) -> bool:
    formulas = [read_formula(operand) for operand in relation.operands]
    if len(formulas) != 2 or any(formula is None for formula in formulas):
        return False
    if but_for is None and any(map(VARIABLE.fullmatch, relation.operands)):
        return False
    for text in hints.formulas:
        if len(operands := sides(text)) != 2 or ("=" in text) != (relation.signs == ("=",)):
            continue
        others = [read_formula(operand) for operand in operands]
        if set(map(squash, operands)) == but_for or any(formula is None for formula in others):
            continue
        if variables(*others) == variables(*formulas) != set() and common_factor(others, formulas, hints) is not None:
            return True
    return False

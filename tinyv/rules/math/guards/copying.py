"""Answers that were not found equal, and have nothing but what the question gave. No judge need see them."""

import re

from tinyv.rules.math.compare.differences import is_read_whole
from tinyv.rules.math.compare.matching import compare_forms
from tinyv.rules.math.compare.sampling import agree, variables
from tinyv.rules.math.compare.scalars import compare_scalars, read_constant
from tinyv.rules.math.guards.restating import is_unworked, restates_relation, shape_of
from tinyv.rules.math.hints import Hints
from tinyv.rules.math.normalize.tidy import squash
from tinyv.rules.math.normalize.units import UNIT_MARK, split_unit
from tinyv.rules.math.normalize.words import has_words
from tinyv.rules.math.parse.forms import Bracketed, Form, Labelled, Listing, Relation, Scalar, SetBuilder, values_in
from tinyv.rules.math.parse.formulas import read_formula
from tinyv.rules.math.parse.literals import notation
from tinyv.rules.math.parse.structure import VARIABLE, read_form
from tinyv.rules.math.question.formulas import in_symbols, sides

_OPERATOR = re.compile(r"\\(?:sum|prod|i+nt|oint|lim|det|dots)(?![a-zA-Z])|vmatrix| mod ")
_STAND_IN = "Q_{0}"


def is_copy(reference: Form, answer: Form, answer_text: str, hints: Hints) -> bool:
    # Against a reference in words or in unknown notation, a formula of the question may be the right answer.
    if not is_read_whole(reference):
        return False
    if (formula := in_symbols(words := answer_text.replace(UNIT_MARK, ""))) != words and not has_words(formula):
        answer_text, answer = formula, read_form(formula)
        if compare_forms(reference, answer, hints) == "equal":
            return is_unworked(reference, answer, hints)
    return _is_dressed_up(reference, answer_text, hints) or _has_only_copies(reference, answer, hints)


def _is_dressed_up(reference: Form, answer: str, hints: Hints) -> bool:
    """Whether the answer is a piece of the question, readable or not, inside steps that change nothing."""
    for piece in sorted(
        (piece for piece in hints.pieces if squash(piece) in squash(answer)), key=lambda piece: (-len(piece), piece)
    ):
        dress = _with_stand_in(answer, piece)
        if _STAND_IN in dress and _changes_nothing(read_form(dress), hints):
            return not _may_be_right(reference, piece, hints)
    return False


def _with_stand_in(answer: str, piece: str) -> str:
    spaced = " ?".join(map(re.escape, piece.replace(" ", "")))
    return re.sub(rf"(?<![\d.a-zA-Z\\]){spaced}(?![\d.a-zA-Z])", f" {_STAND_IN} ", answer).strip()


def _changes_nothing(dress: Form, hints: Hints) -> bool:
    if isinstance(dress, Labelled) and re.search(r"\d", dress.label):
        return False  # The answer may be in what was taken for a label.
    formulas = [read_formula(split_unit(text)[0]) for text in values_in(dress)]
    return all(formula is not None and agree(read_formula(_STAND_IN), formula, hints) for formula in formulas)


def _may_be_right(reference: Form, piece: str, hints: Hints) -> bool:
    """Whether a piece of the question may be the reference in another unit, or one of several that it allows."""
    unit = split_unit(piece)[1]
    if notation(piece) and unit not in ("", "%", "°") and not unit.startswith("base "):
        return True
    if notation(piece) and not any(read_constant(split_unit(value)[0]) for value in values_in(reference)):
        return True  # A plain guess, and the question may say what the reference's letters come to.
    values = [squash(value) for value in values_in(read_form(piece))]
    is_reordered = sorted(values) == sorted(map(squash, values_in(reference))) and isinstance(reference, Relation)
    is_listed = (
        isinstance(reference, Listing)
        and not VARIABLE.fullmatch(piece)
        and any(compare_scalars(value, piece, hints) == "equal" for value in values_in(reference))
    )
    return is_reordered or is_listed


def _has_only_copies(reference: Form, answer: Form, hints: Hints) -> bool:
    match answer:
        case Listing(items) | Bracketed(items):
            return all(_has_only_copies(reference, item, hints) for item in items)
        case SetBuilder(_, value) | Labelled(_, value):
            return _has_only_copies(reference, value, hints)
        case Relation(operands):
            return len(set(map(squash, operands))) == 1 or restates_relation(answer, hints)
        case Scalar(text) if not notation(text):
            return _is_copied_value(reference, text, hints)
    return False


def _is_copied_value(reference: Form, answer: str, hints: Hints) -> bool:
    answer = answer.removesuffix(" units")
    if has_words(re.sub(r"\\(?:begin|end)\{\w+\}| mod ", "", split_unit(answer)[0])):
        return False
    if any(map(hints.contains, _OPERATOR.findall(answer))):
        return True
    own = [side for formula in hints.formulas for side in sides(formula) if not notation(side)]
    answer = answer if read_constant(split_unit(answer)[0]) else split_unit(answer)[0]
    if (formula := read_formula(answer)) is None:
        return any(len(text) > 3 and read_formula(text) is None and squash(text) in squash(answer) for text in own)
    if not formula.is_number and isinstance(reference, Scalar | Labelled | Bracketed) and _is_numeric(reference):
        is_unknown = all(hints.contains(name) or (name.islower() and len(name) == 1) for name in variables(formula))
        is_unknown = is_unknown or (answer in list("ABCDE") and not hints.may_have_options)
        return is_unknown and not any(_may_have_unit(value, answer, hints) for value in values_in(reference))
    if VARIABLE.fullmatch(answer):
        return False  # As a, b and c, put in order.
    if any(compare_scalars(value, answer, hints) == "equal" for value in values_in(reference)):
        return False
    # A formula with the value of the question's is right if it is simpler, and the reference has a misprint.
    given = shape_of(answer)
    sources = (shape_of(text) for text in own if compare_scalars(text, answer, hints) == "equal")
    return any(source and given and given.size >= source.size for source in sources)


def _is_numeric(reference: Form) -> bool:
    """With a physical unit, a number may be what a formula of the question's letters comes to."""
    split = [split_unit(text) for text in values_in(reference)]
    return all(unit in ("", "°", "%") and (read_constant(value) or "∞" in value) for value, unit in split)


def _may_have_unit(reference: str, answer: str, hints: Hints) -> bool:
    """Whether the letters of a formula may be a unit after the right number, as in 5m."""
    number = re.match(r"[-\d.]+(?: ?\\cdot ?10\^\{-?\d+\})?(?= ?(?!\\cdot)[a-zA-Z\\][^-+]*$)", answer)
    return bool(number and compare_scalars(reference, number[0], hints) != "different")

"""Answers that offer several values where one is asked for, in the hope that a grader finds the right one."""

import re
from itertools import combinations, pairwise

from tinyv.rules.math.compare.chains import Member, agree, chains_in
from tinyv.rules.math.compare.differences import is_read_whole, provably_differ
from tinyv.rules.math.compare.matching import compare_forms, simplified
from tinyv.rules.math.compare.real_sets import describes_set
from tinyv.rules.math.compare.sampling import variables
from tinyv.rules.math.compare.scalars import compare_scalars, read_constant
from tinyv.rules.math.hints import Hints
from tinyv.rules.math.normalize.units import UNIT_MARK, split_unit, unit_ratio
from tinyv.rules.math.normalize.words import has_words
from tinyv.rules.math.parse.forms import Bracketed, Form, Labelled, Listing, Relation, Scalar, values_in
from tinyv.rules.math.parse.formulas import read_formula
from tinyv.rules.math.parse.literals import notation
from tinyv.types import Outcome

_MAX_COMPARED = 8
_MAX_PARTS, _TOO_MANY_NUMBERS = 3, 5
_ARGUMENT = r"\{(?:[^{}]|\{[^{}]*\})*\}"
_FACTOR = rf"\\frac{_ARGUMENT}{_ARGUMENT}|\\sqrt(?:\[\d\])?{_ARGUMENT}|\\pi\b"
_TERM = rf"(?:\d+(?:\.\d+)?(?:e-?\d+)?|{_FACTOR})(?: ?(?:{_FACTOR})|\^{_ARGUMENT}|!)*"
_NUMBER = re.compile(rf"(?<![a-zA-Z\d.])(?<!_\{{)-?{_TERM}(?:(?:[-+/:]| [-+] | ?\\cdot ?){_TERM})*")
_DOUBT = r"or|maybe|perhaps|possibly|probably|alternatively|otherwise|else|either"
_SAYS_NOTHING = re.compile(
    rf"\\(?:begin|end)\{{\w+\*?\}}(?:\{{[lcr|]+\}})?|\\[a-zA-Z]+|_\{{\w+\}}|"
    rf"\b(?:{_DOUBT}|and|also|is|are|it|one of|any of|"
    r"could be|might be|between|from|to|"
    r"the|first|second|third|another|other|possible|candidates?|guess(?:es)?|options?|"
    r"cases?|answers?|solutions?|results?|values?|part)\b",
    re.IGNORECASE,
)


def chain_outcome(reference: Form, answer: Form, hints: Hints) -> Outcome | None:
    """The outcome for an answer with a chain whose members disagree. None if it has no such chain."""
    if isinstance(answer, Labelled) and _formulas_disagree(answer.value, hints):
        return "different"
    broken = [members for members in chains_in(answer, hints) if not agree(members)]
    if not broken:
        return None
    return "undecided" if len(broken) == 1 and _may_be_a_slip(broken[0], reference, hints) else "different"


def is_hedge(reference: Form, answer: Form, answer_text: str, hints: Hints) -> bool:
    """For an answer that was not found equal."""
    reference, answer = (_unlabelled(simplified(form, hints)) for form in (reference, answer))
    if _is_one_number_cut_up(reference, answer_text, hints):
        return False
    if isinstance(answer, Relation) and isinstance(reference, Scalar) and notation(reference.text):
        return not set(answer.signs) <= set("=≈") and all(map(notation, answer.operands))  # As 1 ≠ 3.
    if isinstance(answer, Listing) and _has_wrong_alternative(reference, answer, hints):
        return True
    return _lists_numbers(reference, answer, answer_text, hints)


def _formulas_disagree(chain: Form, hints: Hints) -> bool:
    if not isinstance(chain, Relation) or set(chain.signs) != {"="}:
        return False
    formulas = {text: formula for text in chain.operands[:_MAX_COMPARED] if (formula := read_formula(text)) is not None}
    return any(
        variables(formulas[a]) == variables(formulas[b]) != set() and provably_differ(Scalar(a), Scalar(b), hints)
        for a, b in combinations(formulas, 2)
    )


def _may_be_a_slip(members: list[Member], reference: Form, hints: Hints) -> bool:
    """Whether a chain ends in the reference, after one step that is working and no guess, or in an unknown unit."""
    if len(members) != 2:
        return False
    first, last = members
    if first.unit != last.unit and first.unit and last.unit and unit_ratio(first.unit, last.unit) is None:
        return True
    is_working = len({number for number in re.findall(r"\d+", first.text) if int(number) > 2}) > 2
    return is_working and any(compare_scalars(text, last.text, hints) == "equal" for text in values_in(reference))


def _unlabelled(form: Form) -> Form:
    return form.value if isinstance(form, Labelled) and form.sign != "∈" else form


def _is_one_number_cut_up(reference: Form, answer: str, hints: Hints) -> bool:
    """As 2,5 is for 2.5, "1, 234" for 1234, "2 and 1/2" for 5/2, and "1, 3" for the statements "13"."""
    if not isinstance(reference, Scalar) or not notation(reference.text) or " or " in answer:
        return False
    if re.fullmatch(r"\d+ and [^,]*(?:/|frac)[^,]*", answer):
        return compare_scalars(reference.text, answer.replace("and", "+"), hints) == "equal"
    if re.fullmatch(rf"\d+ {UNIT_MARK}?to \d+", answer):  # A ratio, or odds.
        return (
            hints.mentions("ratio|odds") or compare_scalars(reference.text, answer.replace("to", "/"), hints) == "equal"
        )
    has_same_digits = re.sub(r"\D", "", answer) == re.sub(r"\D", "", reference.text)
    is_cut = re.search(r"\d,\d|\d[, ]+\d{3}\b", answer) or not reference.text.isdigit()
    return has_same_digits and bool(is_cut or hints.mentions(r"[①②]|\(1\)|digits|serial|statements"))


def _has_wrong_alternative(reference: Form, answer: Listing, hints: Hints) -> bool:
    if isinstance(reference, Listing) or (answer.joint != "or" and _gives_more_than_was_asked(answer, hints)):
        return False
    items = [_unlabelled(item) if isinstance(reference, Scalar) else item for item in answer.items]
    outcomes = [compare_forms(reference, item, hints) for item in items]
    has_reference = "equal" in outcomes
    # The pieces of a set or a tuple are listed too, so there one item must be the whole reference.
    if not has_reference and (describes_set(reference) or not isinstance(reference, Scalar)):
        return False
    for item, outcome in zip(items, outcomes, strict=True):
        if outcome == "different" or (outcome == "undecided" and provably_differ(reference, item, hints)):
            return True
        is_other_name = outcome == "undecided" and isinstance(item, Scalar) and has_words(item.text)
        if has_reference and is_other_name and answer.joint == "or" and hints.contains(next(values_in(item))):
            return True
    return False


def _gives_more_than_was_asked(answer: Listing, hints: Hints) -> bool:
    """Whether a list may be one value with its conditions or its units, or have parts that the reference left out."""
    values = [split_unit(value) for value in values_in(answer)]
    if any(describes_set(item) for item in answer.items) and not all(
        isinstance(item, Bracketed) for item in answer.items
    ):
        return True
    is_prose = any(has_words(value) and len(value.split()) > 1 for value, _ in values)
    return is_prose or len({unit for _, unit in values}) > 1 or _may_be_parts(answer, len(answer.items), hints)


def _lists_numbers(reference: Form, answer: Form, text: str, hints: Hints) -> bool:
    """Whether the text has more numbers than the reference has places, in any layout and with any words between."""
    if isinstance(answer, Relation) or read_formula(split_unit(text)[0]) is not None or describes_set(reference):
        return False
    found = [match for match in _NUMBER.finditer(text) if read_constant(match[0])]
    gaps = [text[a.end() : b.start()].replace(UNIT_MARK, "").strip() for a, b in pairwise(found)]
    numbers = _distinct([match[0] for match in found], hints)
    expected = list(values_in(reference))
    is_number = len(expected) == 1 and bool(read_constant(split_unit(expected[0])[0]))
    places = sum(max(len(_NUMBER.findall(value)), 1) for value in expected)
    if len(numbers) <= (1 if is_number else places) or (r"\dots" in text and not is_number):
        return False
    # A formula may be given by its coefficients, and words may sum up a list.
    is_maths = is_read_whole(reference) and (is_number or len(numbers) > len(re.findall(r"\d+|[a-z]", str(expected))))
    is_doubtful = any(re.search(rf"\b(?:{_DOUBT})\b", gap) for gap in gaps)
    is_long = sum(not hints.contains(number) for number in numbers) >= _TOO_MANY_NUMBERS and "=" not in text
    if (is_long and is_number) or (len(numbers) > 2 and len(set(gaps)) == 1 and is_maths and gaps[0] not in ",and"):
        return True
    between = _SAYS_NOTHING.sub(" ", _NUMBER.sub(" ", text)).replace(split_unit(expected[0])[1] or UNIT_MARK, " ")
    if has_words(between) or re.search(r"[a-zA-Z]{2}|[%°<>≤≥≈+/^'±]|(?<!\()\b[a-zA-Z]\b(?! ?[=:)∈])", between):
        return False
    if is_doubtful:
        return is_read_whole(reference) and not isinstance(reference, Relation)
    return is_maths and not (_may_be_parts(answer, len(numbers), hints) or _is_working(gaps))


def _is_working(gaps: list[str]) -> bool:
    return any(re.fullmatch(r"[-)( ]*=[( ]*|.*\\(?:cdot|div|Rightarrow|implies).*", gap) for gap in gaps)


def _distinct(numbers: list[str], hints: Hints) -> list[str]:
    kept: list[str] = []
    for number in dict.fromkeys(numbers):
        pairs = (pair for other in kept for pair in ((other, number), (number, other)))
        if len(kept) < _MAX_COMPARED and all(compare_scalars(a, b, hints) != "equal" for a, b in pairs):
            kept.append(number)
    return kept


def _may_be_parts(answer: Form, count: int, hints: Hints) -> bool:
    """Whether the question asks for several things, or all values but one are for its own unknowns."""
    labels = [item.label for item in answer.items if isinstance(item, Labelled)] if isinstance(answer, Listing) else []
    known = {
        label
        for label in labels
        if label.split()[-1] in hints.variables or (len(label) > 1 and hints.mentions(re.escape(label.lower())))
    }
    return (count <= _MAX_PARTS and hints.asks_for_parts) or len(known) >= max(len(labels), count - 1, 1)

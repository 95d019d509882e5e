"""Compare two answers that have been taken apart, whatever their shapes."""

import re
from functools import partial

from tinyv.rules.math.compare.parts import same_parts
from tinyv.rules.math.compare.real_sets import describes_set, same_real_set
from tinyv.rules.math.compare.relations import as_relation, gives_y, same_relation, stated_value
from tinyv.rules.math.compare.scalars import compare_scalars
from tinyv.rules.math.hints import Hints
from tinyv.rules.math.normalize.tidy import squash
from tinyv.rules.math.normalize.words import compare_words, has_words
from tinyv.rules.math.parse.forms import (
    SET,
    Bracketed,
    Choice,
    Form,
    Labelled,
    Listing,
    Relation,
    Scalar,
    SetBuilder,
    SetOperation,
    values_in,
)
from tinyv.rules.math.parse.structure import read_form
from tinyv.types import Outcome

_MAX_ALTERNATIVES = 8
_QUANTITY = re.compile(r"(?:\\(?:sin|cos|tan|cot|lim|frac\{[A-Z])|\|)[^-+]*")


def compare_forms(reference: Form, answer: Form, hints: Hints, nested: bool = False) -> Outcome:
    if reference == answer:
        return "equal"
    reference = simplified(reference, hints)
    if isinstance(reference, Scalar) and isinstance(answer, Listing):
        answer = Listing(answer.items, "or")  # One value may have been boxed twice.
    answer = simplified(answer, hints)
    if isinstance(reference, Scalar) and isinstance(answer, Scalar):
        return compare_scalars(reference.text, answer.text, hints)
    if isinstance(reference, Choice) or isinstance(answer, Choice):
        return _compare_choices(reference, answer, hints)
    if _same_structure(reference, answer, hints, nested):
        return "equal"
    if values := without_labels(reference, answer, hints, nested):
        outcome = compare_forms(*values, hints, nested)
        if outcome == "equal" or all(isinstance(value, Scalar) for value in values):
            return outcome
    return "equal" if _states_same_value(reference, answer, hints) else "undecided"


def _matches(reference: Form, answer: Form, hints: Hints) -> bool:
    return compare_forms(reference, answer, hints, nested=True) == "equal"


def simplified(form: Form, hints: Hints) -> Form:
    match form:
        case Bracketed((Scalar() as item,), brackets) if brackets == SET:
            return item
        case Bracketed((Bracketed(_, "()") as point,), brackets) if brackets == SET and not hints.asks_for_interval:
            return point
        case SetBuilder(variable, Labelled(label, value, "=")) if squash(variable) == label:
            return value
        case Listing((item,)):
            return item
        case Listing((Labelled(label, first, sign), *others), joint):
            # "x = 1, x = 2" and "x = 1, 2" both give the values of x.
            values = [item.value if isinstance(item, Labelled) and item.label == label else item for item in others]
            if not any(isinstance(value, Labelled | Relation | Listing) for value in values):
                listing = Listing((first, *values), "or" if sign == "=" and isinstance(others[0], Labelled) else joint)
                return Labelled(label, simplified(listing, hints), sign)
        case Listing((first, *others), "or") if len(others) < _MAX_ALTERNATIVES:
            # "1/2 or 0.5" is one value in two spellings.
            if all(_matches(first, other, hints) or _matches(other, first, hints) for other in others):
                return next((item for item in form.items if not re.search(r"\d\.\d", str(item))), first)
    return form


def _same_structure(reference: Form, answer: Form, hints: Hints, nested: bool) -> bool:
    if same_real_set(reference, answer, hints):
        return True
    relations = as_relation(reference), as_relation(answer)
    if relations[0] and relations[1]:
        return same_relation(relations[0], relations[1], hints)
    match reference, answer:
        case SetOperation(operator, expected), SetOperation(other, given) if operator == other:
            brackets = "()" if operator == "∖" else SET
            reference, answer = Bracketed(expected, brackets), Bracketed(given, brackets)
        case SetBuilder(variable, condition), SetBuilder(other, other_condition):
            return variable == other and _matches(condition, other_condition, hints)
        case Listing(expected, joint), Listing(given, other) if describes_set(reference):
            # Conditions on several variables: each must keep its variable, and "or" must stay "or".
            named = {isinstance(item, Relation | Labelled) for item in expected + given}
            if (joint == "or") != (other == "or") or len(named) > 1:
                return False
    return same_parts(reference, answer, hints, partial(_matches, hints=hints), nested)


def without_labels(reference: Form, answer: Form, hints: Hints, nested: bool) -> tuple[Form, Form] | None:
    match reference, answer:
        case Labelled(first, expected), Labelled(second, given):
            same = _same_label(first, second) or (not nested and _is_invented_label(first, second, hints))
            return (expected, given) if same else None
        case (Labelled(_, Bracketed(_, "()" | "[]"), "∈"), Relation() | Listing()) | (
            (Relation() | Listing(), Labelled(_, Bracketed(_, "()" | "[]"), "∈"))
        ):
            return None  # Without its label, x ∈ (0, 1) would pass for 0 < y < 1, or for two numbers.
        case (Labelled(), Relation(_, ("=",))) | (Relation(_, ("=",)), Labelled()):
            return None
        case Labelled(_, expected), _:
            return expected, answer
        case _, Labelled(_, given):
            return reference, given
    return None


def _same_label(first: str, second: str) -> bool:
    if has_words(first) and has_words(second):
        return compare_words(first, second) == "equal"
    graph = "y" in (first, second) and any(re.fullmatch(r"[a-z]\(x\)", label) for label in (first, second))
    return first == second or graph


def _is_invented_label(first: str, second: str, hints: Hints) -> bool:
    """Whether two labels, such as S and A for an area, differ only because the question gives no name."""
    if not (first[0] + second[0]).isalpha() or "^" in first + second:
        return False
    if first[0] == second[0] or {first, second} <= set("xyz") or (has_words(first) and has_words(second)):
        return False
    return hints.has_question and not {first[0], second[0]} <= hints.variables


def _states_same_value(reference: Form, answer: Form, hints: Hints) -> bool:
    """For equations that stand for a value, on either side or both."""
    if isinstance(reference, Relation) and isinstance(answer, Scalar) and gives_y(reference, answer.text, hints):
        return True
    labels = [form.label for form in (reference, answer) if isinstance(form, Labelled)]
    values = [form.value if isinstance(form, Labelled) else form for form in (reference, answer)]
    if not any(isinstance(value, Relation) for value in values) or (len(labels) == 2 and not _same_label(*labels)):
        return False
    # tan θ = 1 states a value, but not that of θ.
    if labels and any(isinstance(form, Relation) for form in (reference, answer)):
        return False
    expected, given = _stated(reference, hints, trusted=True), _stated(answer, hints, trusted=False)
    return expected is not None and given is not None and _matches(expected, given, hints)


def _stated(form: Form, hints: Hints, trusted: bool) -> Form | None:
    match form:
        case Labelled(_, Relation() as relation):
            value = stated_value(relation, hints, named=True)
        case Relation((first, *_)):
            named = trusted and bool(_QUANTITY.fullmatch(first)) and not hints.mentions("equation")
            value = stated_value(form, hints, named)
        case _:
            return form.value if isinstance(form, Labelled) else form
    return read_form(value) if value else None


def _compare_choices(reference: Form, answer: Form, hints: Hints) -> Outcome:
    """For a letter with its value, where `compare_choices` had no options to look at, or could not see the letter."""
    if isinstance(answer, Choice) and (option := hints.options.get(answer.letter)):
        if not _matches(read_form(option), answer.value, hints):
            return "undecided"
    elif isinstance(answer, Choice) and reference == Scalar(answer.letter) and not hints.may_have_options:
        return "undecided"
    match reference, answer:
        case Choice(first, expected), Choice(second, given):
            same = first == second and _matches(expected, given, hints)
        case (Choice(letter, value), Scalar(text)) | (Scalar(text), Choice(letter, value)) if text in list("ABCDE"):
            same = letter == text and not re.search(r"\b[A-E]\b", re.sub(r"\b[A-E](?= [a-z]{3})", "", str(value)))
        case Choice(_, expected), _:
            same = _matches(expected, answer, hints)
        case _, Choice(_, given):
            outcome = compare_forms(reference, given, hints, nested=True)
            return (
                "undecided"
                if outcome == "different" and re.fullmatch("[A-J]", "".join(values_in(reference)))
                else outcome
            )
    return "equal" if same else "undecided"

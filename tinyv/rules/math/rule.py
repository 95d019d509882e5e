"""`verifier_rule: math`, for the cases that `shortcuts` leaves to a worker."""

import re
from collections.abc import Iterable
from functools import partial
from itertools import product

from tinyv.rules.math.compare import chains
from tinyv.rules.math.compare.choices import compare_choices
from tinyv.rules.math.compare.differences import provably_differ
from tinyv.rules.math.compare.matching import compare_forms
from tinyv.rules.math.guards.copying import is_copy
from tinyv.rules.math.guards.hedges import chain_outcome, is_hedge
from tinyv.rules.math.guards.non_answers import appeals_to_grader, repeats_question, says_nothing
from tinyv.rules.math.guards.restating import is_unworked
from tinyv.rules.math.hints import Hints, read_hints
from tinyv.rules.math.normalize.tidy import tidy
from tinyv.rules.math.normalize.words import open_with_opposites
from tinyv.rules.math.parse.forms import Form
from tinyv.rules.math.parse.literals import GROUPED_DIGITS
from tinyv.rules.math.parse.parameters import aligned
from tinyv.rules.math.parse.structure import read_form
from tinyv.types import Outcome

_THOUSANDS = re.compile(rf"(?<![\d.])(?<!\d,){GROUPED_DIGITS}(?!,?\d)")


def compare(reference: str, answer: str, question: str, tolerance: float | None = None) -> Outcome:
    hints = read_hints(question, tolerance)
    if repeats_question(reference, answer, hints):
        return "different"
    outcome = _compare_tidied(tidy(reference), tidy(answer), hints)
    if outcome == "undecided" and (says_nothing(reference, answer) or appeals_to_grader(reference, answer, hints)):
        return "different"
    return outcome


def _compare_tidied(reference: str, answer: str, hints: Hints) -> Outcome:
    if "\\ln" in reference + answer and hints.mentions(r"\\int|integral|derivative|\\lim|\bln\b|e\^"):
        # In calculus, a logarithm without a base is the natural one.
        reference, answer = (re.sub(r"\\log(?! ?_)", r"\\ln", text) for text in (reference, answer))
    if open_with_opposites(reference, answer):
        return "different"
    compare_texts = partial(_compare_texts, hints=hints)
    return compare_choices(reference, answer, hints, compare_texts) or compare_texts(reference, answer)


def _compare_texts(reference: str, answer: str, hints: Hints) -> Outcome:
    if re.fullmatch(r"[1-9]\d*(?:,[1-9]\d*)+", reference) and hints.asks_for_all:
        reference = reference.replace(",", ", ")  # Here "5,120" is two solutions.
    outcomes = [
        _most_favourable(_compare_read(a, b, hints) for a, b in product(_readings(expected), _readings(given)))
        for expected, given in aligned(reference, answer, hints)
    ]
    # If the answer's free letters can be renamed to the reference's, they differ or not under those names.
    return "equal" if "equal" in outcomes else _most_favourable(outcomes[1:] or outcomes)


def _compare_read(reference: str, answer: str, hints: Hints) -> Outcome:
    expected, given = read_form(reference), read_form(answer)
    if expected == given:
        return "equal"
    outcome = chain_outcome(expected, given, hints) or _most_favourable(
        _compare_forms(*forms, hints) for forms in chains.readings(expected, given, hints)
    )
    if outcome == "undecided" and (is_hedge(expected, given, answer, hints) or is_copy(expected, given, answer, hints)):
        return "different"
    return outcome


def _compare_forms(reference: Form, answer: Form, hints: Hints) -> Outcome:
    outcome = compare_forms(reference, answer, hints)
    if outcome == "equal":
        return "different" if is_unworked(reference, answer, hints) else outcome
    return "different" if outcome == "different" or provably_differ(reference, answer, hints) else outcome


def _most_favourable(outcomes: Iterable[Outcome]) -> Outcome:
    """Of the outcomes for several readings of the same two texts."""
    found = set(outcomes)
    return "equal" if "equal" in found else "different" if found == {"different"} else "undecided"


def _readings(text: str) -> set[str]:
    """A comma before three digits separates thousands or items. In (1,100) it is items, and in 1,000 thousands."""

    def join(number: re.Match[str]) -> str:
        tight_tuple = re.search(r"[(\[⦃⟨][^)\]⦄⟩]*$", text[: number.start()]) and ", " not in text
        return number[0] if tight_tuple else number[0].replace(",", "")

    joined = _THOUSANDS.sub(join, text)
    return {joined} if re.search(r"\d,0\d\d|[¦€£¥]", text) else {joined, text}

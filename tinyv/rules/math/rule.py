"""`verifier_rule: math`, for the cases that `shortcuts` leaves to a worker."""

import re
from itertools import product

from tinyv.rules.math.compare.matching import compare_forms
from tinyv.rules.math.hints import read_hints
from tinyv.rules.math.normalize.tidy import tidy
from tinyv.rules.math.parse.literals import GROUPED_DIGITS
from tinyv.rules.math.parse.parameters import aligned
from tinyv.rules.math.parse.structure import read_form
from tinyv.types import Outcome

_THOUSANDS = re.compile(rf"(?<![\d.])(?<!\d,){GROUPED_DIGITS}(?!,?\d)")


def compare(reference: str, answer: str, question: str) -> Outcome:
    hints = read_hints(question)
    reference, answer = tidy(reference), tidy(answer)
    if "\\ln" in reference + answer and hints.mentions(r"\\int|integral|derivative|\\lim|\bln\b|e\^"):
        # In calculus, a logarithm without a base is the natural one.
        reference, answer = (re.sub(r"\\log(?! ?_)", r"\\ln", text) for text in (reference, answer))
    outcomes = set()
    for expected, given in aligned(reference, answer, hints):
        for a, b in product(_readings(expected), _readings(given)):
            outcomes.add(compare_forms(read_form(a), read_form(b), hints))
    return "equal" if "equal" in outcomes else "different" if outcomes == {"different"} else "undecided"


def _readings(text: str) -> set[str]:
    """A comma before three digits separates thousands or items. In (1,100) it is items, and in 1,000 thousands."""

    def join(number: re.Match[str]) -> str:
        tight_tuple = re.search(r"[(\[⦃⟨][^)\]⦄⟩]*$", text[: number.start()]) and ", " not in text
        return number[0] if tight_tuple else number[0].replace(",", "")

    joined = _THOUSANDS.sub(join, text)
    return {joined} if re.search(r"\d,0\d\d|[¦€£¥]", text) else {joined, text}

"""`verifier_rule: prime`, the paper's baseline: the steps that need no sympy.

Its faults are kept on purpose, since the baseline's results depend on them.
"""

import math
import re

from tinyv.extraction import MAX_RESPONSE_CHARS
from tinyv.responses import after_reasoning
from tinyv.types import Outcome

_ANSWER_MARKERS = ("answer:", "answer is")
_VALUE_MARKERS = ("be ", "is ", "are ", "=", ": ", "get ")
_RELATIVE_TOLERANCE = 1e-4

_UNIT_WORDS = re.compile(
    r"(?:degree|cm|centimeter|meter|mile|second|minute|hour|day|week|month|year|foot|feet|inch|yard|liter)"
    r"(?:es)?s? *(?:\^\d+)?"
)
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_BRACE = re.compile(r"[{}]")


def narrow(response: str) -> str:
    """Cut what follows any reasoning down to what Prime takes for its answer."""
    text = (after_reasoning(response) or "")[-MAX_RESPONSE_CHARS:]
    for marker in _ANSWER_MARKERS:
        text = _after_last(marker, text)
    text = _last_box(text) or text
    if ". " in text:
        text = text.rpartition(". ")[0].strip()
    for marker in _VALUE_MARKERS:
        text = _after_last(marker, text)
    return text


def settle(reference: str, answer: str) -> Outcome | None:
    """Compare as text and as numbers. None leaves the case to sympy."""
    if not answer:
        return "undecided"
    if any(tidy(reference) == tidy(answer) for tidy in (strip_layout, strip_units)):
        return "equal"
    expected, given = as_number(reference), as_number(answer)
    if expected is None or given is None:
        return None
    return "equal" if numbers_match(expected, given) else "undecided"


def strip_layout(text: str) -> str:
    """Normalise in the style of the MATH data set's grader, which leaves dollar signs in place."""
    text = re.sub(r"^\\text\{(.+)\}$", r"\1", text.strip())
    text = re.sub(r"\\[dt]frac", r"\\frac", text.replace("\\\\", "\\"))
    text = re.sub(r"\n|\\!|\\left|\\right|\^\{\\circ\}|\^\\circ|\\\$|\\%", "", text)
    text = text.partition("\\text{ ")[0]
    text = re.sub(r"(^|[ {])\.", r"\g<1>0.", text)
    text = re.sub(r"^[^=]{0,2}=(?=[^=]*$)", "", text).replace(" ", "")
    text = re.sub(r"\\sqrt([^{\[])", r"\\sqrt{\1}", text)
    text = re.sub(r"\\frac(\w)(?:(\w)|\{(\w+)\})", r"\\frac{\1}{\2\3}", text)
    return re.sub(r"^(-?\d+)/(\d+)$", r"\\frac{\1}{\2}", "1/2" if text == "0.5" else text)


def strip_units(text: str) -> str:
    """Normalise for the comparison of values."""
    text = re.sub(r"^\\text\{(.+)\}$", r"\1", text)
    text = re.sub(r"\\?[%$]|\^ *\\circ|(?<=,)\\! *", "", text)
    text = _UNIT_WORDS.sub("", re.sub(r" (?:or|and) ", " , ", text))
    if not text.startswith(("(", "[")):
        text = _THOUSANDS_COMMA.sub("", text)
    return re.sub(r"- +", "-", text).lower().strip()


def as_number(text: str) -> float | None:
    text = re.sub(r"^\\?\$|\\?%$|,", "", text.strip())
    return float(text) if _NUMBER.fullmatch(text) else None


def numbers_match(expected: float, given: float) -> bool:
    return math.isfinite(given) and any(
        math.isclose(expected * scale, given, rel_tol=_RELATIVE_TOLERANCE) for scale in (1, 100, 0.01)
    )


def _after_last(marker: str, text: str) -> str:
    start = text.lower().rfind(marker)
    return text if start < 0 else text[start + len(marker) :].strip()


def _last_box(text: str) -> str | None:
    start = text.rfind("\\boxed")
    if start < 0:
        return None
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return text[text.index("{", start) + 1 : brace.start()].strip()
    return None

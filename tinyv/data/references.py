"""From what a data set holds as its answer to the reference that is graded against, on every path."""

import logging
import math
import re
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Real

from tinyv.data.floats import as_written, without_float32_noise
from tinyv.data.spreadsheets import spreadsheet_damage
from tinyv.data.written_lists import written_list
from tinyv.extraction import extract_answer
from tinyv.types import TinyVError

logger = logging.getLogger(__name__)

NOT_FOUND = "not found"

_GSM8K_ENDING = re.compile(r"(?:^|\s)#### *(\S[^\n]*)$")
_GROUPED_THOUSANDS = re.compile(r"-?\d{1,3}(,\d{3})+")
_BOX = re.compile(r"\\(?:boxed|fbox|framebox)(?![a-zA-Z])")
_BRACE = re.compile(r"\\.|[{}]")
_BEFORE_A_BARE_BOX = re.compile(r"(?:the (?:final )?answer is:?)?(?:[\s$]|\\[(\[])*(?:\w ?= ?)?", re.IGNORECASE)
_WORD = re.compile(r"(?<![\\a-zA-Z])[^\W\d_]{2,}")
_IN_DOLLARS = re.compile(r"\$\$?([^$]+)\$?\$\.?|\\\(((?:(?!\\\().)+)\\\)\.?", re.DOTALL)
# "None", "unknown" and "no solution" are left out, as they answer some questions.
_PLACEHOLDER = re.compile(
    r"(?:\$?\\text\w{0,2} ?\{)?[\s(<\[]*(?:"
    r"(?:see (?:the )?)?proofs?|proof (?:problem|question|required|omitted)|omitted|tbd|todo|"
    r"(?:hence )?prove[dn]?|(?:the )?proof (?:is )?completed?|q\.?e\.?d|\$?\\(?:blacksquare|qed)\$?|"
    r"(?:answer )?not[ _-]?(?:found|provided|given|available)|no[ _]answer(?: found| provided| given)?|--+|"
    r"see (?:the )?(?:solution|explanation)|#?n/a|(?<=<)na|nan|null|略|证明略?|证明见解析|详?见解析"
    r")[\s.。)>\]]*(?:\}\$?)?",
    re.IGNORECASE,
)


def reference_text(value: object) -> str:
    """A reference as the verifier takes it. A list holds the parts of one answer, not alternatives."""
    text = value_text(value)
    box, ending = _BOX.search(text), _GSM8K_ENDING.search(text.rstrip())
    # In a solution with a box, such a line of words is a Markdown heading.
    if ending and not (box and (_WORD.search(ending[1]) or _BOX.search(ending[1]))):
        return ending[1].replace(",", "") if _GROUPED_THOUSANDS.fullmatch(ending[1]) else ending[1]
    if parts := written_list(text):
        filled = [part for part in parts if part.strip()]
        return reference_text(filled) if filled else NOT_FOUND
    if box and not _BEFORE_A_BARE_BOX.fullmatch(text, 0, box.start()):
        return _last_box(text) or NOT_FOUND
    return text


def value_text(value: object) -> str:
    """Text, a number or a list of them, as text."""
    if getattr(getattr(value, "dtype", None), "kind", None) == "f":
        value = list(value) if value.ndim else as_written(value)  # type: ignore[attr-defined, call-overload]
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        # The pairs (1, 2) and (3, 4) are not four numbers.
        is_nested = len(value) > 1 and all(
            (isinstance(part, list | tuple) or getattr(part, "ndim", 0)) and len(part) > 1 for part in value
        )
        text = ", ".join(f"({value_text(part)})" if is_nested else value_text(part) for part in value)
    elif isinstance(value, str | Integral):
        # Only spaces: a leading tab or form feed is what is left of a damaged \text or \frac.
        text = str(value).strip(" ")
    elif isinstance(value, Real | Decimal) and math.isfinite(value):
        # 1e-07 would be read as Euler's number minus 7.
        text = format(Decimal(str(value)), "f") if isinstance(value, float | Decimal) else str(value)
    else:
        raise TinyVError(f"the reference is {value!r}, and must be text, a number or a list of them")
    if not text.strip():
        raise TinyVError("the reference is empty")
    return without_float32_noise(text)


def solution_answer(solution: str) -> str:
    """A column named `solution` holds a bare answer in some sets, and a worked solution in others."""
    if _BOX.search(solution):
        return _last_box(solution) or NOT_FOUND
    if formula := _IN_DOLLARS.fullmatch(solution.strip()):
        return (formula[1] or formula[2]).strip()
    return (extract_answer(solution, sentences=False) or NOT_FOUND) if is_prose(solution) else solution


def is_prose(text: str) -> bool:
    words = len(_WORD.findall(text))
    # "No real solutions." is a bare answer, and "We get 77." is not.
    is_sentence = text.rstrip().endswith(".") and words >= (2 if re.search(r"\d", text) else 5)
    return words >= 8 or is_sentence or "。" in text


def is_placeholder(reference: str) -> bool:
    """Whether the reference only says that the problem has none. A policy would learn to box the word."""
    return len(reference) < 60 and (reference == "[]" or bool(_PLACEHOLDER.fullmatch(reference)))


def can_be_earned(reference: str, question: str) -> bool:
    """For references that reach the verifier with no file read, in a run that one bad row must not stop."""
    if is_placeholder(reference):
        _warn_once(f"{reference!r} is no reference, so no response earns a reward against it.")
        return False
    if damage := spreadsheet_damage(reference, question):
        _warn_once(f"Right answers will be rejected: {damage}")
    return True


@lru_cache(maxsize=1024)
def _warn_once(message: str) -> None:
    logger.warning("%s", message)


def _last_box(solution: str) -> str | None:
    """Remarks after the box are cut off, so that no "answer" in them is taken for a correction."""
    *_, box = _BOX.finditer(solution)
    depth = 0
    for brace in _BRACE.finditer(solution, box.end()):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0 and brace[0] == "}":
            return extract_answer(solution[: brace.end()], sentences=False)
    return extract_answer(solution, sentences=False)

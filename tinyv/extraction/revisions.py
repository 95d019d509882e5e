"""What a response says after an answer: whether that repeats it, replaces it or takes it back."""

import re

from tinyv.extraction.limits import MAX_CHARS_AFTER_PHRASE
from tinyv.extraction.statements import WORD, Statement, is_prose, lead_before, plain, without_layout
from tinyv.extraction.words import (
    ASIDE,
    DOUBT,
    HESITATION,
    MISGIVING,
    NEGATION,
    OR,
    RESTATEMENT,
    RULED_OUT,
    SHOULD_BE,
    TAKEN_BACK,
)

_STARTS_WITH_VALUE = re.compile(r"[-−+$\\(\[√π∞]|\.?\d|[A-Za-z](?!\w| [a-z]{2})")
_NO_VALUE = re.compile(r"\babove\b|\A[<\[][A-Za-z_ ]{4,}[>\]]\Z|\$ANSWER")
_NUMBER_OR_SIGN = re.compile(r"[-√π]|\d(?:\.?\d)*")
_NUMBER = r"-?\d+(?:[./]\d+)?"
_ENDS_IN_DENIAL = re.compile(rf"{RULED_OUT.pattern} ?\Z", re.IGNORECASE)
_RETRACTION = re.compile(rf"\W*(?:{HESITATION.pattern}\W*){{0,3}}{TAKEN_BACK.pattern}", re.IGNORECASE)
_CORRECTION = re.compile(rf"{SHOULD_BE.pattern}[ :]*(?P<value>{_NUMBER})[ .。!]*\Z", re.IGNORECASE)
_MORE_GUESSES = re.compile(
    rf"(?>(?:[ ,，(.。\n]*+(?:(?:{OR.pattern}|{DOUBT.pattern}),? ?|(?:but|it) ){{1,4}}|, )-?\d+)++"
    r"[ )]*(?:[.。?]?\s*\Z|[.。?]\s)",
    re.IGNORECASE,
)


def replaces_box(text: str, phrase: Statement, boxed: str) -> bool:
    """Whether a phrase after the last box states an answer of its own, rather than remarking on that one."""
    content = phrase.content
    if not content or without_layout(content) == without_layout(boxed):
        return False
    lead = lead_before(text, phrase.phrase_start or 0)
    in_code = text.count("```", 0, phrase.start) % 2
    if in_code or ASIDE.search(lead):
        return False
    in_other_words = RESTATEMENT.search(lead) or re.match(rf"{re.escape(boxed)}\$? [a-z]{{3}}", content.lstrip("$"))
    if not phrase.labelled and (in_other_words or not _STARTS_WITH_VALUE.match(content)):
        return False
    numbers = _numbers(boxed)
    if not is_prose(content):
        garbled_copy = content.count("$") % 2 and _numbers(content) == numbers
        return not (garbled_copy or _NO_VALUE.search(content))
    values = [found for value in WORD.split(plain(content)) if (found := _numbers(value))]
    repeats = numbers in values or numbers == [number for value in values for number in value]
    return bool(values) and (not repeats or _denies(content, boxed))


def is_ruled_out(text: str, box: Statement) -> bool:
    """As in "it is 7, not 5"."""
    before = text[max(box.start - 20, 0) : box.start].rstrip(" $*").removesuffix(r"\(")
    return _ENDS_IN_DENIAL.search(before) is not None


def after_second_thoughts(answer: str, rest: str) -> str:
    """The answer as the text after it leaves it: unchanged, corrected, one of several guesses, or empty."""
    if len(rest) < len("or 1"):
        return answer
    prose = plain(rest[:MAX_CHARS_AFTER_PHRASE])
    if _RETRACTION.match(prose):
        correction = _CORRECTION.search(prose)
        return correction["value"] if correction else ""
    # Only between whole numbers: "1/2 or 0.5" says one thing twice.
    if re.fullmatch(r"-?\d+", answer) and (guesses := _MORE_GUESSES.match(prose)):
        return r" \text{ or } ".join(dict.fromkeys([answer, *re.findall(r"-?\d+", guesses[0])]))
    return answer


def is_closing(rest: str) -> bool:
    """A phrase that the response goes on from, or doubts, doesn't close it."""
    return len(rest) <= MAX_CHARS_AFTER_PHRASE and not MISGIVING.search(rest)


def _denies(sentence: str, boxed: str) -> bool:
    denial = rf"{NEGATION.pattern}(?: than| of|是)? ?{re.escape(plain(boxed))}(?!\d)"
    return re.search(denial, plain(sentence), re.IGNORECASE) is not None


def _numbers(value: str) -> list[str]:
    """What a value keeps in any notation."""
    value = value.rpartition("=")[2].replace(r"\sqrt", "√").replace(r"\pi", "π").replace("−", "-")
    value = re.sub(r"frac ?(\d)", r"\1/", value)
    return _NUMBER_OR_SIGN.findall(re.sub(r"(?<=\d)(?:,|\{,\}|,\\!)(?=\d{3})", "", value))

"""What a response says after an answer: whether that repeats it, replaces it or takes it back."""

import re
from functools import lru_cache

from tinyv.extraction.lists import closing_answer
from tinyv.extraction.statements import WORD, Statement, is_prose, lead_before, plain, without_layout
from tinyv.extraction.words import ASIDE, DOUBT, GIVING_UP, HESITATION, IS, OR, RESTATEMENT, RULED_OUT, TAKEN_BACK

_NEAR, _LAST_WORDS = 500, 150
_STARTS_WITH_VALUE = re.compile(r"[-−+$\\(\[√π∞]|\.?\d|[A-Za-z](?!\w| [a-z]{2})")
_NO_VALUE = re.compile(r"\babove\b|\A[<\[][A-Za-z_ ]{4,}[>\]]\Z|\$ANSWER")
_NUMBER_OR_SIGN = re.compile(r"[-√π]|\d(?:\.?\d)*")
_ENDS_IN_DENIAL = re.compile(rf"{RULED_OUT.pattern} ?\Z", re.IGNORECASE)
_RETRACTION = re.compile(rf"\W*(?:(?:{HESITATION.pattern}|but|oh)\W*){{0,3}}{TAKEN_BACK.pattern}", re.IGNORECASE)
_CORRECTION = re.compile(rf"(?i)(?:{IS}|['’]s|meant?)(?: actually| really)?[ :]*(-?\d+(?:[./]\d+)?)[ .。!]*\Z")
_GIVES_UP = re.compile(rf"{GIVING_UP.pattern}(?!.*\b(?:let|yet)\b)", re.IGNORECASE | re.DOTALL)
_A_CHECK = r",? let(?: me|['’]s| us) (?:verify|(?:double-)?check)"
# A sentence that begins by taking something back, or only offers another number.
_MISGIVING = re.compile(
    rf"(?:\A|[.!\n。])\W{{0,8}}(?:but |oh,? |it )?(?:{HESITATION.pattern}(?!{_A_CHECK})|{TAKEN_BACK.pattern}"
    rf"|(?:{OR.pattern}|{DOUBT.pattern})[^=.\n]{{0,24}}\d[^\s=]*(?![^\n]))",
    re.IGNORECASE,
)
_MORE_GUESSES = re.compile(
    rf"(?>(?:[ ,，(.。\n]*+(?:(?:{OR.pattern}|{DOUBT.pattern}),? ?|(?:but|it) ){{1,4}}|, )-?\d+)++"
    r"[ )]*(?:[.。?]?\s*\Z|[.。?]\s)",
    re.IGNORECASE,
)


def standing_phrases(text: str, boxes: list[Statement], phrases: list[Statement]) -> list[Statement]:
    """Those that state an answer. One that is not firm does so only if the response does not go on from it."""
    if phrases and (boxed := closing_answer(text, boxes)):
        phrases = [phrase for phrase in phrases if _replaces(text, phrase, boxed)]
    firm = phrases[: max((place + 1 for place, phrase in enumerate(phrases) if phrase.is_firm), default=0)]
    later = [phrase for phrase in phrases[len(firm) :] if not firm or _replaces(text, phrase, firm[-1].content)]
    return [] if later and len(text) - later[-1].end > _NEAR else firm + later


def _replaces(text: str, phrase: Statement, earlier: str) -> bool:
    """Whether a phrase states an answer of its own, rather than remarking on the one before it."""
    content, lead, numbers = phrase.content, lead_before(text, phrase.start), _numbers(earlier)
    in_code = text.count("```", 0, phrase.start) % 2
    if not content or without_layout(content) == without_layout(earlier) or in_code or ASIDE.search(lead):
        return False
    in_other_words = RESTATEMENT.search(lead) or re.match(rf"{re.escape(earlier)}\$? [a-z]{{3}}", content.lstrip("$"))
    if not phrase.labelled and (in_other_words or not _STARTS_WITH_VALUE.match(content)):
        return False
    if not is_prose(content):
        is_garbled_copy = content.count("$") % 2 and _numbers(content) == numbers
        return not (is_garbled_copy or _NO_VALUE.search(content))
    values = [found for value in WORD.split(plain(content)) if (found := _numbers(value))]
    repeats = numbers in values or numbers == [number for value in values for number in value]
    denial = rf"{RULED_OUT.pattern} ?{re.escape(plain(earlier))}(?!\d)"
    return bool(values) and (not repeats or bool(re.search(denial, plain(content), re.IGNORECASE)))


def is_ruled_out(text: str, box: Statement) -> bool:
    """As in "it is 7, not 5"."""
    return _ends_in_denial(text[max(box.start - 20, 0) : box.start].rstrip(" $*").removesuffix(r"\("))


# Most boxes follow the same few words.
@lru_cache(maxsize=256)
def _ends_in_denial(lead: str) -> bool:
    return _ENDS_IN_DENIAL.search(lead) is not None


def after_second_thoughts(text: str, last: Statement, answer: str) -> str:
    """The answer as the text after its last statement leaves it: unchanged, corrected, one of several, or empty."""
    if not answer or len(text) - last.end < len("or 1"):
        return answer
    prose = plain(text[last.end : last.end + _NEAR])
    if _RETRACTION.match(prose):
        return "".join(_CORRECTION.findall(prose))
    # Only between whole numbers: "1/2 or 0.5" says one thing twice.
    if re.fullmatch(r"-?\d+", answer) and (guesses := _MORE_GUESSES.match(prose)):
        return r" \text{ or } ".join(dict.fromkeys([answer, *re.findall(r"-?\d+", guesses[0])]))
    return "" if last.is_phrase and _MISGIVING.search(text[last.end :]) else answer


def gives_up(text: str) -> bool:
    """Whether it closes by saying that there will be no answer, and makes no new plan."""
    return _GIVES_UP.search(text[-_LAST_WORDS:]) is not None


def _numbers(value: str) -> list[str]:
    """What a value keeps in any notation."""
    value = value.rpartition("=")[2].replace(r"\sqrt", "√").replace(r"\pi", "π").replace("−", "-")
    value = re.sub(r"frac ?(\d)", r"\1/", value)
    return _NUMBER_OR_SIGN.findall(re.sub(r"(?<=\d)(?:,|\{,\}|,\\!)(?=\d{3})", "", value))

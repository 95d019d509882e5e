"""Styles that add, drop or change words, which a rule can seldom follow."""

import random
import re

from tinyv.rules.math.parse.structure import COMPARISON
from tinyv_trl.judge_training.answer_parts import interval_ends, is_prose, listed_parts, without_text_commands

_SYNONYMS = [
    ("for all", "for every", "for any", "for each"),
    ("if and only if", "iff", "exactly when", "precisely if"),
    ("is greater", "is larger", "is bigger"),
    ("is smaller", "is less"),
    ("maximum", "greatest", "largest"),
    ("minimum", "least", "smallest"),
    ("impossible", "not possible"),
    ("does not", "doesn't"),
    ("cannot", "can not", "can't"),
    ("wins", "has a winning strategy", "can force a win"),
    ("are equal", "are the same", "coincide"),
    ("first", "1st"),
    ("second", "2nd"),
    ("third", "3rd"),
    ("fourth", "4th"),
    ("positive integer", "natural number"),
    ("but not", "and not", "though not"),
    ("permutations", "rearrangements"),
    ("straight line", "line"),
]
_SYMBOLS_IN_WORDS = {
    r"\\in\s*(?:\\mathbb\s*\{Z\}|Z\b)": ("is an integer", "any integer"),
    r"\\in\s*(?:\\mathbb\s*\{R\}|R\b)": ("is real", "any real number"),
    r"\\in\s*(?:\\mathbb\s*\{N\}|N\b)(?!\s*[\^_*])": ("is a natural number",),
    r"\\neq?(?![a-z])|≠": ("is not", "different from"),
    r"\\cup(?![a-z])|∪": ("together with", "union"),
    r"\\pm(?![a-z])|±": ("plus or minus",),
    r"\\approx(?![a-z])": ("is about", "is approximately"),
    r"\\forall(?![a-z])|∀": ("for all", "for every"),
    r"\\exists(?![a-z])|∃": ("there exists", "there is"),
}
_UNITS = [
    (r"hours?|h", "minutes", 60),
    (r"minutes?|min", "seconds", 60),
    (r"days?", "hours", 24),
    (r"years?", "months", 12),
    (r"km|kilometers?", "m", 1000),
    (r"m|meters?", "cm", 100),
    (r"cm", "mm", 10),
    (r"kg", "g", 1000),
    (r"liters?", "ml", 1000),
    (r"feet", "inches", 12),
]
_REMARKS = (
    *("{} is the only solution", "{} (and nothing else)", "{}, as required", "{}, which can be attained"),
    *("exactly {}", "{}, and this is unique", "It follows that the answer must be {}", "{} \\quad \\text{{(checked)}}"),
    *("The only possibility is {}", "We conclude: {}", "{}, under the given conditions", "{} in all cases"),
)
_ASKED_FOR = re.compile(
    r"\b(?:[Ff]ind|[Dd]etermine|[Cc]alculate|[Cc]ompute|[Ww]hat is|then) (the [a-z][^.?,_:;\n]{3,45}?)"
    r"(?: is\b|\s*[.?,]| such that| that | for which| if | when )"
)


def yes_or_no(text: str, rng: random.Random) -> str:
    words = _unwrapped(text)
    if opening := re.match(r"(yes|no)[,.:] ", words, re.IGNORECASE):
        return opening[1].title()
    if re.search(r"\b(?:if|only|when|and|but|or)\b|[\\=<>≤≥\d]", words):
        return text
    if re.search(r"\b(?:impossible|not possible|cannot|does not|do not|no such)\b", words, re.IGNORECASE):
        return "No"
    return "Yes" if re.search(r"\b(?:possible|can be done|exists?)\b", words, re.IGNORECASE) else text


def key_phrase(text: str, rng: random.Random) -> str:
    """The part of a sentence that answers the question."""
    patterns = (
        r"(.+?) (?:wins|will win|has (?:a|the) winning strategy|can force a win)\b[^,]*",
        r"[A-Z](?:(?!\b(?:not|no|if|and|or|that|which)\b)[^,=<>])+? (?:is|are|equals|must be) (?!not|no |equal)(.+)",
        r"(?:[A-Za-z ]{6,}): ([^:]+)",
        r"(?:an? )?([a-zA-Z]+) (?:triangle|quadrant|numbers?|integers?|player|condition)",
        r"(?:[Aa]ll|[Aa]ny|[Ee]very) ([a-z ]+)",
    )
    words = _unwrapped(text)
    if re.search(r"\b(?:if|when|unless)\b", words) or COMPARISON.search(words):
        return text
    match = next(filter(None, (re.fullmatch(pattern, words) for pattern in patterns)), None)
    return match[1] if match else text


def other_words(text: str, rng: random.Random) -> str:
    for group in _SYNONYMS:
        if match := re.search(rf"(?<!\\)(?<!at )(?<!per )\b(?:{'|'.join(group)})\b", text, re.IGNORECASE):
            other = rng.choice([words for words in group if words != match[0].lower()])
            text = text[: match.start()] + other + text[match.end() :]
    return text


def symbols_in_words(text: str, rng: random.Random) -> str:
    for pattern, phrasings in _SYMBOLS_IN_WORDS.items():
        words = f" \\text{{ {rng.choice(phrasings)} }} "
        text = re.sub(rf"\s*(?:{pattern})\s*", words.replace("\\", "\\\\"), text)
    return text


def without_range(text: str, rng: random.Random) -> str:
    """A free letter's range goes without saying, if it is the usual one."""
    ending = (
        r"[,;]?\s*(?:\\quad\s*)?(?:(?:\\text\{\s*)?(?:where|for(?: some| any| all)?)\s*\}?\s*)?\(?"
        r"[kncCa]\s*(?:\\in\s*(?:\\mathbb\s*\{[ZR]\}|[ZR])|(?:\\text\{)?\s*is an?y? (?:integer|constant)\}?)\)?$"
    )
    return re.sub(ending, "", text) or text


def other_constant(text: str, rng: random.Random) -> str:
    if not re.match(r"(?:[fgP]\s*\([a-zA-Z]\)|y)\s*=|.*\+\s*C$", text):
        return text
    if "C_" in text:
        return re.sub(r"C_\{?([1-3])\}?", lambda match: "ABD"[int(match[1]) - 1] + " ", text)
    letter = rng.choice([letter for letter in "KAtd" if not re.search(rf"\b{letter}\b", text)] or "q")
    return re.sub(r"(?<![a-zA-Z\\])[cC](?=x?(?![a-zA-Z_]))", letter, text)


def parts_in_words(text: str, rng: random.Random) -> str:
    parts = listed_parts(text)
    named = [re.fullmatch(r"\s*([a-zA-Z])\s*=\s*([^=]+)", part) for part in parts]
    names, values = [match[1] for match in named if match], [match[2] for match in named if match]
    if len(parts) < 2:
        return text
    if len(set(names)) == len(parts):
        told = " and ".join(f"{name} equals {value}" for name, value in zip(names, values, strict=True))
        return rng.choice((told, f"{' and '.join(names)} are {' and '.join(values)}, respectively"))
    if not re.search(r"\bor\b", text) or any(re.search(r"\bor\b", part) for part in parts):
        return text
    return rng.choice(("Either {} or else {}", "There are these cases: {}, and also {}")).format(
        ", ".join(parts[:-1]), parts[-1]
    )


def interval_in_words(text: str, rng: random.Random) -> str:
    ends = interval_ends(re.sub(r"\\left|\\right", "", text))
    if not ends or (ends[0] + ends[3] == "()" and "infty" not in text):
        return text
    opening, least, most, closing = ends
    low = "" if "infty" in least else f"{'greater than' if opening == '(' else 'at least'} {least}"
    high = "" if "infty" in most else f"{'less than' if closing == ')' else 'at most'} {most}"
    start = rng.choice(("all real numbers", "any value", "numbers that are"))
    return f"{start} {' and '.join(filter(None, (low, high)))}".strip() if low or high else "all real numbers"


def other_unit(text: str, rng: random.Random) -> str:
    words = " ".join(re.sub(r"\\[, ]", " ", _unwrapped(text)).split())
    for pattern, unit, factor in _UNITS:
        if match := re.fullmatch(rf"(\d{{1,3}}(?:\.\d)?) ?(?:{pattern})", words):
            return f"{float(match[1]) * factor:g} \\text{{ {unit}}}"
    return text


def with_remark(text: str, rng: random.Random) -> str:
    return text if is_prose(text) else rng.choice(_REMARKS).format(text)


def sentence_start(question: str) -> str | None:
    """How a sentence that answers the question would begin, such as "The area of the square is"."""
    asked = _ASKED_FOR.findall(re.sub(r"\$|\\[()]", "", question[-200:]))
    return f"T{' '.join(asked[-1].split())[1:]} is" if asked else None


def _unwrapped(text: str) -> str:
    return " ".join(without_text_commands(text).split()).removesuffix(".")


PARAPHRASES = (
    *(yes_or_no, key_phrase, other_words, symbols_in_words, without_range, other_constant, parts_in_words),
    *(interval_in_words, other_unit, with_remark),
)

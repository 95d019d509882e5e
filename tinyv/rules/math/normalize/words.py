"""Answers in words, which must never be read as products of letters."""

import re

from tinyv.types import Outcome

_SHORT_WORD = re.compile(
    "an|as|at|be|by|if|in|is|it|no|of|on|or|so|to|all|and|any|are|but|can|day|end|few|for|has|its|may|men|new|non|"
    "nor|not|odd|off|old|one|out|per|red|row|set|six|sum|ten|the|too|two|use|was|way|who|win|yes"
)
_SYNONYMS = {
    "yes": ("true",),
    "no": ("false",),
    "∅": ("no solution", "no solutions", "no real solution", "no real solutions", "empty set", "⦃⦄", "{}"),
    "ℝ": ("all real numbers", "all reals", "any real number", "set of all real numbers", "real numbers"),
    "does not exist": ("dne",),
}
_CANONICAL = {synonym: name for name, synonyms in _SYNONYMS.items() for synonym in synonyms}
_CARDINALS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
_CANONICAL |= {word: str(value) for value, word in enumerate(_CARDINALS.split())}
_OPPOSITES = [{"yes", "no"}, {"odd", "even"}]

# Words that change or withdraw the value next to them, so that it can't be compared without them.
QUALIFYING = re.compile(
    r"\b(?:not?|never|neither|nor|or|maybe|perhaps|possibly|either|unless|except|if|but|least|most|more|less|fewer|"
    r"than|over|under|above|below|between|times|plus|minus|negative|squared|cubed|factorial|root|half|halves|"
    r"thirds?|quarters?|(?:four|fif|six|seven|eigh|nin|ten|hundred|thousand)ths|twice|double|"
    r"dozens?|tens|hundreds?|thousands?|\w+illions?|lakhs?|crores?|"
    r"wrong|incorrect|false|impossible|cannot|multiples?|mod|modulo|onwards?|upwards?|higher|lower|greater)\b|n't",
    re.IGNORECASE,
)
_LETTERS = re.compile(r"(?<![\\a-zA-Z])[^\W\d_]{2,}")
_PHRASE = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]?[aeiou][a-z]* [a-z]{1,2}[aeiou][a-z]\b")  # As "we get".


def is_word(letters: str) -> bool:
    """Tell "area" and "odd" from products such as "abcd" and "xy"."""
    lower = letters.lower()
    if not letters.isascii() or _SHORT_WORD.fullmatch(lower):
        return True
    return len(lower) > 3 and bool(re.search("[aeiou]", lower)) and list(lower) != sorted(set(lower))


def has_words(text: str) -> bool:
    return bool(_PHRASE.search(text)) or any(is_word(letters) for letters in _LETTERS.findall(text))


def spell_out(text: str) -> str:
    """The symbol, number or usual word that a whole phrase stands for, else the phrase itself."""
    return _CANONICAL.get(_fold(text), text)


def compare_words(reference: str, answer: str) -> Outcome:
    phrases = {_fold(reference), _fold(answer)}
    return "equal" if len(phrases) == 1 else "different" if phrases in _OPPOSITES else "undecided"


def open_with_opposites(reference: str, answer: str) -> bool:
    """One is a bare yes or no, and the other gives the opposite with its reasons: "No, it is not"."""
    openings = [re.split(r"[,.;:!(—–]| - | because\b| since\b", text, maxsplit=1)[0] for text in (reference, answer)]
    is_bare = {_fold(reference), _fold(answer)} & set(map(_fold, openings))
    return bool(is_bare) and {_fold(spell_out(opening)) for opening in openings} == {"yes", "no"}


def _fold(text: str) -> str:
    """Without articles, quotes and the case of words. The case of variables is kept."""
    text = _LETTERS.sub(lambda m: m[0].lower() if is_word(m[0]) or m[0] == "DNE" else m[0], text.strip("'\"“” ."))
    text = re.sub(r"\bthe |^(?:a|an) (?=[a-z]{3})", "", text)
    return re.sub(r"(?<=[a-z]{2})-(?=[a-z]{2})", " ", text)

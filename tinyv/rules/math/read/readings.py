"""The ways in which a text can be read: with or without thousands, and with its free letters renamed."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

from tinyv.data.escapes import repair_controls
from tinyv.rules.math.read import vocabulary as known
from tinyv.rules.math.read.answers import read_value
from tinyv.rules.math.read.task import Task
from tinyv.rules.math.read.tokens import Token, Tokens, respelled, spell, texts, tokenize, without_dollars
from tinyv.rules.math.read.units import unit_name
from tinyv.rules.math.read.values import Expression, Value, leaves

# Over one character for each token: v a letter, S a set, T a set in words, W "for" and the like, w another word.
_DECLARATION = re.compile(
    r"(?<=.)(?:[,;]?(?P<open>\()|[,;]|(?=W))(?:W?w*v(?:,v)*∈[Sv]|Ww*(?:Tw*)?v(?:,v)*(?:w*Tw*|w+)?|vw+Tw*)"
    r"(?(open)\))(?=[,;⦄.o]|$)|^W?w+(?:Tw*)?(?=v[<>≤≥≠∈])"
)
_OUTLINE = dict.fromkeys(("for", "where", "with", "∀"), "W") | dict.fromkeys(known.SET_WORDS, "T")
_OUTLINE |= dict.fromkeys(known.DECLARING, "w")
_COUNTERS, _CONSTANTS, _COEFFICIENTS, _MAX_RENAMED = set("kmnt"), set("cC"), set("abd"), 3

# Notation that may mean something else than it is read as. Each pattern has the usual way to write that meaning.
_SECOND_MEANINGS: list[tuple[re.Pattern[str], str]] = [
    (re.compile(r"(\d+)(?:\.(\d{3}))?,(\d+)(?![\d,])"), r"\1\2.\3"),  # 2,5 and 1.234,5
    (re.compile(r"(?<=\d), ?(?=\d)"), ""),  # 1,00,000, and 1, 3 for the two statements that are picked
    (re.compile(r"\s\((.+)\)$"), r" = \1"),  # 12 (3 × 4)
    (re.compile(r"(?<=\d) ?\+ ?(?=\\[dt]?frac|\d+/)"), " "),  # 2 + 1/2 as a mixed number
    (re.compile(r"\+ ?0 ?i$|\(?(?:\\[pb]?mod|\bmod\b).*|!$"), ""),  # 3 + 0i, the remainder 1 mod 11, an exclamation
    (re.compile(r"\\[dt]?binom ?\{([^{}]+)\}\{([^{}]+)\}"), r"(\1, \2)"),  # A vector
    (re.compile(r"(?<![a-z\\])j\b"), "i"),
]


class Reading(NamedTuple):
    """`declared` has each letter of a clause such as "for all integers k", with its set."""

    tokens: tuple[Token, ...]
    declared: dict[str, str]

    def value(self, task: Task) -> Value:
        letters = "".join(token.text if token.kind == "letter" else " " for token in self.tokens)
        may_have_unit = any(map(unit_name, letters.split()))  # Only then need the question be read.
        return read_value(self.tokens, task.variables if may_have_unit else frozenset())

    def variables(self, task: Task) -> set[str]:
        formulas = [leaf.formula for leaf in leaves(self.value(task)) if isinstance(leaf, Expression)]
        return self.arguments.union(*(formula.variables for formula in formulas))

    @property
    def arguments(self) -> set[str]:
        """The letters that a definition binds, as f(n) = 2n binds n."""
        heads = re.findall(r"[a-zA-Z] ?\(([a-z, ]+)\) ?=", spell(self.tokens))
        return set("".join(heads)) - {",", " "}


@lru_cache(maxsize=4096)
def read(text: str, lists_first: bool = False) -> list[Reading]:
    """100,200 is one number or two. With `lists_first` it is two, and 1,000 and $1,250 are always one."""
    if re.fullmatch(r"""\s*\[\s*(?:(['"])[^'"]*\1\s*,?\s*)+\]\s*""", text):  # A list as Python prints it.
        text = re.sub("['\"]", "", text.strip()[1:-1])
    text = repair_controls(text, is_formula=True)
    if not re.search(r"\d,\d{3}", text) or re.search(r"\d,0\d\d|[€£¥]|\\\$", text):
        return [_reading(tokenize(text))]
    is_list = ", " not in text and (lists_first or re.search(r"(?:[(\[]|\\\{)[^)\]}]*\d,\d", text))
    return [_reading(tokenize(text, grouped)) for grouped in ([False] if is_list else [True, False])]


def second_meanings(text: str) -> list[str]:
    """An answer that is right in one of them is the judge's. If the rule paid it, one text would be two guesses."""
    rewritten = (pattern.sub(meaning, text) for pattern, meaning in _SECOND_MEANINGS)
    return [each for each in rewritten if each != text]


def renamings(expected: Reading, given: Reading, task: Task) -> Iterator[Reading]:
    """The answer with its own free letters turned into the reference's.

    That a letter is not the question's does not make it free, or kt^2 would be mc^2. It is free if it is bound or
    declared, is the only one, as in 2n + 1, is the constant in x + C, or stands in a family that was asked for.
    """
    wanted, found = expected.variables(task), given.variables(task)
    theirs, ours = sorted(wanted - found), sorted(found - wanted)
    if not (ours and 0 < len(theirs) < 8):
        return
    usual = _COUNTERS | _CONSTANTS | (_COEFFICIENTS if expected.arguments else set())
    free = {*expected.declared, *re.findall(r"[+=] ?([cC])$", spell(expected.tokens))}
    free |= usual if task.asks("all") or task.asks("general") else set()
    if len(wanted) == 1:
        free |= wanted if given.declared else _COUNTERS

    def are_free(old: str, new: str) -> bool:
        if new in expected.arguments:
            return old in given.arguments or (old in "xnt" and "=" not in texts(given.tokens))
        is_parameter = new in free and (old in usual or old in given.declared or new in expected.declared)
        is_taken = old in given.arguments or {old, new} & (task.variables - set(expected.declared))
        return is_parameter and not is_taken

    ours = [letter for letter in ours if any(are_free(letter, other) for other in theirs)]
    for order in permutations(theirs, len(ours)) if 0 < len(ours) <= _MAX_RENAMED else ():
        if all(map(are_free, ours, order)):
            names = dict(zip(ours, order, strict=True))
            declared = {names.get(letter, letter): domain for letter, domain in given.declared.items()}
            yield Reading(respelled(given.tokens, names), declared)


def _reading(tokens: Tokens) -> Reading:
    kept = without_dollars(tokens)
    declared: dict[str, str] = {}
    for clause in reversed(list(_DECLARATION.finditer("".join(map(_outline, kept, [*kept[1:], None]))))):
        words = kept[clause.start() : clause.end() + (not clause.start())]
        names = texts(words)
        domain = next((known.SET_WORDS.get(token.text, token.text) for token in words if _outline(token) in "ST"), "")
        domain = known.NUMBER_SETS.get(names[-1 - (names[-1] == ")")], "") if "∈" in names and not domain else domain
        if domain or "∈" not in names[:-1]:
            letters = [token.text for token in words if token.kind == "letter" and token.text not in known.NUMBER_SETS]
            declared |= dict.fromkeys(letters, domain + "+" * ("positive" in names))
            del kept[clause.start() : clause.end()]
    return Reading(tuple(kept), declared)


def _outline(token: Token, following: Token | None = None) -> str:
    is_article = token.text == "a" and following and following.kind == "word" and following.text != "is"
    if token.kind == "word" or token.text == "∀" or is_article:
        return "w" if is_article else _OUTLINE.get(token.text.lower(), {"and": ",", "or": "o"}.get(token.text, "x"))
    return {"letter": "v", "set": "S"}.get(token.kind) or (token.text if len(token.text) == 1 else "x")

"""What may stand before a value or around it without being part of it: a name, a label, or words that say nothing."""

import re

from tinyv.rules.math.read import vocabulary as known
from tinyv.rules.math.read.formulas import parse_formula
from tinyv.rules.math.read.tokens import Tokens, enclosure, outside_brackets, spell, split, texts

# Over the tokens outside brackets, where a bracket stands for all that it encloses.
_NAME = re.compile(
    r"(?:\\(?:vec|bar|hat|tilde|dot)\{|[∠△Δ]?(?:[^\W\d_π]|[A-Z]{2,4})|\|[A-Z]{2}\||[A-Z][∪∩][A-Z]|max|min|\{(?=_))"
    r"(?:_(?:\{|\w+))?'*\(?(?:_\{)?"
)
_SPECIAL_NAME = re.compile(r"\\frac\{d\w\}\{d\w\}|\w\^\{-1\}\(\w\)|\w\^\{?·\}?")


def is_name(tokens: Tokens) -> bool:
    """Whether tokens name a quantity in symbols: x, a_n, f(x), P(X = 2), ∠ABC, |AB|, A ∩ B, dy/dx or (x, y)."""
    if enclosure(tokens) == "()":
        names = split(tokens[1:-1], ",")[0]
        return len(names) > 1 and all(map(is_name, names))
    outline = "".join(tokens[place].text for place in outside_brackets(tokens))
    if outline[1:] == "(" and outline[0] not in "fg" and {"+", "-"} & set(texts(tokens)) and parse_formula(tokens):
        return False  # x(x - 1) is a product.
    return bool(_NAME.fullmatch(outline) or _SPECIAL_NAME.fullmatch("".join(texts(tokens))))


def is_label(tokens: Tokens) -> bool:
    """Words that name a value. They are none if they open with a value of their own, or change the one after them."""
    words = [token.text.lower() for token in tokens if token.kind == "word"]
    if not (words or re.fullmatch("[A-Z][a-z]{1,2}", spell(tokens))) or set(words) & known.QUALIFIERS:
        return False
    return tokens[0].kind != "number" and tokens[0].text.lower() not in ("-", "(", r"\frac", "yes", "true", "false")


def trimmed(tokens: Tokens) -> Tokens:
    while tokens:
        opening = " ".join(texts(tokens[:2])).lower()
        if tokens[0].text.lower() in known.OPENINGS and len(tokens) > 1:
            tokens = tokens[1:]
        elif opening in ("equal to", "the line", "the point", "the interval") and not is_label(tokens[2:3] or tokens):
            tokens = tokens[2:]
        elif tokens[-1].text in known.ENDINGS:
            tokens = tokens[:-1]
        else:
            break
    return tokens

"""Cut LaTeX, Unicode or plain text into tokens, which have one spelling whichever way they were written."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

from tinyv.rules.math.read import vocabulary as known

GLUED, SPACED, APART = range(3)


class Token(NamedTuple):
    """`gap` is the space before it. An upright letter was typeset as text: 5\\text{m} is five metres."""

    kind: Literal["number", "letter", "word", "function", "set", "environment", "sign"]
    text: str
    gap: int = GLUED
    upright: bool = False


Tokens = Sequence[Token]

# Any opening bracket pairs with any closing one, as in [0, 1).
OPENING, CLOSING = set("([{⦃⟨⌊⌈"), {*")]}⦄⟩⌋⌉", r"\end"}
CJK = "\u3040-\u30ff\u4e00-\u9fff"

_SUPERSCRIPTS, _SUBSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ", "₀₁₂₃₄₅₆₇₈₉ₙ"
_MULTIPLIER = "|".join(sorted(known.CHINESE_MULTIPLIERS, key=len, reverse=True))
_UNSPACED_JOINT = "|".join(sorted((word for word in known.JOINTS if word > "\u3040"), key=len, reverse=True))
_MARKUP = [
    (r"^\s*(?=rac\s*\{)", r"\\f"),  # The control character of a damaged \frac was stripped as white space.
    (r"^\s*(?=ext\s*\{)", r"\\t"),
    (r"\^\s*\{\s*(T|\\top)\s*\}\s*$", r"^\1"),
    (r"(?<=\d) x (?=\d)", "×"),
    (r"\\equiv(?!.*mod)|≡(?!.*mod)", "="),
    (r"^\s*\*\*(.*)\*\*\s*$", r"\1"),
    (r"<sup>([^<]*)</sup>", r"^{\1}"),
    (r"<sub>([^<]*)</sub>", r"_{\1}"),
    (r"</?answer>|\\(?:text)?color\{\w+\}|[\u200b-\u200d\u2060\ufeff]", ""),
    (r"\{([^{}]+)\\choose([^{}]+)\}", r"\\binom{\1}{\2}"),
    (r"\{([^{}]+)\\over(?![a-z])([^{}]+)\}", r"\\frac{\1}{\2}"),
    (r"(?<=\d)\^(?:\s*$|o\b)|\^\s*(?:\\text)?\{\s*o\s*\}", "°"),  # What remains of a degree sign in some references.
]
_UNICODE: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (f"[{_SUPERSCRIPTS}]+", r"^{\g<0>}"),
    (f"[{_SUBSCRIPTS}]+", r"_{\g<0>}"),
    ("[¼-¾⅐-⅞]", r" \g<0>"),
    ("(?<=[①-⑳])[ ,、]*(?=[①-⑳])", ", "),
    ("[^ℝℤℕℚℂº]+", lambda run: unicodedata.normalize("NFKC", run[0])),
    (f"(?<![{CJK}])(?:{_UNSPACED_JOINT})|(?:{_UNSPACED_JOINT})(?![{CJK}])", r" \g<0> "),
    (
        rf"(\d+(?:\.\d+)?) ?(?:\\text\{{({_MULTIPLIER})\}}|({_MULTIPLIER})(?![\d克瓦分米]))",
        lambda number: f"{Decimal(number[1]).scaleb(known.CHINESE_MULTIPLIERS[number[2] or number[3]]):f}",
    ),
]
_TOKEN = r"""(?P<space>\s+|\\\s)
    | (?P<number>(?:(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:(?:\{,\}|,\\!\s*|\\?\ |\\,COMMA)\d{3})+(?!,?\d)|\d+|(?=\.\d))
        (?:(?:\.|\{,\})(?:\d*(?:\\(?:overline|bar)\s*\{\d+\}|\(\d+\))|\d+))?
        (?:(?:E|(?<!\b[2-9])e|e(?![-+][12]\b))[-+]?\d+(?![a-zA-Z^]))?)
    | (?P<set>(?:\\math(?:bb|bf)\s*(?:\{\s*[RZNQC]\s*\}|[RZNQC])|[ℝℤℕℚℂ])(?:[_^](?:\{[^{}]*\}|[*+]))?)
    | \\begin\{(?P<environment>\w+)\*?\}(?:\{[lcr|\ ]+\})? | (?P<end>\\end)\{\w+\*?\}
    | (?P<font>\\(?:(?P<upright>text(?:rm|normal|up|bf|it)?|mathrm|mbox)
        | math(?:bf|it|sf)|boldsymbol|bm|operatorname|fbox)\s*\{)
    | (?P<command>\\(?:left\.|right\.|not=|[a-zA-Z]+))
    | (?P<letters>[a-zA-ZÀ-ÖÙ-öø-ɏ]+) | (?P<foreign>[^\W\d_a-zA-Zα-ωΑ-Ωℝℤℕℚℂº]+)
    | (?P<sign>\\\\(?:\[\w+\])?|\\.|<=|>=|(?<=\s)!=|\*\*|\+/-|\.\.\.|.)"""
# A comma before three digits separates thousands in one reading, and items in the other.
_SCANNERS = {
    grouped: re.compile(_TOKEN.replace("COMMA", "|," * grouped), re.VERBOSE | re.DOTALL) for grouped in (True, False)
}
_GROUPING = re.compile(r"(?:\{,\}|,|\\,|[\\!\s])+(?=\d{3}(?!\d))")


def tokenize(text: str, grouped: bool = True) -> list[Token]:
    """With `grouped`, 1,024 is one number."""
    tokens: list[Token] = []
    braces: list[tuple[bool, bool]] = []  # Whether each open brace is kept, and whether its content is upright.
    gap = GLUED
    for match in _SCANNERS[grouped].finditer(_plain(text)):
        if match["space"]:
            gap = max(gap, APART if "\n" in match[0] else SPACED)
            continue
        upright = bool(braces) and braces[-1][1]
        if match["font"] or match[0] == "{":
            is_kept = not match["font"] or (bool(tokens) and tokens[-1].text in ("^", "_"))
            braces.append((is_kept, upright or bool(match["upright"])))
            found = [Token("sign", "{")] * is_kept
        elif match[0] == "}":
            found = [Token("sign", "}")] * (bool(braces) and braces.pop()[0])
        else:
            found = _tokens(match, upright)
        for token in found:
            if token.text in ("", " ", "\n"):
                gap = max(gap, ("", " ", "\n").index(token.text))
            else:
                tokens.append(token._replace(gap=gap) if gap else token)
                gap = GLUED
        if len(tokens) > 1 and {tokens[-1].text, tokens[-2].text} & {"°", "'"}:
            _lower_mark(tokens)
    return tokens


def spell(tokens: Tokens) -> str:
    """As text, with a space between words and wherever there was one."""
    pairs = zip([None, *tokens], tokens, strict=False)
    return "".join(
        " " * bool(last and (token.gap or "word" == last.kind == token.kind)) + token.text for last, token in pairs
    )


def outside_brackets(tokens: Tokens) -> Iterator[int]:
    """The places of the tokens that lie in no bracket. An outermost opening bracket is one of them."""
    depth = 0
    for place, token in enumerate(tokens):
        if depth == 0:
            yield place
        depth = max(depth + (token.text in OPENING or token.kind == "environment") - (token.text in CLOSING), 0)


def split(tokens: Tokens, separators: Sequence[str]) -> tuple[list[Tokens], list[str]]:
    """The parts between the separators that lie in no bracket, and those separators."""
    places = [place for place in outside_brackets(tokens) if tokens[place].text in separators]
    bounds = zip([-1, *places], [*places, len(tokens)], strict=True)
    return [tokens[start + 1 : end] for start, end in bounds], [tokens[place].text for place in places]


def enclosure(tokens: Tokens) -> str:
    """The pair of brackets around all the tokens, or the empty string."""
    if len(tokens) > 1 and tokens[0].text in OPENING and tokens[-1].text in CLOSING:
        return tokens[0].text + tokens[-1].text if list(outside_brackets(tokens)) == [0] else ""
    return ""


def texts(tokens: Tokens) -> tuple[str, ...]:
    return tuple(token.text for token in tokens)


def without_dollars(tokens: Tokens) -> list[Token]:
    """And without the line breaks that end no row of an environment. They leave their gaps."""
    marks = ("$",) if any(token.kind == "environment" for token in tokens) else ("$", "\\\\")
    gaps = [GLUED, *(APART if token.text in marks[1:] else token.gap * (token.text == "$") for token in tokens)]
    pairs = zip(gaps, tokens, strict=False)
    return [token._replace(gap=gap) if gap > token.gap else token for gap, token in pairs if token.text not in marks]


def respelled(tokens: Tokens, changes: dict[str, str]) -> tuple[Token, ...]:
    return tuple(token._replace(text=changes.get(token.text, token.text)) for token in tokens)


def _plain(text: str) -> str:
    if "\\\\begin" in text:
        text = text.replace("\\\\", "\\")
    elif "\\\\" in text and "\\begin" not in text:  # In an environment, two backslashes end a row.
        text = re.sub(r"\\{2,}(?=[a-zA-Z]{2}|[{}()\[\],;%$])", r"\\", text)
    for pattern, replacement in _MARKUP if not text.isalnum() else []:
        text = re.sub(pattern, replacement, text, flags=re.DOTALL)
    text = html.unescape(text) if ";" in text and "\\begin" not in text else text
    for pattern, rewrite in _UNICODE if not text.isascii() else []:
        text = re.sub(pattern, rewrite, text)
    return text


def _tokens(match: re.Match[str], upright: bool) -> list[Token]:
    text = match[0]
    if match["number"]:
        whole = text if text.startswith("0") else _GROUPING.sub("", text)
        return [Token("number", whole.replace("{,}", "."))]
    if match["set"]:
        name = re.sub(r"\\mathb[bf]|[{}\s]", "", text)
        name = known.NUMBER_SETS.get(name[0], name[0]) + name[1:]
        return [Token("set", re.sub(r"[_^](?:\+|>0|(?<=ℕ.)(?:\*|\\ast))$", "+", name))]
    if match["environment"] or match["end"]:
        return [Token("sign", r"\end") if match["end"] else Token("environment", match["environment"])]
    name = text.removeprefix("\\") if match["command"] else text
    if text in known.JOINTS or (upright and text in ("o", "ó") and match.string[match.end() :].startswith(" ")):
        return [Token("word", known.JOINTS.get(text, "or"))]
    if text in known.SIGNS:
        return [Token("sign", known.SIGNS[text])]
    if name in known.FUNCTIONS:
        return [Token("function", known.FUNCTIONS[name])]
    if name in known.LETTERS or name in known.LETTERS.values():
        return [Token("letter", known.LETTERS.get(name, name))]
    if match["foreign"] or (match["letters"] and _is_word(match, upright)):
        return [Token("word", text, upright=upright)]
    if match["letters"]:
        return [Token("letter", letter, upright=upright) for letter in text]
    return [Token("sign", "\\\\" if text.startswith("\\\\") else text)]


def _is_word(run: re.Match[str], upright: bool) -> bool:
    """Tell "area" and "odd" from products such as "abcd", "xy" and "nRT"."""
    letters, lower = run[0], run[0].lower()
    before, after = run.string[run.start() - 1 : run.start()], run.string[run.end() : run.end() + 1]
    if len(letters) == 1 or (
        len(letters) < 5 and letters[1:] != lower[1:] and lower not in ("yes", "no", "true", "dne")
    ):
        return False
    is_in_formula = not upright and (before in set("0123456789+=/}") or after in set("+=^_("))
    if upright or not letters.isascii() or (lower in known.SHORT_WORDS and not is_in_formula):
        return True
    is_product = lower.startswith("abc") or (
        len(lower) < 4 and (is_in_formula or len(lower) == 2 or list(lower) == sorted(lower))
    )
    return bool(set(lower) & set("aeiou")) and not is_product


def _lower_mark(tokens: list[Token]) -> None:
    """A degree sign or a prime is the same whether or not it is written as a power."""
    for mark in "°'":
        for written in (("^", mark), ("^", "{", mark, "}")):
            if texts(tokens[-len(written) :]) == written:
                tokens[-len(written) :] = [Token("sign", mark)]

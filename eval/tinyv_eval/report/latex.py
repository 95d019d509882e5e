"""The LaTeX that is drawn as it reads.

TeX's rules differ from a reader's and from the grader's: it drops the braces of {1,2}, the ~ of ~5 and the spaces of
3 1/2, and raises only the 1 of 2^1.5. A browser ignores more, such as the stroke of \\cancel{5}.
"""

import re
import unicodedata

from latex2mathml.commands import FUNCTIONS
from latex2mathml.symbols_parser import convert_symbol

# Beside these, only the names of symbols and functions are drawn.
_ARGUMENTS = {
    **dict.fromkeys(("^", "_"), 1),
    **{f"\\{name}": 2 for name in ("frac", "dfrac", "tfrac", "cfrac", "binom", "dbinom", "tbinom")},
    **{f"\\{name}": 1 for name in ("sqrt", "boxed", "pmod", "mathrm", "mathbf", "mathit", "boldsymbol")},
    **{f"\\{name}": 1 for name in ("overline", "bar", "hat", "vec", "dot", "tilde", "overrightarrow")},
    **{f"\\{name}": 0 for name in ("left", "right", "displaystyle", "textstyle", "limits", "quad", "qquad", *",;:! ")},
    **{f"\\{size}{side}": 0 for size in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "r")},
    **{f"\\{name}": 0 for name in ("mod", "bmod", "gcd", "det", "lim", "min", "max", "sup", "inf")},
}
_TEXT = r"\\(?:text(?:bf|it|rm)?|mbox|operatorname)\s*\{[^{}]*\}"
_TABLES = r"align\*?|aligned|cases|[pbv]?matrix"
_TOKEN = re.compile(
    rf"(?P<whole>{_TEXT}|\\math(?:bb|cal)\{{[A-Z]\}}|\\[dt]?frac\s*\d\d(?!\.?\d)|~(?=\\text|\\mathrm))"
    rf"|(?P<begin>\\begin\{{(?:{_TABLES})\}}|\\begin\{{array\}}\{{[lcr]+\}})|(?P<end>\\end\{{(?:{_TABLES}|array)\}})"
    r"|(?P<comma>(?<=\d)(?:,|\{,\}|,\\!\s*)(?=\d))|(?P<point>(?<=\d)\.(?=\\))"
    r"|(?P<root>\\sqrt\[\w+\])"
    r"|\\[A-Za-z]+|\\.|\d+(?:\.\d+)?|[A-Za-z]+|\s+|.",
    re.DOTALL,
)
_UNBRACED_ARGUMENT = re.compile(r"[^\W_]|[*']|\\[A-Za-z]+")
# Digits that would run together, a digit as a bracket, half of a raised 1,5, a character reference, and \\[6pt].
_MISREAD = re.compile(r"(?<![\^_])\d\.?\s+\.?\d|\\(?:left|right)\s*\d|\^\d,\d|&#|\\\\\[")
_NOT_WORDS = re.compile(rf"{_TEXT}|\\(?:begin|end)\{{[a-z*]+\}}|(?:[_^]|\\math[a-z]+)\{{[A-Za-z]+\}}|\\[A-Za-z]+|\\.")
_WORD = re.compile(
    r"[A-Za-z][a-z]{3}|[^\W\d_A-Za-zΑ-ω]{2}|[^\W\d_A-Za-zΑ-ω]\s+\w|\w\s+[^\W\d_A-Za-zΑ-ω]"
    r"|\w\s+[A-Za-z][a-z]|[A-Za-z][a-z]\s+\w"
    r"|\b(?:and|or|is|to|of|in|are|not|but|[Ii]f|[Ss]o|[Ff]or|[Ll]et|[Tt]he|[Nn]o|[Yy]es)\b"
)


def has_words(latex: str) -> bool:
    """Outside \\text{}, where they would run together."""
    return bool(_WORD.search(_NOT_WORDS.sub("§", latex)))


def drawable(latex: str) -> str | None:
    """The formula as the converter needs it, or None if there is any doubt of how it would be drawn."""
    latex = re.sub(r"\A\\begin\{equation\*?\}(.*)\\end\{equation\*?\}\Z", r"\1", latex, flags=re.DOTALL)
    if _MISREAD.search(latex) or has_words(latex):
        return None
    # For each open brace, how many arguments the last command in it still waits for.
    owed, tables, parts = [0], 0, []
    for match in _TOKEN.finditer(latex):
        token, kind = match[0], match.lastgroup
        parts.append(_for_converter(token, kind))
        if token.isspace():
            continue
        if token == "}":
            if owed.pop() or not owed:
                return None
        elif owed[-1]:
            owed[-1] -= 1
            if token == "{":
                owed.append(0)
            elif kind != "whole" and not (_UNBRACED_ARGUMENT.fullmatch(token) and _is_symbol(token)):
                return None
        elif kind:
            owed[-1] = int(kind == "root")
            tables += (kind == "begin") - (kind == "end")
        elif token in _ARGUMENTS:
            owed[-1] = _ARGUMENTS[token]
        elif not (tables > 0 if token in ("&", r"\\") else _is_symbol(token)):
            return None
    return "".join(parts) if owed == [0] and not tables else None


def _is_symbol(token: str) -> bool:
    if token.startswith("\\"):
        code = None if token in _ARGUMENTS else convert_symbol(token)
        # Accents are listed as symbols, but take an argument.
        return token in FUNCTIONS or (code is not None and unicodedata.category(chr(int(code, 16)))[0] in "LPS")
    return token not in ("{", "~")


def _for_converter(token: str, kind: str | None) -> str:
    if kind in ("begin", "end"):
        # It would number the rows of `align`, and knows `aligned` only by another name.
        return re.sub(r"\{align(?:ed)?\}", "{align*}", token)
    if kind == "whole":
        return re.sub(r"\\([%$&#_ ])", r"\1", token).replace("%", "&#x25;")
    # The space after a comma would make a list of 1,234, and a bare % would hide the rest of its line.
    return {"comma": r"\text{,}", "point": r"\text{.}"}.get(kind or "", r"\%" if token == "%" else token)

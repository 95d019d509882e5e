"""Bring LaTeX, Unicode and plain-text maths to one spelling, without changing what it means.

Relations and set operations become single characters, which are easy to split at. Formulas stay LaTeX.
"""

import html
import re
import unicodedata
from functools import lru_cache

from tinyv.rules.math.normalize.brackets import group_end
from tinyv.rules.math.normalize.escapes import repair_escapes
from tinyv.rules.math.normalize.languages import translated, with_one_letter_joints
from tinyv.rules.math.normalize.plain_text import FUNCTIONS, GREEK, plain_text_to_latex
from tinyv.rules.math.normalize.units import UNIT_LETTERS, UNIT_MARK

_SPELLINGS = {
    "≤": r"\le \leq \leqslant \leqq <= ⩽ ≦",
    "≥": r"\ge \geq \geqslant \geqq >= ⩾ ≧",
    "≠": r"\ne \neq \not=",
    "<": r"\lt",
    ">": r"\gt",
    "≈": r"\approx \simeq \thickapprox ≃",
    "∈": r"\in",
    "∉": r"\notin \not\in",
    "∪": r"\cup \bigcup \cupdot \sqcup \uplus ⋃",
    "∩": r"\cap \bigcap",
    "∖": r"\setminus \backslash \smallsetminus",
    "∅": r"\emptyset \varnothing \empty Ø",
    "∞": r"\infty",
    "≡": r"\equiv",
    "⊆": r"\subseteq",
    "⊂": r"\subset",
    "⊥": r"\perp \bot",
    "∥": r"\parallel",
    "_": r"\_",
    "∀": r"\forall",
    "∃": r"\exists",
    "±": r"\pm +/-",
    "∓": r"\mp",
    "%": r"\%",
    "°": r"\degree \textdegree º",
    "⦃": r"\{ \lbrace",
    "⦄": r"\} \rbrace",
    "⟨": r"\langle 〈",
    "⟩": r"\rangle 〉",
    "[": r"\lbrack 【",
    "]": r"\rbrack 】",
    "|": r"\mid \vert \lvert \rvert ∣",
    ":": r"\colon ∶",
    "-": "− – — ‐ ‑",
    "/": r"⁄ ∕",
    ",": "、",
    "'": r"′ ’ ^{\prime} ^\prime",
    r"\div ": "÷",
    r"\cdot ": r"\times \cdot \ast \* × · ⋅ ∙ • ∗",
    r"\frac": r"\dfrac \tfrac \cfrac",
    r"\binom": r"\dbinom \tbinom",
    r"\sqrt": "√",
    r"\sqrt[3]": "∛",
    r"\sqrt[4]": "∜",
    r"\lfloor ": "⌊",
    r"\rfloor ": "⌋",
    r"\lceil ": "⌈",
    r"\rceil ": "⌉",
    r"\angle ": "∠",
    r"\triangle ": "△",
    r"\phi ": r"\varphi",
    r"\epsilon ": r"\varepsilon",
    r"\vec": r"\overrightarrow",
    r"\dots ": r"\ldots \cdots ... ⋯",
    f" {UNIT_MARK}dollar ": r"\$",
    " or ": r"\lor \vee ∨",
    " and ": r"\land \wedge ∧",
    " ": r"\quad \qquad \, \; \: ~ \enspace \thinspace",
    "": r"\! \displaystyle \textstyle \limits \rm \bf \it \boxed \( \) \[ \] $ 。 \left. \right. \left \right \middle "
    + " ".join(rf"\{size}{side}" for size in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "r")),
}
_CANONICAL = {spelling: canonical for canonical, group in _SPELLINGS.items() for spelling in group.split()}
_CANONICAL |= {"\\\\": "\\\\", "\\ ": " "} | {letter: rf"\{name} " for letter, name in GREEK.items()}
_SPELLING = re.compile(
    "|".join(
        re.escape(spelling) + ("(?![a-zA-Z])" if re.fullmatch(r"\\.*[a-zA-Z]", spelling) else "")
        for spelling in sorted(_CANONICAL, key=len, reverse=True)
    )
)

_NUMBER_SETS = {"R": "ℝ", "Z": "ℤ", "N": "ℕ", "Q": "ℚ", "C": "ℂ"}
_KEPT_CHARACTERS = re.compile("([^ℝℤℕℚℂº]+)")
_WRAPPER = re.compile(r"\\(?:(?P<upright>text(?:rm|normal|up)?|mathrm|mbox)|text(?:bf|it)|math(?:bf|it|sf)|"
                      r"boldsymbol|bm|operatorname|underline|fbox)\s*(?=\{)")  # fmt: skip
# A caret with nothing after it is what remains of a degree sign in some references.
_DEGREES = re.compile(r"\^ ?(?:\{ ?(?:\\(?:text)?circ|[°∘]) ?\}|\\(?:text)?circ|[°∘])|(?<=\d)\^(?:$|\{o\})")
_MODULUS = re.compile(r" ?\( ?\\?b?mod (\w+) ?\)| ?\\[bp]?mod(?![a-z]) ?(?:\{(?=\w+\}))?(\w+)(?:\}(?=$|[ ,]))?")
_SPACE_BETWEEN_PARTS = re.compile(
    r"(?<=[\d)}]) *(?:\\q?quad|\\\\) *(?=[a-zA-Z](?:_\S{1,3})? ?=|(?:\\text\{)?\([a-h]\))"
)
_QUOTED = r"'[^']*'|\"[^\"]*\""
_QUOTED_LIST = re.compile(rf"\s*\[\s*(?:{_QUOTED})(?:\s*,\s*(?:{_QUOTED}))*\s*\]\s*")
_NOT_A_UNIT = re.compile(rf"(?:and|or|for|where|with|if|to|is|are|pi|sqrt|{FUNCTIONS})\b|[^a-zA-Z]|$")


@lru_cache(maxsize=4096)
def tidy(text: str) -> str:
    text = with_one_letter_joints(_from_markup(repair_escapes(text)))
    if not text.isascii():
        text = _from_unicode(text)
    text = re.sub(r"(?<=\d)(?<!\b0)(?:\{,\}|,\\!\s*|\\,|\\ )(?=\d{3}(?!\d))", "", text).replace("{,}", ",")
    text = re.sub(r"\\math(?:bb|bf)\s*(?:\{\s*([RZNQC])\s*\}|([RZNQC]))", lambda m: _NUMBER_SETS[m[1] or m[2]], text)
    text = re.sub(r"(?:\\times|×)(?=[\s(]*\\(?:vec|overrightarrow|mathbf|boldsymbol))", "⨯", text)
    text = re.sub(
        r"\\frac\{\\(?:text|mathrm)\{([ a-z]+)\}\}\{\\(?:text|mathrm)\{([ a-z]+)\}\}$", r"\\text{\1/\2}", text
    )
    text = re.sub(r"\\(?:text)?color\{\w+\}", "", text)
    if "\\begin" not in text:
        text = _SPACE_BETWEEN_PARTS.sub(", ", text)
    text = _SPELLING.sub(lambda spelling: _CANONICAL[spelling[0]], text)
    text = translated(" ".join(_unwrap_text(_drop_stray_braces(text)).split()))
    text = re.sub(r"\b([2-9]e)([-+][12])\b", r"\1 \2", text)  # Here e is more likely Euler's number.
    text = _DEGREES.sub("°", text)
    text = _MODULUS.sub(lambda match: f" mod {match[1] or match[2]}", text)
    text = re.sub(r"(?<![a-zA-Z}^_])\{([a-zA-Z])\}(?=[_^])", r"\1", plain_text_to_latex(text))
    return " ".join(text.split()).rstrip(" .,;")


def squash(text: str) -> str:
    """Tidied text without its spaces, except between digits: 4 3/4 is not 43/4."""
    return re.sub(r"(?<!\d) | (?!\d)", "", text.replace(UNIT_MARK, ""))


def _from_markup(text: str) -> str:
    if _QUOTED_LIST.fullmatch(text):
        text = ", ".join(item[1:-1] for item in re.findall(_QUOTED, text))
    text = re.sub("</?answer>", "", text)
    text = re.sub(r"<sup>([^<]*)</sup>", r"^{\1}", text)
    text = re.sub(r"<sub>([^<]*)</sub>", r"_{\1}", text)
    text = re.sub(r"&(?:lt|gt|le|ge|nbsp);", lambda entity: html.unescape(entity[0]), text)
    return re.sub(r"^\s*\*\*(.*)\*\*[\s.]*$", r"\1", text)


def _from_unicode(text: str) -> str:
    # Compatibility normalisation alone would turn 2² into 22, and 1½ into 11/2.
    text = re.sub("[⁰¹²³⁴-⁹⁺⁻ⁿⁱˣʸᵃᵇᵏᵐᵗ]+", r"^{\g<0>}", text)
    text = re.sub("[₀-₉₊₋ₙₖₘᵢⱼ]+", r"_{\g<0>}", text)
    text = re.sub("[¼-¾⅐-⅞]", lambda m: r"\frac{" + unicodedata.normalize("NFKC", m[0]).replace("⁄", "}{") + "}", text)
    text = re.sub("(?<=[①-⑳]) ?(?=[①-⑳])", ", ", text)
    text = _KEPT_CHARACTERS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
    return re.sub("[\u200b-\u200d\u2060\ufeff]", "", text)


def _drop_stray_braces(text: str) -> str:
    """References that were cut out of a box often keep its closing brace."""
    while text.count("}") > text.count("{") and text.rstrip(" .").endswith("}"):
        text = text.rstrip(" .")[:-1]
    return text


def _unwrap_text(text: str) -> str:
    r"""Drop \text{} and font commands. Upright text after a value is marked as its unit."""
    while wrapper := _WRAPPER.search(text):
        end = group_end(text, wrapper.end())
        before, after = text[: wrapper.start()], text[end:] if end else ""
        content = text[wrapper.end() + 1 : end - 1 if end else None].strip()
        follows_value = re.search(r"(?:[\d})°]|\\pi)$", before.rstrip())
        could_be_unit = not _NOT_A_UNIT.match(content) and (len(content) > 1 or content in UNIT_LETTERS)
        if before.endswith(("^", "_")):
            content = f"{{{content}}}"
        elif wrapper["upright"] and follows_value and could_be_unit:
            content = f" {UNIT_MARK}{content} "
        else:
            content = f" {content} "
        text = before + content + after
    return text

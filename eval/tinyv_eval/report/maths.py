"""Text with LaTeX as HTML with MathML, which browsers draw without any script or download.

A formula is drawn only if all of it is known to be drawn as it reads. Anything else stays as it was written.
The converter's output is not trusted: it is written out again from a list of allowed elements and attributes.
"""

import html
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from latex2mathml.commands import DIACRITICS
from latex2mathml.converter import convert_to_element
from markupsafe import Markup, escape

from tinyv.extraction import exceeds_limits
from tinyv_eval.report.latex import drawable, has_words

# Characters of LaTeX that one report converts, which bounds its time. Later formulas stay as they were written.
CONVERSION_BUDGET = 1_000_000

_ELEMENTS = {
    *("mi", "mn", "mo", "mtext", "mspace", "mrow", "mstyle", "mfrac", "msqrt", "mroot", "menclose"),
    *("msub", "msup", "msubsup", "munder", "mover", "munderover", "mtable", "mtr", "mtd"),
}
_SWITCH, _SMALL_LENGTH = re.compile("true|false"), re.compile(r"[0-3](\.\d{1,4})?(em)?")
_ATTRIBUTES = {
    **dict.fromkeys(("stretchy", "fence", "accent", "displaystyle", "movablelimits"), _SWITCH),
    **dict.fromkeys(("width", "minsize", "maxsize", "linethickness"), _SMALL_LENGTH),
    **dict.fromkeys(("mathvariant", "form", "columnalign", "notation"), re.compile("[a-z-]{1,20}")),
}
# A formula holds no second opening of its kind, so no character is scanned twice for it.
_FORMULA = re.compile(
    r"\\[$\\]"
    r"|\$\$(?P<dollars>[^$]++)\$\$"
    r"|\\\[(?P<brackets>(?:\\\\|(?!\\[\[\]]).)++)\\\]"
    r"|(?P<environment>\\begin\{(?:align|equation|gather|cases|[pbv]?matrix)\*?\}"
    r"(?:(?!\\begin|\\end).)++\\end\{[a-z*]+\})"
    r"|(?<!\d)\$(?P<dollar>(?:\\.|[^$\\])++)\$(?!\.?\d)"
    r"|\\\((?P<parentheses>(?:(?!\\[()]).)++)\\\)"
    r"|(?P<box>\\boxed\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})",
    re.DOTALL,
)
_BARS = [DIACRITICS[command][0] for command in (r"\overline", r"\bar")]
_DISPLAYED = ("dollars", "brackets", "environment")
# What stands between two prices, or between two formulas, begins or ends as no formula does.
_FRAGMENT = re.compile(r"\A\s*(?:[,;:)]|\.(?![\d.])|\Z)|(?<![\\^])[-+*/=(–—×]\s*\Z|\n\s*\n")
_SPACE_AND_DIGIT = re.compile(r" \d")
_DELIMITER = re.compile(r"(?<!\\)(?:\$|\\[(\[])")


class Typesetter:
    def __init__(self) -> None:
        self._known: dict[tuple[str, bool], Markup | None] = {}
        self._budget = CONVERSION_BUDGET
        self.ran_out = False

    def prose(self, text: str) -> Markup:
        """Text in which formulas stand between delimiters."""
        parts, position = [], 0
        for match, latex in _formulas(text):
            displayed = match.lastgroup in _DISPLAYED
            if formula := self._formula(latex, displayed):
                before = text[position : match.start()]
                parts += [escape(before.strip("\n") if displayed else before), formula]
                position = match.end() + (displayed and text.startswith("\n", match.end()))
        return Markup("").join([*parts, text[position:]])

    def answer(self, text: str) -> Markup:
        """A reference or an answer, which is usually one formula without delimiters."""
        if _DELIMITER.search(text) or has_words(text):
            return self.prose(text)
        # Without any LaTeX there is nothing to gain by drawing it.
        return (re.search(r"[\\^_]", text) and self._formula(text, displayed=False)) or escape(text)

    def _formula(self, latex: str, displayed: bool) -> Markup | None:
        if (latex, displayed) not in self._known:
            self._budget -= len(latex)
            self.ran_out |= self._budget < 0
            self._known[latex, displayed] = None if self.ran_out else _mathml(latex, displayed)
        return self._known[latex, displayed]


def _formulas(text: str) -> Iterator[tuple[re.Match[str], str]]:
    position = 0
    while match := _FORMULA.search(text, position):
        position = match.end()
        if match.lastgroup in ("dollar", "dollars") and not _dollars_are_delimiters(match, match.lastgroup):
            # The second may still open a formula.
            position = match.start(match.lastgroup)
        elif match.lastgroup:
            yield match, match[match.lastgroup]


def _dollars_are_delimiters(match: re.Match[str], group: str) -> bool:
    inside = match[group]
    if group == "dollar":
        # A formula is $x$ or $ x $. Prices are $5 or $ 5.
        padded = inside[0].isspace()
        if padded != inside[-1].isspace() or (padded and _SPACE_AND_DIGIT.match(match.string, match.end())):
            return False
    return not (_FRAGMENT.search(inside.strip()) or has_words(inside))


def _mathml(latex: str, displayed: bool) -> Markup | None:
    if exceeds_limits(latex) or not (prepared := drawable(latex)):
        return None
    try:
        content = _written(convert_to_element(prepared, display="block" if displayed else "inline"))
    except Exception:  # On what is not LaTeX, the converter raises errors of a dozen unrelated kinds.
        return None
    return Markup(f"<math{' display=block' if displayed else ''}>{content}</math>") if content else None


def _written(element: Element) -> str:
    # The converter leaves numeric character references in its text.
    text = re.sub(r"&#x[0-9A-Fa-f]{1,6};", lambda reference: html.unescape(reference[0]), element.text or "")
    if element.tag not in ("math", *_ELEMENTS) or "\\" in text:
        raise ValueError(f"<{element.tag}> with {text!r} would not be drawn as it was meant.")
    if element.tag == "mover" and element[-1].text in _BARS:
        # Whether a bar stretches depends on the font, and a short one would change a repeating decimal.
        return f"<mrow class=barred>{''.join(map(_written, element[:-1]))}</mrow>"
    content = html.escape(text, quote=False) + "".join(map(_written, element))
    if element.tag == "math" or (element.tag == "mrow" and len(element) == 1 and not text):
        return content
    attributes = "".join(
        f" {name}={value}"
        for name, value in element.attrib.items()
        if name in _ATTRIBUTES and _ATTRIBUTES[name].fullmatch(value)
    )
    # MathML leaves no space around a name such as sin.
    attributes += " class=word" if element.tag == "mi" and len(text) > 1 else ""
    return f"<{element.tag}{attributes}>{content}</{element.tag}>"

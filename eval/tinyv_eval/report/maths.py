"""Text with LaTeX as HTML with MathML, which browsers draw without any script or download.

The converter's output is not trusted: it is written out again from a list of allowed elements and attributes.
"""

import html
import re
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markupsafe import Markup, escape

from tinyv.extraction import exceeds_limits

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
    r"|\$(?P<dollar>(?:\\.|[^$\\])++)\$(?!\d)"
    r"|\\\((?P<parentheses>(?:(?!\\[()]).)++)\\\)"
    r"|(?P<box>\\boxed\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})",
    re.DOTALL,
)
_DISPLAYED = ("dollars", "brackets", "environment")
# Macros can expand without end, and a column count can ask for any number of cells.
_NOT_CONVERTED = re.compile(r"\\(?:(?:re)?new(?:command|environment)|[gex]?def|let|Declare[A-Za-z]+|alignat)\b")
# Drawn, 2^10 and 3 1/2 would read as other numbers than those that were graded.
_MISLEADING = re.compile(r"[\^_](?:\d\d|[-(])|\d\s+\d|\\[hv]?phantom")
_COMMAND = re.compile(r"\\(?:text\w*|mbox|mathrm|begin|end)\s*\{[^{}]*\}|\\[A-Za-z]+")
_DELIMITER_OR_WORD = re.compile(r"(?<!\\)\$|\\[(\[]|[A-Za-z]{4}|\b(?:and|or|is|no|yes)\b|\s[a-z]{3}\b", re.IGNORECASE)


class Typesetter:
    def __init__(self) -> None:
        self._known: dict[tuple[str, bool], Markup | None] = {}
        self._budget = CONVERSION_BUDGET
        self.ran_out = False

    def prose(self, text: str) -> Markup:
        """Text in which formulas stand between delimiters."""
        parts, position = [], 0
        for match in _FORMULA.finditer(text):
            if match.lastgroup and (formula := self._formula(match[match.lastgroup], match.lastgroup in _DISPLAYED)):
                before = text[position : match.start()]
                parts += [escape(before.strip("\n") if match.lastgroup in _DISPLAYED else before), formula]
                position = match.end() + (match.lastgroup in _DISPLAYED and text.startswith("\n", match.end()))
        return Markup("").join([*parts, text[position:]])

    def answer(self, text: str) -> Markup:
        """A reference or an answer, which is usually one formula without delimiters."""
        if _DELIMITER_OR_WORD.search(_COMMAND.sub(" ", text).replace("\\\\", " ")):
            return self.prose(text)
        return self._formula(text, displayed=False) or escape(text)

    def _formula(self, latex: str, displayed: bool) -> Markup | None:
        if (latex, displayed) not in self._known:
            self._budget -= len(latex)
            self.ran_out |= self._budget < 0
            self._known[latex, displayed] = None if self.ran_out else _mathml(latex, displayed)
        return self._known[latex, displayed]


def _mathml(latex: str, displayed: bool) -> Markup | None:
    if exceeds_limits(latex) or _NOT_CONVERTED.search(latex) or _MISLEADING.search(latex):
        return None
    # A bare % would hide the rest of its line, and the converter knows `aligned` only by another name.
    latex = re.sub(r"(?<!\\)%", r"\\%", latex).replace("{aligned}", "{align*}").replace("{align}", "{align*}")
    try:
        content = _written(convert_to_element(latex, display="block" if displayed else "inline"))
    except Exception:  # On what is not LaTeX, the converter raises errors of a dozen unrelated kinds.
        return None
    return Markup(f"<math{' display=block' if displayed else ''}>{content}</math>") if content else None


def _written(element: Element) -> str:
    # The converter leaves numeric character references in its text.
    text = re.sub(r"&#x[0-9A-Fa-f]{1,6};", lambda reference: html.unescape(reference[0]), element.text or "")
    content = html.escape(text, quote=False) + "".join(map(_written, element))
    tag = element.tag if element.tag in _ELEMENTS else "mrow"
    if element.tag == "math" or (tag == "mrow" and len(element) == 1 and not text):
        return content
    attributes = "".join(
        f" {name}={value}"
        for name, value in element.attrib.items()
        if name in _ATTRIBUTES and _ATTRIBUTES[name].fullmatch(value)
    )
    # MathML leaves no space around a name such as sin.
    attributes += " class=word" if tag == "mi" and len(text) > 1 else ""
    return f"<{tag}{attributes}>{content}</{tag}>"

"""Boxes, and what is in them."""

import re

from tinyv.extraction.limits import MAX_STATEMENTS, exceeds_limits
from tinyv.extraction.phrases import without_label
from tinyv.extraction.statements import Statement
from tinyv.responses import BOX_TOKENS

_BOX = re.compile(
    r"\\\\?(?:A?boxed|(?:f|frame|b|oval|double|shadow)box)(?![a-zA-Z])(?:\[[^\[\]\n]{0,40}\]){0,2}\s*",
)
_BOX_OR_BRACE = re.compile(rf"(?P<box>{_BOX.pattern}\{{?)|\\[\\{{}}]|[{{}}]")
_BRACELESS_CONTENT = re.compile(r"-?\d+(?:\.\d+)?(?=\s*(?:\$|\\[)\]]|\.?\Z))|[A-Za-z](?=\$)")
# "\b" was read as an escape, or the backslash was left out.
_BROKEN_BOX = re.compile(r"(?:\x08|b(?<![\\a-zA-Z]b))oxed(?=\{)")
_DOUBLED_COMMAND = re.compile(r"\\\\(?:[a-zA-Z]{2}|[({%$])")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


def with_plain_boxes(text: str) -> str:
    text = text.replace(BOX_TOKENS[0], r"\boxed{").replace(BOX_TOKENS[1], "}")
    if text.count("oxed{") > text.count(r"\boxed{"):
        text = _BROKEN_BOX.sub(r"\\boxed", text)
    return _undoubled(text)


def find_boxes(text: str) -> list[Statement]:
    """The last boxes that lie in no other. If the very last is unclosed, it alone, with nothing in it."""
    name = text.find("box")
    first = name >= 0 and _BOX.search(text, max(name - len(r"\\shadow"), 0))
    if not first:
        return []
    spans, last_start = _outermost(text, first.start())
    if not spans or spans[-1][1] <= last_start:
        line_end = text.find("\n", last_start)
        return [Statement(last_start, len(text) if line_end < 0 else line_end, "")]
    return [Statement(start, end, _content(text[start:end])) for start, end in spans[-MAX_STATEMENTS:]]


def _undoubled(text: str) -> str:
    """Text that was escaped once too often. A lone backslash shows that the doubled ones are line breaks."""
    if not _DOUBLED_COMMAND.search(text) or set(_ESCAPE.findall(text)) - {"\\", "n"}:
        return text
    return _ESCAPE.sub(lambda escape: "\n" if escape[1] == "n" else "\\", text)


def _outermost(text: str, start: int) -> tuple[list[tuple[int, int]], int]:
    """The spans of the closed boxes that lie in no other, and where the last box, closed or not, starts."""
    spans: list[tuple[int, int]] = []
    opened: list[int | None] = []
    last_start = start
    for token in _BOX_OR_BRACE.finditer(text, start):
        if token["box"]:
            last_start = token.start()
            if token["box"].endswith("{"):
                opened.append(token.start())
            elif bare := _BRACELESS_CONTENT.match(text, token.end()):
                spans.append((token.start(), bare.end()))
        elif token[0] == "{":
            opened.append(None)
        elif token[0] == "}" and opened and (box_start := opened.pop()) is not None:
            while spans and spans[-1][0] > box_start:
                spans.pop()
            spans.append((box_start, token.end()))
    return spans, last_start


def _content(box: str) -> str:
    content = _BOX.sub("", box, count=1)
    content = content[1:-1].strip() if content.startswith("{") else content
    if exceeds_limits(content):
        return content
    if _BOX.match(content) and _outermost(content, 0)[0] == [(0, len(content))]:
        return _content(content)
    return without_label(_undoubled(content))

"""Cut text at the places that lie outside all brackets."""

import re

# ⦃ and ⦄ stand for a set's braces. Any opening bracket pairs with any closing one, as in [0, 1).
OPENING, CLOSING = "([{⦃⟨", ")]}⦄⟩"
_BRACKET = re.compile(rf"(?P<opening>\\begin|[{re.escape(OPENING)}])|\\end|[{re.escape(CLOSING)}]")


def split_outside(separator: str, text: str) -> tuple[list[str], list[str]]:
    """Return the parts between the matches of the pattern `separator`, and those matches."""
    parts, separators = [], []
    start = scanned = depth = 0
    for match in re.finditer(separator, text):
        depth += sum(1 if mark["opening"] else -1 for mark in _BRACKET.finditer(text, scanned, match.start()))
        scanned = match.start()
        if depth == 0:
            parts.append(text[start : match.start()].strip())
            separators.append(match[0].strip())
            start = match.end()
    return [*parts, text[start:].strip()], separators


def group_end(text: str, start: int) -> int | None:
    """The index just past the bracket that closes the one at `start`."""
    depth = 0
    for mark in _BRACKET.finditer(text, start):
        depth += 1 if mark["opening"] else -1
        if depth == 0:
            return mark.end()
    return None


def enclosure(text: str) -> str:
    """The pair of brackets around the whole of `text`, or the empty string."""
    return text[0] + text[-1] if text and text[0] in OPENING and group_end(text, 0) == len(text) else ""

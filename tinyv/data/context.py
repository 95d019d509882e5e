"""The whole question, where a data set keeps its context or its choices in columns of their own."""

import re
from string import ascii_uppercase

from tinyv.data.escapes import repair_controls
from tinyv.data.rows import Row

CONTEXT_COLUMNS = ("context", "passage", "body")


def whole_question(row: Row, question: str, choices: list[str], shown: str = "") -> str:
    """With the context before it and the choices after it, unless it, or what else is `shown`, has them already."""
    shown = shown or question
    context = next(filter(None, (_context(row.get(column)) for column in CONTEXT_COLUMNS)), "")
    if context and _squashed(context) not in _squashed(shown):
        question = f"{context}\n\n{question}"
    if choices and not _lists(shown, choices):
        lines = (f"({letter}) {choice}" for letter, choice in zip(ascii_uppercase, choices, strict=False))
        question = "\n".join([question, *lines])
    return question


def _context(value: object) -> str:
    paragraphs = value if isinstance(value, list) else [value]
    return "\n\n".join(repair_controls(each).strip() for each in paragraphs if isinstance(each, str)).strip()


def _lists(text: str, choices: list[str]) -> bool:
    """A choice's value can be in a question by chance, so what counts is that the letters are there."""
    letters = ascii_uppercase[: len(choices)]
    if all(re.search(rf"\(\W?{letter}\W?\)|^{letter}[).:]", text, re.MULTILINE) for letter in letters):
        return True
    return all(
        re.search(rf"(?:{letter}|{letter.lower()})[).:][^\w=]{{0,6}}{re.escape(_squashed(choice))}", _squashed(text))
        for letter, choice in zip(letters, choices, strict=True)
    )


def _squashed(text: str) -> str:
    return re.sub(r"[\s$]", "", text)

"""The paper's seven kinds of false negative, and a guess at the kind for auditors that only say True or False."""

import re

KINDS = {
    "language": "words, units or a sentence in place of the value or around it",
    "formatting": "spacing, LaTeX markup, delimiters, or an answer that is not in a box",
    "notation": "another notation for the same thing, such as an inequality for an interval, or a ratio",
    "numeric_form": "the same number in another form, such as a decimal for a fraction, or rounded",
    "equivalent_expression": "an expression or equation that is algebraically the same",
    "set_or_list": "the same elements, ordered or grouped in another way",
    "symbol_choice": "another letter or letter case for the same variable",
}

_MARKUP = re.compile(
    r"\\(?:text\w*|math(?:rm|bf|it)|mbox|boxed|left|right|[bB]ig+|displaystyle|q?quad)\b|\\[,;:! ()\[\]]|\{,\}|[\s$~]"
)
_FRACTION = re.compile(r"\\[dt]frac")
_COMMAND = re.compile(r"\\(?:begin|end)\{\w+\}|\\[a-zA-Z]+")
_WORD = re.compile(r"[^\W\d_]{3,}|\b(?:or|no|is|if|cm|km|kg)\b|[\u4e00-\u9fff]")
_FUNCTIONS = {"sin", "cos", "tan", "cot", "sec", "csc", "log", "exp", "sqrt", "mod", "max", "min", "abs"}
_LETTER = re.compile(r"\\[a-zA-Z]+|([a-zA-Z])")
_NOTATIONS = (r"[<>≤≥]|\\[lg]eq?", r"\\in\b|∈", r"\\cup|∪", r"\\pm|±", ":", "=", r"\\circ|°", "matrix", r"\\infty|∞")


def guess_kind(reference: str, answer: str | None) -> str:
    """From the look of the two texts alone, given that the answer is correct."""
    if answer is None:
        return "formatting"
    texts = (reference, answer)
    bare = [_bare(text) for text in texts]
    if bare[0] == bare[1]:
        return "formatting"
    if _words(reference) != _words(answer):
        return "language"
    if all("," in text for text in bare) and _elements(bare[0]) == _elements(bare[1]):
        return "set_or_list"
    if bare[0].lower() == bare[1].lower() or _renamed(reference) == _renamed(answer):
        return "symbol_choice"
    if any(bool(re.search(sign, reference)) != bool(re.search(sign, answer)) for sign in _NOTATIONS):
        return "notation"
    if all(re.search(r",(?!\d{3})", text) for text in bare):
        return "set_or_list"
    has_variables = any(re.search("[a-zA-Z]", _COMMAND.sub("", text)) for text in texts)
    return "equivalent_expression" if has_variables else "numeric_form"


def _bare(text: str) -> str:
    return re.sub(r"[{}]", "", _FRACTION.sub(r"\\frac", _MARKUP.sub("", text))).rstrip(".")


def _words(text: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(_COMMAND.sub(" ", text))} - _FUNCTIONS


def _elements(bare: str) -> list[str]:
    return sorted(part.strip("\\()") for part in bare.split(","))


def _renamed(text: str) -> tuple[str, list[int]]:
    """The text without its letters, and their pattern: the same for 2k+1 and 2n+1, but not for x+y and y+x."""
    letters = [letter for letter in _LETTER.findall(text) if letter]
    alphabet = sorted(set(letters))
    return _bare(_LETTER.sub(lambda match: "?" if match[1] else match[0], text)), list(map(alphabet.index, letters))

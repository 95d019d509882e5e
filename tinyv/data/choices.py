"""The choices of a multiple-choice problem, and which of them its reference names."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from string import ascii_uppercase
from typing import Any, NamedTuple

from tinyv.data.escapes import repair_controls
from tinyv.data.floats import without_float32_noise
from tinyv.data.rows import Row, is_empty
from tinyv.data.written_lists import written_list
from tinyv.types import TinyVError

CHOICES_COLUMNS = ("choices", "options", "answer_choices")

_LETTER_COLUMNS = ("{}", "option_{}", "choice_{}")
_LETTER_MARK = r"\s*(?:\( ?{0} ?\)|{0} ?[).:：．、])\s*"
_WHOLE_NUMBER = re.compile(r"[0-9]{1,9}")


class ChoiceKey(NamedTuple):
    reference: str
    choices: list[str]
    where: str

    @property
    def is_value(self) -> bool:
        return any(re.fullmatch(rf"[^\d-]*{self.reference}(?:\.0+)?\D*", choice) for choice in self.choices)

    def letter(self, first: int) -> str | None:
        """Of the choice at the reference's place, if places are counted from `first`."""
        place = int(self.reference) - first
        return ascii_uppercase[place] if 0 <= place < len(self.choices) else None


def choices_in(row: Row) -> list[str]:
    """In order, without letters of their own."""
    column = next((column for column in CHOICES_COLUMNS if not is_empty(row.get(column))), None)
    listed = _listed(row, column) if column else _in_lettered_columns(row)
    texts = ["" if is_empty(each) else without_float32_noise(repair_controls(str(each)).strip()) for each in listed]
    choices = list(filter(None, texts))
    if len(choices) < 2:
        return []
    while not texts[-1]:
        texts.pop()
    if len(texts) > len(ascii_uppercase):
        raise row.error(f"there are {len(texts)} choices, and only {len(ascii_uppercase)} letters for them.")
    marks = [
        re.match(_LETTER_MARK.format(letter), choice, re.IGNORECASE)
        for letter, choice in zip(ascii_uppercase, choices, strict=False)
    ]
    # An empty choice, as pandas makes of "None", keeps its place, or the reference would name another.
    return [mark.string[mark.end() :] for mark in marks if mark] if all(marks) else texts


def settled_references(keys: Sequence[ChoiceKey]) -> list[str]:
    """A whole number is a choice's value in some sets, and in others its place, counted from 0 or from 1.

    One row seldom tells which, so the reading that fits the most rows holds for all. A place becomes its letter.
    """
    numbers = [key for key in keys if _WHOLE_NUMBER.fullmatch(key.reference)]
    as_places = Counter({first: sum(bool(key.letter(first)) for key in numbers) for first in (0, 1)})
    as_values = sum(key.is_value or not (key.letter(0) or key.letter(1)) for key in numbers)
    (first, fitting), (_, fitting_otherwise) = as_places.most_common()
    references = []
    for key in keys:
        reference: str | None = key.reference
        if key.reference in list(ascii_uppercase[: len(key.choices)].lower()) and key.reference not in key.choices:
            reference = key.reference.upper()
        elif fitting > as_values and _WHOLE_NUMBER.fullmatch(key.reference):
            reference = key.letter(first) if fitting > fitting_otherwise else None
        if reference is None:
            raise TinyVError(
                f"{key.where}: the reference {key.reference} seems to be the place of a choice, and the rows don't "
                "show whether places count from 0 or from 1. Give the choice's letter."
            )
        references.append(reference)
    return references


def _listed(row: Row, column: str) -> list[Any]:
    value = row.get(column)
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, str):
        return _split(row, column, repair_controls(value).strip())
    if isinstance(value, Mapping):
        # ARC has {"text": [...], "label": [...]}. Others have a key for each letter.
        if isinstance(value.get("text"), list):
            return value["text"]
        return [value[key] for key in sorted(value)] if all(len(key) == 1 for key in value) else []
    if not isinstance(value, list):
        return []
    # An OpenAI-style reply has its completions under this name.
    if any(isinstance(each, Mapping) and "finish_reason" in each for each in value):
        return []
    return [each.get("text", each.get("content")) if isinstance(each, Mapping) else each for each in value]


def _split(row: Row, column: str, text: str) -> list[str]:
    if text == "[]":
        return []
    if listed := written_list(text, of_numbers=True):
        return listed
    if pairs := re.fullmatch(r"""\{\s*(["']A["']\s*:.*)\}""", text, re.DOTALL):
        values = re.sub(r"""(^|,)\s*["'][A-Z]["']\s*:""", r"\1", pairs[1])
        if listed := written_list(f"[{values}]", of_numbers=True):
            return listed
    choices, rest = [], text
    for letter in ascii_uppercase:
        start = r"^" if letter == "A" else r"\s*[,;|]?(?<![^\s,;|])"
        parts = re.split(start + _LETTER_MARK.format(letter), rest, maxsplit=1, flags=re.IGNORECASE)
        if len(parts) == 1:
            break
        choices.append(parts[0])
        rest = parts[1]
    choices = [*choices[1:], rest] if len(choices) > 1 else re.split(r"(?:\n|;| \| )[\s;]*", text)
    if len(choices) < 2 and not re.search(r"[(\[{$]", text):
        choices = text.split(", ")
    if len(choices) < 2 and re.search(r"[,\s]", text):
        raise row.error(
            f"{column} is {text!r:.80}, in which the choices can't be told apart. "
            'Write them as ["9", "15"] or as (A) 9 (B) 15, or rename the column if it holds none.'
        )
    return choices


def _in_lettered_columns(row: Row) -> list[Any]:
    for name in _LETTER_COLUMNS:
        # Columns a and b alone are more often the numbers that a generated problem was made from.
        if name == "{}" and not ("A" in row.fields and "C" in row.fields):
            continue
        if columns := list(takewhile(row.has, map(name.format, ascii_uppercase))):
            return [row.get(column) for column in columns]
    return []

"""The shapes that an answer can have. The single values in them stay text."""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Scalar:
    text: str


@dataclass(frozen=True)
class Listing:
    """Items without brackets. `joint` is "or", "and" or ","."""

    items: tuple["Form", ...]
    joint: str = ","


@dataclass(frozen=True)
class Bracketed:
    """A tuple, interval, set, vector or matrix. `brackets` is a pair such as "(]", or one of the names below."""

    items: tuple["Form", ...]
    brackets: str


SET, ROW, COLUMN, MATRIX, PIECE = "⦃⦄", "row", "column", "matrix", "piece"
# The label of "(b) 5", "(ii) 5" and "(2) 5" is "part 2".
PART = "part "


@dataclass(frozen=True)
class Labelled:
    """`x = 2`, `x ∈ [0, 1]`, `Area: 2` or `the area is 2`. `sign` is "=", "∈" or ":"."""

    label: str
    value: "Form"
    sign: str = "="


@dataclass(frozen=True)
class Choice:
    """`(B) 12`: a letter of a multiple-choice question with its text."""

    letter: str
    value: "Form"


@dataclass(frozen=True)
class Relation:
    """An equation, an inequality or a chain of them."""

    operands: tuple[str, ...]
    signs: tuple[str, ...]


@dataclass(frozen=True)
class SetOperation:
    operator: str
    items: tuple["Form", ...]


@dataclass(frozen=True)
class SetBuilder:
    variable: str
    condition: "Form"


Form = Scalar | Listing | Bracketed | Labelled | Choice | Relation | SetOperation | SetBuilder


def values_in(form: Form) -> Iterator[str]:
    """Every single value in a form, without the labels."""
    match form:
        case Scalar(text):
            yield text
        case Relation(operands):
            yield from operands
        case Labelled(_, value) | Choice(_, value) | SetBuilder(_, value):
            yield from values_in(value)
        case Listing(items) | Bracketed(items) | SetOperation(_, items):
            for item in items:
                yield from values_in(item)

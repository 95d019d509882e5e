"""The typed values that a reference or an answer is read into."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from tinyv.rules.math.evaluation import constant
from tinyv.rules.math.read.formulas import Node, whole


@dataclass(frozen=True)
class Number:
    """A formula without variables, as it was written, and its unit."""

    formula: Node
    unit: str = ""

    @property
    def value(self) -> Any:
        """A Fraction where it is known exactly, else an mpmath number. None if it can't be computed."""
        return constant(self.formula)

    @property
    def notation(self) -> str:
        """whole, decimal, recurring, scientific, mixed or fraction. Empty unless it is a plain number."""
        node = _unsigned(self.formula)
        if node.op == "number":
            return node.name or "whole"
        if node.op == "div" and not node.name and all(_unsigned(term).is_whole for term in node.args):
            return "fraction"
        *mantissa, power = node.args if node.op == "mul" else [node]
        is_power = power.op == "pow" and power.args[0] == whole(10) and _unsigned(power.args[1]).is_whole
        return "scientific" if is_power and [factor.op for factor in mantissa] in ([], ["number"]) else ""

    @property
    def place(self) -> Fraction | None:
        """The size of its last written digit, if it has digits after a point."""
        node = _unsigned(self.formula)
        if node.op == "mul" and self.notation and node.args[0].place and isinstance(self.value, Fraction):
            return node.args[0].place * constant(node.args[1])
        return node.place

    @property
    def is_reduced(self) -> bool:
        node = _unsigned(self.formula)
        if self.notation not in ("fraction", "mixed") or self.value is None:
            return True
        return _unsigned(node.args[-1]).value == self.value.denominator


@dataclass(frozen=True)
class Expression:
    formula: Node
    unit: str = ""


@dataclass(frozen=True)
class Ratio:
    """`2 : 3 : 4`. One such as 4:30 may be a time of day."""

    terms: tuple[Node, ...]
    may_be_time: bool = False

    @property
    def quotients(self) -> list["Number | Expression"]:
        return [worked_out(Node("div", (term, self.terms[-1]))) for term in self.terms[:-1]]


class Span(NamedTuple):
    low: Number
    high: Number
    has_low: bool
    has_high: bool


@dataclass(frozen=True)
class Reals:
    """Intervals and points in rising order, none touching another. (1, 5) ∩ (3, 7) is not worked out."""

    spans: tuple[Span, ...]
    variable: str = ""
    is_worked_out: bool = True


@dataclass(frozen=True)
class Collection:
    """`kind` is the joint of a bare list, a pair of brackets such as "(]", or one of the names below."""

    items: tuple["Value", ...]
    kind: str

    @property
    def has_brackets(self) -> bool:
        return self.kind not in (*BARE, SET)

    @property
    def names(self) -> list[str]:
        """Empty unless each item has one of its own, as in x = 1, y = 2."""
        names = [item.name for item in self.items if isinstance(item, Named) and self.kind not in ("or", SET)]
        return names if len(set(names)) == len(self.items) > 1 else []


# LOOSE is any joint that the reader does not know.
SET, VECTOR, LOOSE = "⦃⦄", "⟨⟩", "?"
BARE = (",", "and", "or", LOOSE)


@dataclass(frozen=True)
class Relation:
    """An equation, an inequality or a run of them."""

    sides: tuple["Value", ...]
    signs: tuple[str, ...]


@dataclass(frozen=True)
class Chain:
    """`√2 ≈ 1.41`: several ways of writing what should be one value."""

    members: tuple["Number | Expression", ...]
    is_approximate: bool = False


@dataclass(frozen=True)
class Named:
    """`x = 2`, `Area: 2`, `the area is 2` or `(b) 2`. A name in symbols has its formula, where that can be read."""

    name: str
    value: "Value"
    kind: str = "symbol"  # Or "words", or "part", whose name is its number.
    formula: Node | None = None


@dataclass(frozen=True)
class Choice:
    """`(B)` or `(B) 12`."""

    letter: str
    value: "Value | None" = None


@dataclass(frozen=True)
class Prose:
    """Words, or notation that could not be read. It equals only the same words."""

    words: tuple[str, ...]


Single = Number | Expression | Ratio | Relation | Prose
Value = Single | Chain | Reals | Collection | Named | Choice


def formula_value(formula: Node, unit: str = "") -> Number | Expression:
    return Expression(formula, unit) if formula.variables or formula.has("call") else Number(formula, unit)


def worked_out(formula: Node) -> Number | Expression:
    """With the product or quotient of two plain numbers as one number."""
    value = constant(formula) if all(Number(part).notation for part in formula.args) else None
    return formula_value(formula if value is None else Node("number", value=value))


def unnamed(value: Value) -> Value:
    return unnamed(value.value) if isinstance(value, Named) else value


def leaves(value: Value) -> Iterator[Value]:
    """The single values in a value, without the names."""
    match value:
        case Collection(parts) | Relation(parts) | Chain(parts):
            for part in parts:
                yield from leaves(part)
        case Named(_, inner) | Choice(_, inner) if inner:
            yield from leaves(inner)
        case Reals(spans):
            yield from (end for span in spans for end in span[:2] if isinstance(end, Number))
        case _:
            yield value


def _unsigned(node: Node) -> Node:
    """Also for -3/4 and -2·10^3, where the sign was read as the whole product's."""
    return node.args[0] if node.op == "neg" else node

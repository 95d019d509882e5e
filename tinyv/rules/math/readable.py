"""Whether the `math` rule makes sense of a reference, or can only match its text. For a worker process."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass

from tinyv.rules.math.compare.scalars import read_constant
from tinyv.rules.math.normalize.tidy import tidy
from tinyv.rules.math.normalize.units import split_unit
from tinyv.rules.math.parse.forms import Relation, Scalar
from tinyv.rules.math.parse.formulas import read_formula
from tinyv.rules.math.parse.structure import is_name, read_form
from tinyv.rules.no_eval import forbid_eval

_NAMED_VALUES = {"ℝ", "ℤ", "ℕ", "ℚ", "ℂ", "∅"}

# The parser's first use is slow. While the worker loads this module, that counts against no reference's time.
read_formula(r"\frac{\sqrt{x}}{2^{y}}+\sin(z)")


def is_readable(reference: str) -> bool:
    forbid_eval()
    try:
        values = list(_values(read_form(tidy(reference))))
        return bool(values) and all(map(_has_value, values))
    except Exception:  # The rule takes its own exceptions for `undecided` too.
        return False


def _values(part: object) -> Iterator[str]:
    if isinstance(part, Scalar):
        yield part.text
    elif isinstance(part, Relation):
        first, *others = part.operands
        yield from others if is_name(first) else part.operands
    elif isinstance(part, tuple):
        for item in part:
            yield from _values(item)
    elif is_dataclass(part):
        yield from _values(tuple(getattr(part, each.name) for each in fields(part)))


def _has_value(text: str) -> bool:
    terms = split_unit(text)[0].split(":")
    return text in _NAMED_VALUES or all(
        read_constant(term.strip()) is not None or read_formula(term.strip()) is not None for term in terms
    )

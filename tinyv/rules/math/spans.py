"""Where a number lies, roughly and without a worker. The `math` rule finds no two equal whose spans are apart."""

import math
import re
from contextlib import suppress

from tinyv.rules.math.normalize.tidy import squash, tidy
from tinyv.rules.math.normalize.units import split_unit
from tinyv.rules.math.parse.literals import GROUPED_DIGITS, read_literal

Span = tuple[float, float]

# Of the size of a number's terms, which is far more than floats lose.
_SLACK = 1e-9
_SCALES = {"%": 1 / 100, "°": math.pi / 180}
_TERM = r"(?=\d|\\sqrt|\\pi)(\d*)(?:\\sqrt\{(\d+)\})?(\\pi)?"
_SUM = rf"-?{_TERM}(?:[-+]{_TERM})*"
_QUOTIENT = re.compile(rf"(?P<minus>-?)\\frac\{{(?P<top>{_SUM})\}}\{{(?P<bottom>{_TERM})\}}")


def spans(answer: str) -> list[Span] | None:
    """One for each reading, with room for rounding. None for anything but a number, which may equal any answer."""
    text, unit = split_unit(re.sub(r"^[a-z] ?= ?", "", tidy(answer)))
    with suppress(OverflowError, ZeroDivisionError):
        readings = _readings(text)
        scales = {1.0, _SCALES.get(unit, 1.0)}
        if readings and all(math.isfinite(value + room) for value, room in readings):
            return [((value - room) * scale, (value + room) * scale) for value, room in readings for scale in scales]
    return None


def _readings(text: str) -> list[tuple[float, float]]:
    if literal := read_literal(text):
        readings = [(float(literal.value), float(literal.last_place or 0) + _SLACK * abs(float(literal.value)))]
        if "," not in text:
            return readings
        # 100,200 may be a list, and equal lists have the same largest item.
        is_whole = re.fullmatch(rf"-?{GROUPED_DIGITS}", text)
        return [*readings, (max(map(float, text.split(","))), 0.0)] if is_whole else []
    if re.fullmatch(_SUM, text := squash(text)):
        terms = _terms(text)
    elif quotient := _QUOTIENT.fullmatch(text):
        [bottom] = _terms(quotient["minus"] + quotient["bottom"])
        terms = [term / bottom for term in _terms(quotient["top"])]
    else:
        return []
    return [(sum(terms), _SLACK * sum(map(abs, terms)))]


def _terms(text: str) -> list[float]:
    return [
        float(sign + (factor or "1")) * math.sqrt(float(root or 1)) * (math.pi if pi else 1)
        for sign, factor, root, pi in re.findall(f"(-?){_TERM}", text)
    ]

"""Plain numbers, read exactly and without sympy: 1,024 and 2.5e-3 and 4 3/4 and 0.\\overline{3}."""

import math
import re
from fractions import Fraction
from typing import Any, NamedTuple

from tinyv.rules.math.normalize.units import split_unit

_MAX_EXPONENT = 5_000

GROUPED_DIGITS = r"[1-9]\d{0,2}(?:,\d{3})+"
_DIGITS = rf"{GROUPED_DIGITS}|[1-9]\d{{0,2}}(?: \d{{3}})+|\d+"
_DECIMAL = re.compile(
    rf"(?P<whole>{_DIGITS})?(?:\.(?P<decimals>\d*)(?:\\overline\{{(?P<period>\d+)\}})?)?"
    r"(?:[eE](?P<e>[-+]?\d+)| ?\\cdot 10\^\{(?P<power>[-+]?\d+)\})?",
    re.ASCII,
)
_FRACTION = re.compile(
    rf"(?:(?P<whole>\d+) ?)??(?:\\frac\{{(?P<top>-?(?:{_DIGITS}))\}}\{{(?P<bottom>{_DIGITS})\}}"
    r"|(?<!\d)(?P<plain_top>\d+) ?/ ?(?P<plain_bottom>\d+))",
    re.ASCII,
)
_QUOTIENT = re.compile(
    r"\\frac\{ ?-?[\d.]+ ?\}\{ ?-?[\d.]+ ?\}|(?<![\d.])[\d.]+ ?(?:/|\\div) ?-?[\d.]+|"
    r"(?<![\d.])[\d.]+(?: ?: ?(?!1$)[\d.]+)+"
)


class Constant(NamedTuple):
    """A Fraction where the value is known exactly, else an mpmath number. A decimal has its precision too."""

    value: Any
    last_place: Fraction | None = None
    decimals: int = 0
    significant_digits: int = 0


def read_literal(text: str) -> Constant | None:
    sign = -1 if text.startswith("-") else 1
    text = text[1:].lstrip() if text.startswith(("-", "+")) else text
    number = _read_decimal(text) or _read_fraction(text)
    return number._replace(value=sign * number.value) if number else None


def notation(text: str) -> str:
    """How a plain number is written, such as "decimal", "mixed" or "%". Empty for anything else."""
    value, unit = split_unit(text)
    if re.fullmatch(r"\d+(?: ?: ?\d+)+", value):
        return "fraction"
    if not (number := read_literal(value)):
        return ""
    if unit in ("%", "°"):
        return unit
    if fraction := _FRACTION.fullmatch(value.lstrip("-+ ")):
        return "mixed" if fraction["whole"] else "fraction"
    if re.search(r"[eE]|\\cdot", value.replace(r"\overline", "")):
        return "scientific"
    return "recurring" if "overline" in value else "decimal" if number.value % 1 else "whole"


def count_unreduced(text: str) -> int:
    """How many quotients of two numbers in a text are not in lowest terms, or not of whole numbers."""
    quotients = [re.findall(r"[\d.]+", quotient) for quotient in _QUOTIENT.findall(re.sub(r"[()]", "", text))]
    return sum("." in "".join(terms) or math.gcd(*map(int, terms)) > 1 or terms[1:] == ["1"] for terms in quotients)


def _read_decimal(text: str) -> Constant | None:
    match = _DECIMAL.fullmatch(text)
    if not match or not (match["whole"] or match["decimals"] or match["period"]):
        return None
    exponent = int(match["e"] or match["power"] or 0)
    if abs(exponent) > _MAX_EXPONENT:
        return None
    decimals = match["decimals"] or ""
    digits = re.sub("[, ]", "", match["whole"] or "0") + decimals
    last_place = Fraction(10) ** (exponent - len(decimals))
    value = int(digits) * last_place
    if period := match["period"]:
        return Constant(value + last_place * int(period) / (10 ** len(period) - 1))
    return Constant(value, last_place, len(decimals), len(digits.lstrip("0"))) if decimals else Constant(value)


def _read_fraction(text: str) -> Constant | None:
    match = _FRACTION.fullmatch(text)
    if not match:
        return None
    top, bottom = (int(re.sub("[, ]", "", match[part] or match[f"plain_{part}"])) for part in ("top", "bottom"))
    if bottom == 0 or (match["whole"] and not 0 < top < bottom):
        return None
    return Constant(int(match["whole"] or 0) + Fraction(top, bottom))

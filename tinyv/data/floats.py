"""Numbers that were stored in 32 bits: 0.1 comes back from there as 0.10000000149011612."""

import re
import struct
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

_LONG_NUMBER = re.compile(r"-?(?=[\d.]{13,60}$)\d+(?:\.\d+)?|-?\d\.\d{11,16}e[-+]\d\d")
_FLOAT32_DIGITS = 7
_FLOAT32_MAX = 3.4e38


def narrow_columns(arrow_fields: Iterable[Any], prefix: str = "") -> dict[str, str]:
    """The NumPy type of each column of an Arrow schema that has floats of 16 or 32 bits, by its dotted name."""
    columns = {}
    for field in arrow_fields:
        kind = getattr(field.type, "value_type", field.type)
        if name := {"float": "float32", "halffloat": "float16"}.get(str(kind)):
            columns[prefix + field.name] = name
        elif str(kind).startswith("struct"):
            columns |= narrow_columns(kind, f"{prefix}{field.name}.")
    return columns


def as_written(number: Any) -> float:
    """The number that a NumPy float of any width was made from."""
    wide, shortest = float(number), float(str(number))
    # The eighth digit is noise: a third would end in 4.
    return wide if shortest == wide else float(f"{shortest:.{_FLOAT32_DIGITS}g}")


def without_float32_noise(text: str) -> str:
    """For a number whose type is lost, as in JSON or in TRL's batches. One that may be meant as it is stays."""
    if not _LONG_NUMBER.fullmatch(text) or abs(value := float(text)) > _FLOAT32_MAX:
        return text
    if _in_32_bits(value) != value or Decimal(repr(value)) != Decimal(text):
        return text
    roundings = [f"{value:.{digits}g}" for digits in range(1, _FLOAT32_DIGITS + 1)]
    digits = next((place for place, each in enumerate(roundings, 1) if _in_32_bits(float(each)) == value), None)
    numerator = abs(value.as_integer_ratio()[0]) or 1
    fills_the_bits = numerator // (numerator & -numerator) >= 2**18
    # Powers such as 1.5^12 = 129.746337890625 fit in 32 bits too, but all their digits are then written out.
    is_whole_expansion = Decimal(value) == Decimal(text)
    if is_whole_expansion and (value.is_integer() or digits in (None, _FLOAT32_DIGITS)):
        return text
    if fills_the_bits or (digits and digits <= 4):
        return format(Decimal(roundings[(digits or _FLOAT32_DIGITS) - 1]), "f")
    return text


def _in_32_bits(value: float) -> float:
    return struct.unpack("f", struct.pack("f", value))[0]

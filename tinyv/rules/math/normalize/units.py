"""Units, percent and degree signs, currencies and number bases: whatever is written beside a value."""

import math
import re
from fractions import Fraction

from tinyv.rules.math.normalize.words import QUALIFYING, is_word

# Put before upright text by `tidy`: 5\text{m} is five metres, and 5m is five times m.
UNIT_MARK = "¦"
UNIT_LETTERS = set("msghLlJNWVAKCF")

# For each dimension, the size of each unit and its spellings. The first spelling is its name.
_DIMENSIONS = {
    "length": {
        "nm nanometer nanometre": 1e-9, "mm millimeter millimetre": 1e-3, "cm centimeter centimetre": 0.01,
        "dm decimeter": 0.1, "m meter metre": 1, "km kilometer kilometre": 1e3, "inch in inches": 0.0254,
        "ft foot feet": 0.3048, "yd yard": 0.9144, "mi mile": 1609.344,
    },
    "time": {
        "ms millisecond": 1e-3, "s sec second": 1, "min minute": 60, "h hr hour": 3600, "day": 86400,
        "week": 604800, "month": 2628000, "yr year": 31536000,
    },
    "mass": {
        "mg milligram": 1e-3, "g gram": 1, "kg kilogram": 1e3, "ton tonne": 1e6, "oz ounce": 28.35, "lb pound": 453.6,
    },
    "volume": {"mL ml milliliter millilitre": 1e-3, "L l liter litre": 1, "gal gallon": 3.785, "quart": 0.9463},
    "angle": {"° deg degree": math.pi / 180, "rad radian": 1},
    "speed": {"m/s": 3.6, "km/h kmph kph": 1, "mi/h mph": 1.609344},
    "money": {"dollar usd": 1, "cent ¢": 0.01, "euro €": 1, "£": 1, "yuan ¥": 1, "rupee rs ₹": 1},
    "energy": {"J joule": 1, "kJ kilojoule": 1e3, "eV": 1.602e-19, "cal calorie": 4.184, "erg": 1e-7},
    "force": {"N newton": 1, "kN": 1e3},
    "power": {"W watt": 1, "kW kilowatt": 1e3},
    "frequency": {"Hz hertz": 1, "kHz": 1e3, "MHz": 1e6},
    "pressure": {"Pa pascal": 1, "kPa": 1e3, "atm": 101325},
}  # fmt: skip
_NAMES = {spelling: group.split()[0] for sizes in _DIMENSIONS.values() for group in sizes for spelling in group.split()}
_SIZES = {group.split()[0]: (kind, size) for kind, sizes in _DIMENSIONS.items() for group, size in sizes.items()}

_CURRENCY = re.compile(rf"(?P<sign>-?) ?(?:{UNIT_MARK}(?=dollar))?(?P<unit>dollar|[€£¥₹]|Rs\.?) ?(?=[-\d.\\])")
_BASE = re.compile(r"\(?(?P<digits>\d[\dA-F.]*|[\dA-F]{2,})\)?(?:_\{\(?(?P<base>\d+)\)?\}| ¦?\(?base (?P<word>\d+)\)?)")
_ORDINAL = re.compile(rf"(?P<number>\d+)(?: ?{UNIT_MARK}?|\^\{{ ?)(?:st|nd|rd|th)\b(?: ?\}})? ?(?P<noun>.*)")
_UNIT_START = re.compile(rf"(?:(?<=[\d}})])|(?<=\\pi)) ?(?=[%°¢€£{UNIT_MARK}]|[a-zA-Z]{{2}}|[mg]/[a-zA-Z])")
_UNIT_TEXT = re.compile(rf"(?:[a-zA-Z%°¢€£{UNIT_MARK} ./]|-(?=[a-z]{{3}})|\\cdot|\^\{{-?\d\}})+")
_CLAUSE = re.compile(r"\b(?:and|for|when|where|with|at)\b")
_MAX_UNIT_WORDS = 4
_POWER_WORDS = {"square": "^{2}", "sq": "^{2}", "cubic": "^{3}", "cu": "^{3}"}


def split_unit(text: str) -> tuple[str, str]:
    """Return a value and the canonical name of its unit, which is empty if it has none."""
    if base := _BASE.fullmatch(text):
        return base["digits"], f"base {base['base'] or base['word']}"
    unit = ""
    if currency := _CURRENCY.match(text):
        text, unit = currency["sign"] + text[currency.end() :], _name(currency["unit"].rstrip("."))
    text = re.sub(rf"(?<=[\d}}]) ?\( ?{UNIT_MARK}?([a-zA-Z]{{2,}}(?:\^\{{\d\}})?) ?\)$", r" \1", text)  # 5 (cm)
    if (ordinal := _ORDINAL.fullmatch(text)) and (not ordinal["noun"] or _is_unit(ordinal["noun"])):
        return ordinal["number"], "th"
    for start in _UNIT_START.finditer(text):
        value, rest = text[: start.start()], text[start.end() :]
        if _is_unit(rest) and not re.search(r"\\(?:sin|cos|tan|cot|sec|csc)[^°]*$", value if "°" in rest else ""):
            return value, unit or _canonical(rest)
    return text, unit


def named_unit(word: str) -> str | None:
    """The known unit that a word of a question names."""
    name = _name(word)
    return name if name in _SIZES and len(word) > 1 and word != "in" else None


def are_rival_units(first: str, second: str) -> bool:
    """Whether two known units measure the same thing in different sizes."""
    first, second = first.partition("^")[0], second.partition("^")[0]
    return first in _SIZES and second in _SIZES and first != second and _SIZES[first][0] == _SIZES[second][0]


def unit_ratio(first: str, second: str) -> Fraction | None:
    """What a value in the first unit is multiplied by to be in the second. No unit is a share, or radians."""
    if {first, second} == {"%", ""}:
        return Fraction(1, 100) if first else Fraction(100)
    if {first, second} == {"°", ""}:
        first, second = first or "rad", second or "rad"
    (first, _, power), (second, _, other_power) = first.partition("^"), second.partition("^")
    if not are_rival_units(first, second) or power != other_power or power not in ("", "{2}", "{3}"):
        return None
    return Fraction(_SIZES[first][1] / _SIZES[second][1]) ** int(power.strip("{}") or 1)


def conversion_factors(unit: str) -> list[float] | None:
    """What a value in `unit` may be multiplied by in a change of unit. None for an unknown unit."""
    name, _, power = unit.partition("^")
    if name not in _SIZES or power not in ("", "{2}", "{3}"):
        return None
    kind, size = _SIZES[name]
    exponent = int(power.strip("{}") or 1)
    return [(size / other) ** exponent for other in _DIMENSIONS[kind].values() if other != size]


def _is_unit(text: str) -> bool:
    if text.lstrip(UNIT_MARK) == "times":
        return True
    if not _UNIT_TEXT.fullmatch(text) or QUALIFYING.search(text) or _CLAUSE.search(text):
        return False
    first, *others = re.findall(r"[a-zA-Z]+|[%°¢€£]", text) or [""]
    if len(others) >= _MAX_UNIT_WORDS:
        return False
    # A lone letter after the unit, as in "5 meters x", would be a variable.
    if any(len(word) == 1 and word not in UNIT_LETTERS and word not in "ap°" for word in others):
        return False
    return (
        text.startswith((UNIT_MARK, "%", "m/", "g/"))
        or _name(first) in _SIZES
        or (len(first) > 2 and is_word(first))
        or first in _POWER_WORDS
    )


def _canonical(text: str) -> str:
    text = re.sub(r"\bper\b", "/", text.replace(UNIT_MARK, " ").replace(".", ""))
    text = re.sub(r"\b(square|sq|cubic|cu) +([a-zA-Z]+)", lambda m: m[2] + _POWER_WORDS[m[1]], text)
    return re.sub(r"[a-zA-Z]+|[¢€£]", lambda word: _name(word[0]), text).replace(" ", "")


def _name(word: str) -> str:
    lower = word.lower() if len(word) > 3 or word == "Rs" else word
    singular = lower.removesuffix("s") if len(lower) > 2 else lower
    return _NAMES.get(lower) or _NAMES.get(singular) or singular

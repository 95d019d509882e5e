"""Units, percent and degree signs and currencies: their names, their sizes, and where one starts after a value."""

import math
import re
from fractions import Fraction
from functools import lru_cache

from tinyv.rules.math.read.tokens import Tokens, outside_brackets, spell, texts
from tinyv.rules.math.read.vocabulary import QUALIFIERS

# For each dimension, the spellings of each unit and its size. The first spelling is its name.
_DIMENSIONS: dict[str, dict[str, float]] = {
    "length": {
        "nm nanometer nanometre": 1e-9, "mm millimeter millimetre 毫米 мм": 1e-3, "dm decimeter 分米 дм": 0.1,
        "cm centimeter centimetre zentimeter centimetro 厘米 см сантиметров": 0.01,
        "m meter metre metro 米 м метров": 1, "km kilometer kilometre kilometro 千米 公里 км километров": 1e3,
        "inch in inches": 0.0254, "ft foot feet": 0.3048, "yd yard": 0.9144, "mi mile": 1609.344,
    },
    "time": {
        "ms millisecond": 1e-3, "s sec second sekunden seconde segundo 秒 сек секунд": 1,
        "min minute minuten minuto 分钟 мин минут минуты": 60, "h hr hour stunden heure hora 小时 ч часа часов": 3600,
        "day tage jour dia 天 дня дней": 86400, "week": 604800, "month": 2628000, "yr year": 31536000,
    },
    "mass": {
        "mg milligram": 1e-3, "g gram gramm gramme gramo 克 г граммов": 1, "oz ounce": 28.35, "lb pound": 453.6,
        "kg kilogram kilogramm kilogramme kilogramo 千克 公斤 кг килограммов": 1e3, "ton tonne 吨": 1e6,
    },
    "volume": {"mL ml milliliter millilitre 毫升 мл": 1e-3, "L liter litre 升 л": 1, "gal gallon": 3.785},
    "angle": {"° deg degree 度 градусов градуса": math.pi / 180, "rad radian": 1},
    "speed": {"m/s": 3.6, "km/h kmph kph": 1, "mi/h mph": 1.609344},
    "money": {"dollar usd ¤": 1, "cent ¢": 0.01, "euro €": 1, "£": 1, "yuan ¥ 元": 1, "rupee Rs ₹": 1},
    "energy": {"J joule": 1, "kJ kilojoule": 1e3, "eV": 1.602e-19, "keV": 1.602e-16, "MeV": 1.602e-13,
               "GeV": 1.602e-10, "cal calorie": 4.184, "kcal": 4184, "erg": 1e-7},
    "force": {"N newton": 1, "kN": 1e3},
    "power": {"W watt": 1, "kW kilowatt": 1e3, "MW": 1e6},
    "frequency": {"Hz hertz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9},
    "pressure": {"Pa pascal": 1, "kPa": 1e3, "atm": 101325},
    "temperature": {"kelvin": 1, "°C celsius": 1, "°F fahrenheit": 1},
    "voltage": {"V volt": 1, "mV": 1e-3, "kV": 1e3},
    "amount": {"mol mole": 1},
}  # fmt: skip
_NAMES = {spelling: group.split()[0] for sizes in _DIMENSIONS.values() for group in sizes for spelling in group.split()}
_SIZES = {group.split()[0]: (kind, size) for kind, sizes in _DIMENSIONS.items() for group, size in sizes.items()}
# What any number may be said to count.
_GENERAL = {"%", "th", "unit", "times", "way", "old", "total", "all", "altogether", "ед", "единиц", "个"}
_POWERS = {"square": "^2", "sq": "^2", "cubic": "^3", "cu": "^3", "平方": "^2", "立方": "^3"}
_UNIT_SIGNS = {"%", "°", "¢", "€", "£"}
_CURRENCIES = {"¤", "€", "£", "¥", "₹", "Rs"}
_ENDINGS = {"st": "th", "nd": "th", "rd": "th", "units": "unit", "ways": "way"}
_PLAIN_VOWELS = str.maketrans("éèíóô", "eeioo")
_MAX_WORDS = 5
_CLAUSES = {"when", "where", "if", "at", "for", "with", "is", "are"}
_WHEREABOUTS = re.compile(r"(?<=[a-z]{3})(?: left| remaining)?(?: (?:in|on|at) the [a-z]+)?$")
_PIECE = re.compile(r"平方|立方|°[CF]\b|[^\W\d_]+|[%°¢€£/]|\^-?\d")


@lru_cache(maxsize=4096)
def unit_name(word: str) -> str:
    """The name of the known unit that a word spells, or the empty string."""
    lower = (word.lower() if len(word) > 3 else word).translate(_PLAIN_VOWELS)
    return _NAMES.get(lower) or (_NAMES.get(lower.removesuffix("s"), "") if len(word) > 2 else "")


def split_unit(tokens: Tokens, variables: frozenset[str]) -> tuple[Tokens, str]:
    """A value and its unit, which is a known one's name or else the words as they stand."""
    signed = tokens[0].text == "-"
    length = 2 + (texts(tokens[signed + 2 : signed + 3]) == (".",)) if spell(tokens[signed:][:2]) == "Rs" else 1
    if (sign := spell(tokens[signed : signed + length]).rstrip(".")) in _CURRENCIES and tokens[signed + length :]:
        value, unit = split_unit(tokens[signed + length :], variables)
        return [*tokens[:signed], *value], unit or unit_name(sign)
    for place in list(outside_brackets(tokens))[1:]:
        if tokens[place - 1].text not in "+-·×/^_" and (unit := _unit(tokens[place:], variables)):
            return tokens[:place], unit
    return tokens, ""


def unknown_words(unit: str) -> list[str]:
    return [word for word in _PIECE.findall(unit) if word.isalpha() and word not in _SIZES and word not in _GENERAL]


def base_unit(unit: str) -> str:
    return unit.partition("^")[0] if "/" not in unit else unit


def is_known(unit: str) -> bool:
    return base_unit(unit) in _SIZES


def are_rivals(first: str, second: str) -> bool:
    """Whether two known units measure the same thing in different sizes."""
    first, second = base_unit(first), base_unit(second)
    return first in _SIZES and second in _SIZES and first != second and _SIZES[first][0] == _SIZES[second][0]


def unit_ratio(first: str, second: str) -> Fraction | None:
    """What a value in the first unit is multiplied by to be in the second."""
    power = first.partition("^")[2]
    if not are_rivals(first, second) or power != second.partition("^")[2] or power not in ("", "2", "3"):
        return None
    return (Fraction(str(_SIZES[base_unit(first)][1])) / Fraction(str(_SIZES[base_unit(second)][1]))) ** int(power or 1)


def conversion_factors(unit: str) -> list[float]:
    """What a value in `unit` may be multiplied by in a change of unit."""
    (kind, size), power = _SIZES.get(base_unit(unit), ("", 1)), {"2": 2, "3": 3}.get(unit.partition("^")[2], 1)
    return [(size / other) ** power for other in _DIMENSIONS.get(kind, {}).values() if other != size]


def _unit(tokens: Tokens, variables: frozenset[str]) -> str:
    first = tokens[0]
    if first.text in ("(", "^", r"\frac"):  # 5 (cm), 15^{th} and \frac{km}{h}
        inner = [token for token in tokens[1:] if token.text != "{"]
        if not any(token.kind == "word" or token.upright for token in inner[:1]) and first.text == r"\frac":
            return ""
        text = spell(inner).replace("}", "/" * (first.text == r"\frac"), 1)
    elif first.kind in ("word", "letter") or first.text in (*_UNIT_SIGNS, "min", "sec"):
        text = spell(tokens)
    else:
        return ""
    text = text.replace("{", "").replace("}", "").replace(" per ", "/").replace("° ", "°")
    text = text if QUALIFIERS & set(text.split()) else _WHEREABOUTS.sub("", text)
    if _PIECE.sub("", text).strip(" .·-()"):
        return ""
    pieces = _PIECE.findall(text)
    names = [_ENDINGS.get(piece) or unit_name(piece) or (piece.lower() if piece[2:] else piece) for piece in pieces]
    words = sum(name[0] not in "/^" for name in names)
    if not 0 < words <= _MAX_WORDS or names[0] in _CLAUSES or not _is_unit_of(tokens, pieces, names, variables):
        return ""
    for place, name in enumerate(names[:-1]):
        if name in _POWERS:
            names[place : place + 2] = names[place + 1], _POWERS[name]
    unit = " ".join(names).replace(" /", "/").replace("/ ", "/").replace(" ^", "^")
    return "th" if names[0] == "th" and names[1:] in (["day"], ["place"], ["term"]) else unit


def _is_unit_of(tokens: Tokens, pieces: list[str], names: list[str], variables: frozenset[str]) -> bool:
    """Letters in italics are a unit only if they spell a known one, and are not the question's variables."""
    first = next((token for token in tokens if token.kind != "sign" or token.text in _UNIT_SIGNS), tokens[0])
    if tokens[0].text == "^":
        return names[0] == "th"
    if first.kind == "function":  # 5 sec is a time, and 5 sec x is not.
        return first.text in ("min", "sec") and not any(token.kind == "letter" for token in tokens)
    if first.kind != "letter":
        return first.kind == "word" or not any(len(name) == 1 and name.isalpha() for name in names[1:])
    if first.upright:
        return pieces[0] not in ("e", "i", "π") and (len(pieces[0]) > 1 or pieces[0] in _NAMES or pieces[0].isupper())
    is_set_off = bool(first.gap) or len(pieces[0]) > 1 or pieces[0].isupper() or pieces[1:2] == ["/"]
    are_known = all(name in _SIZES or name in ("th", "/") or name[0] == "^" or len(name) > 2 for name in names[1:])
    is_known = names[0] in _SIZES or names[0] in ("th", "sq")
    are_factors = set(pieces[0]) <= variables or (not first.gap and set(pieces[0]) & variables)  # The force 2mg
    return is_known and are_known and is_set_off and not are_factors

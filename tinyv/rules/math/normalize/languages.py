"""The few words of other languages that change how an answer is read: "or", "and", multipliers and units."""

import re
from decimal import Decimal

from tinyv.rules.math.normalize.units import UNIT_MARK

_JOINTS = {
    "or": "или либо або oder ou oppure ovvero veya lub albo nebo eller atau hoặc vagy sau tai ή "
    "או أو یا या 또는 혹은 หรือ",
    "and": "и und et sowie oraz ve dan và καί και 그리고",
}
_JOINT = {word: joint for joint, words in _JOINTS.items() for word in words.split()}
_JOINT_WORD = re.compile(rf"(?<=[ ,(\d}}])(?:{'|'.join(_JOINT)})(?=[ \d\\-])")
_UNSPACED_OR = re.compile("或者是?|或是?|还是|または|又は|もしくは|あるいは")
_UNSPACED_AND = re.compile("以及|[且和与及]|および|かつ")
# Alone, these letters are words only where they are typeset as text.
_ONE_LETTER = re.compile(r"(?<=[\d})\]])\s*\\(?:text|mbox)\s*\{\s+([oóuye])\s+\}")

_MULTIPLIERS = {"百": 2, "千": 3, "万": 4, "十万": 5, "百万": 6, "千万": 7, "亿": 8, "万亿": 12}
_MULTIPLIED = re.compile(
    rf"(?<![\d.])(\d+(?:\.\d+)?) ?({'|'.join(sorted(_MULTIPLIERS, key=len, reverse=True))})(?![\d克瓦分]|米$)"
)
_UNITS = {
    "mm": "毫米 мм", "cm": "厘米 см", "dm": "分米 дм", "m": "米 м", "km": "千米 公里 км",
    "g": "克 г", "kg": "千克 公斤 кг", "ton": "吨", "s": "秒 сек", "min": "分钟 мин", "h": "小时 ч", "day": "天",
    "mL": "毫升 мл", "L": "升 л", "yuan": "元", "deg": "度", "km/h": "千米/时 千米/小时 км/ч", "m/s": "米/秒 м/с",
}  # fmt: skip
_UNIT = {spelling: name for name, spellings in _UNITS.items() for spelling in spellings.split()}
_POWERS = {"平方": "^{2}", "立方": "^{3}"}
_NOUN = re.compile(
    r"(?<=[\d}])(?: ?\()? ?(平方|立方)?([一-鿿/]{1,5}|[а-яё/]{1,14})\.?\)?(?=(?:\^\{\d\})? ?(?:$|[,;]|or |and ))"
)
# As in English, a word that changes or withdraws the number before it is no unit.
_QUALIFYING = re.compile(
    r"[不非没无错负半多少余倍成折约零一二两三四五六七八九十百万亿]|千(?![米克瓦])|以[上下内外]|左右|分之|次方|^[平立]方$|^/|"
    r"^(?:не|нет|боль?[шл]|мень?[шe]|менее|тыс|млн|млрд|милли[оа]|сот|десят|полов|трет|четверт|квадрат$|куб$)"
)


def with_one_letter_joints(text: str) -> str:
    return _ONE_LETTER.sub(lambda word: " or " if word[1] in "oóu" else " and ", text)


def translated(text: str) -> str:
    r"""For text whose \text{} has been unwrapped."""
    text = _JOINT_WORD.sub(
        lambda word: f" {_JOINT[word[0]]} ", re.sub(rf"{UNIT_MARK}(?=(?:{'|'.join(_JOINT)}) )", "", text)
    )
    if text.isascii():
        return text
    text = _UNSPACED_AND.sub(" and ", _UNSPACED_OR.sub(" or ", text))
    text = _MULTIPLIED.sub(lambda number: f"{Decimal(number[1]).scaleb(_MULTIPLIERS[number[2]]):f}", text)
    return _NOUN.sub(_as_unit, " ".join(text.split()))


def _as_unit(noun: re.Match[str]) -> str:
    if _QUALIFYING.search(noun[2]) or (noun[0].count("(") != noun[0].count(")")):
        return noun[0]
    return f" {UNIT_MARK}{_UNIT.get(noun[2], 'units')}{_POWERS.get(noun[1], '')}"

"""Multiple choice. An option may be given by its letter, by its value or by both, and then the two must agree."""

import re
from collections.abc import Callable
from typing import NamedTuple

from tinyv.rules.math.hints import Hints
from tinyv.rules.math.normalize.brackets import enclosure
from tinyv.rules.math.normalize.tidy import squash
from tinyv.rules.math.normalize.units import UNIT_MARK
from tinyv.types import Outcome

Compare = Callable[[str, str], Outcome]

_LEAD = re.compile(
    r"^(?:only |(?:the )?(?:final |correct )?(?:answer|option|choice|statement)s?(?: is| are)?:? |选项?)+", re.I
)
_LETTER = r"\(? ?([A-Ja-j]) ?\)?"
_LETTERS = re.compile(rf"{_LETTER}(?:(?:[ ,;/&]|\bor\b|\band\b)+{_LETTER})*\.?|[A-J]{{2,}}")
_LETTER_FIRST = re.compile(
    r"(?:\( ?([A-Ja-j]) ?\)[:.,]?|([A-Ja-j])(?: ?[:)]|\.(?= ))|([A-J])(?:,| -)? (?=[\d(\\])) ?(?P<value>.+)"
)
_LETTER_LAST = re.compile(
    r"(?P<value>.+?),? ¦?(?:\((?:option |choice )?([A-J])\)|(?:option|choice) \(?([A-J])\)?)", re.I
)
_ANOTHER_LETTER = re.compile(r"(?<![\w\\])\(?[A-J][):]|\([a-j]\)|\b(?:or|and|maybe|also) \(?[A-J]\b")


class _Pick(NamedTuple):
    letters: frozenset[str]
    value: str = ""
    is_hedged: bool = False
    has_parts: bool = False


def compare_choices(reference: str, answer: str, hints: Hints, compare: Compare) -> Outcome | None:
    """None unless the question has options, and one of the two texts names an option by its letter."""
    expected, given = _read_pick(reference), _read_pick(answer)
    if not (expected.letters or given.letters):
        return None
    options = hints.options
    if not options:
        return _without_options(reference, given, hints)
    expected, given = (
        pick
        if pick.letters <= set(options) and squash(text) not in map(squash, options.values())
        else _Pick(frozenset(), text)
        for pick, text in ((expected, reference), (given, answer))
    )
    # In "find (a) the area and (b) the perimeter" the letters mark parts, and the reference has a value for each.
    if expected.has_parts or (given.has_parts and not given.is_hedged and not expected.letters):
        return None
    if expected.letters and expected.value and compare(options[min(expected.letters)], expected.value) != "equal":
        return None
    right = expected.letters or _with_value(expected.value, options, compare)
    if not right or not (expected.letters or given.letters):
        return None
    if len(right) > 1 and not expected.letters:
        return "equal" if len(given.letters) == 1 and given.letters <= right and not given.value else None
    if given.letters and (given.letters != right or given.is_hedged != expected.is_hedged):
        # With a value for each letter, "(a) True, (b) False" may come to the same.
        return "undecided" if given.value and len(given.letters) > 1 else "different"
    if not given.value:
        return "equal"
    if len(right) > 1:
        return "undecided"
    outcome = compare(options[min(right)], given.value)
    if outcome != "equal" and expected.value and compare(expected.value, given.value) == "equal":
        return "equal"
    named = _with_value(given.value, options, compare)
    if named and not named & right:
        return "different"
    # Where several options have one value, as in "which is in lowest terms?", the value picks none of them.
    return "undecided" if outcome == "equal" and named != right and not given.letters else outcome


def _read_pick(text: str) -> _Pick:
    text = _LEAD.sub("", text[1:-1].strip() if enclosure(text) == "{}" else text)
    if _LETTERS.fullmatch(text):
        named = re.findall("[A-J]", re.sub(r"\b(?:or|and)\b", "", text).upper())
        return _Pick(frozenset(named), is_hedged=" or " in text)
    if both := _LETTER_FIRST.fullmatch(text) or _LETTER_LAST.fullmatch(text):
        value = both["value"].strip(f" {UNIT_MARK}")
        letter = next(group for group in both.groups() if group and group != both["value"])
        others = [re.findall("[A-Ja-j]", mark)[-1] for mark in _ANOTHER_LETTER.findall(value)]
        is_verdicts = bool(re.search(r"\b(?:true|false|(?:in)?correct|wrong|not?)\b", value, re.IGNORECASE))
        letters = frozenset(map(str.upper, [letter, *others]))
        return _Pick(
            letters,
            value if is_verdicts or not others else "",
            is_hedged=bool(others) and " or " in value,
            has_parts=bool(others),
        )
    return _Pick(frozenset(), text)


def _with_value(value: str, options: dict[str, str], compare: Compare) -> frozenset[str]:
    same_text = frozenset(letter for letter, option in options.items() if squash(option) == squash(value))
    return same_text or frozenset(letter for letter, option in options.items() if compare(option, value) == "equal")


def _without_options(reference: str, given: _Pick, hints: Hints) -> Outcome | None:
    if not re.fullmatch(r"\(?[A-E]\)?", squash(reference)) or not given.letters:
        return None
    if len(given.letters) > 1 and not given.value:
        return "different"
    # Where there are no options to check a letter against, "(C) 2" would be a guess of both C and 2.
    return "different" if given.value and not hints.may_have_options else None

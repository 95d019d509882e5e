"""Compare two single values: numbers with or without units, ratios, formulas, choices or words."""

import re
from fractions import Fraction
from typing import Any

from tinyv.rules.math.compare.constants import compare_constants, scaled
from tinyv.rules.math.compare.evaluation import NoValue, evaluate, inexact
from tinyv.rules.math.compare.sampling import agree, variables
from tinyv.rules.math.hints import Hints
from tinyv.rules.math.normalize.brackets import enclosure, split_outside
from tinyv.rules.math.normalize.tidy import squash
from tinyv.rules.math.normalize.units import UNIT_MARK, are_rival_units, split_unit
from tinyv.rules.math.normalize.words import compare_words, has_words
from tinyv.rules.math.parse.formulas import read_formula
from tinyv.rules.math.parse.literals import Constant, read_literal
from tinyv.types import Outcome

_CLOCK = re.compile(r"(?P<hour>[0-2]?\d):(?P<minute>[0-5]\d)(?: ?¦? ?(?P<half>[ap])\.? ?m)?", re.IGNORECASE)
_PERCENT = Fraction(1, 100)
_ABOUT_PERCENTAGES = (
    r"per ?cent|%|％|probab|chance|\brate|profit|gain|loss|interest|discount|concentrat|efficien|yield|error|share|"
    "百分|率|процент|porcent|pourcent|prozent"
)


def compare_scalars(reference: str, answer: str, hints: Hints) -> Outcome:
    if squash(reference) == squash(answer):
        return "equal" if answer else "undecided"
    if {reference, answer} <= set("ABCDE"):
        return "different"
    if ":" in reference + answer:
        return _compare_with_colons(reference, answer, hints)
    reference, answer = with_bare_unit_marked(reference, hints), with_bare_unit_marked(answer, hints)
    (expected, expected_unit), (given, given_unit) = split_unit(reference), split_unit(answer)
    if expected_unit == given_unit:
        return _compare_values(expected, given, hints)
    if (expected_unit and given_unit) and {expected_unit, given_unit} != {"°", "rad"}:
        return "undecided"
    unit = expected_unit or given_unit
    if "%" in (expected_unit, given_unit):
        return _compare_percentage(expected, given, bool(expected_unit), hints)
    if "°" in (expected_unit, given_unit) and (r"\pi" in expected + given or (expected_unit and given_unit)):
        outcome = _compare_values(_in_radians(reference), _in_radians(answer), hints)
        # The value without a sign may be in degrees too.
        return "undecided" if outcome == "different" != _compare_values(expected, given, hints) else outcome
    is_product = UNIT_MARK not in answer and answer.endswith(unit) and unit.isalpha() and set(unit) <= hints.variables
    if given_unit and (is_product or _contradicts_question(given_unit, hints)):  # 2mg may be 2 m g.
        return "undecided"
    # A unit may be left out of a number. Beside a formula it might be a factor.
    if unit != "°" and read_constant(expected if given_unit else given) is None and not unit.startswith("base"):
        return "undecided"
    return _compare_values(expected, given, hints, unit)


def read_constant(text: str) -> Constant | None:
    if literal := read_literal(text):
        return literal
    formula = read_formula(text)
    if formula is None or variables(formula):
        return None
    try:
        return Constant(evaluate(formula, {}))
    except NoValue:
        return None


def with_bare_unit_marked(text: str, hints: Hints) -> str:
    bare = re.fullmatch(r"([-\d.]+) ?(([mgshLJNW])(?:\^\{[23]\})?)", text)
    return f"{bare[1]} {UNIT_MARK}{bare[2]}" if bare and hints.uses_as_unit(bare[3]) else text


def _compare_values(reference: str, answer: str, hints: Hints, unit: str = "") -> Outcome:
    if squash(reference).removeprefix("+") == squash(answer).removeprefix("+"):
        return "equal"
    if has_words(reference) and has_words(answer) and "_" not in reference:
        return compare_words(reference.replace(UNIT_MARK, ""), answer.replace(UNIT_MARK, ""))
    expected, given = read_constant(reference), read_constant(answer)
    if expected and given:
        outcome = compare_constants(expected, given, hints, unit)
        return "undecided" if outcome == "different" and is_ambiguous(f"{reference}; {answer}") else outcome
    formulas: list[Any] = [read_formula(reference), read_formula(answer)]
    if formulas[0] is None or formulas[1] is None:
        return "undecided"
    same = formulas[0] == formulas[1] or (variables(*formulas) and agree(formulas[0], formulas[1], hints))
    return "equal" if same else "undecided"


def _in_radians(angle: str) -> str:
    value, unit = split_unit(angle)
    return rf"({value})\cdot\frac{{\pi}}{{180}}" if unit == "°" else value


def is_ambiguous(text: str) -> bool:
    """Whether values have a second reading: a bare log, 1/2pi, [x] as a floor, sin 30, or an unknown function."""
    return bool(
        re.search(r"\\log(?!_)|/ ?[\d.]+ ?[\\(a-z]|\[|\\(?:arc)?(?:sin|cos|tan|cot)|(?<![a-z\\])[a-zA-Z] ?\(", text)
    )


def _compare_percentage(reference: str, answer: str, sign_on_reference: bool, hints: Hints) -> Outcome:
    expected, given = read_constant(reference), read_constant(answer)
    if not expected or not given:
        return "undecided"
    as_shares = (scaled(expected, _PERCENT), given) if sign_on_reference else (expected, scaled(given, _PERCENT))
    by_share, by_digits = compare_constants(*as_shares, hints), compare_constants(expected, given, hints)
    if not sign_on_reference:
        # An answer has one meaning, or 200% would be a guess of both 2 and 200. The question says which.
        if abs(expected.value) <= 1:
            counts_digits = hints.mentions(r"(?:what|as a|in) percent")
            counts_share = True
        else:
            counts_digits = not hints.has_question or hints.mentions(_ABOUT_PERCENTAGES)
            counts_share = not counts_digits or inexact(expected.value).real % 1 != 0
        if (by_share == "equal" and counts_share) or (by_digits == "equal" and counts_digits):
            return "equal"
    elif "equal" in (by_share, by_digits):
        return "equal"
    return "different" if by_share == by_digits == "different" else "undecided"


def _contradicts_question(unit: str, hints: Hints) -> bool:
    if unit.startswith("base "):
        return unit != "base 10" and not hints.mentions("base|binary|ternary|octal|hexadecimal|_")
    return are_rival_units(unit, hints.wanted_unit)


def _compare_with_colons(reference: str, answer: str, hints: Hints) -> Outcome:
    clocks = [_CLOCK.fullmatch(text) for text in (reference, answer)]
    if clocks[0] and clocks[1] and not hints.mentions("ratio"):
        return "equal" if _same_time(clocks[0], clocks[1]) else "undecided"
    if any(clocks) and not hints.mentions("ratio|odds|proportion"):
        return "undecided"
    expected, given = _quotients(reference), _quotients(answer)
    comparable = (
        len(expected) == len(given)
        and ":" not in "".join(expected + given)
        and not hints.mentions("odds" if (":" in reference) != (":" in answer) else "score")
    )
    if not comparable:
        return "undecided"
    outcomes = {_compare_values(a, b, hints) for a, b in zip(expected, given, strict=True)}
    if "different" in outcomes and ":" in reference and ":" in answer and hints.mentions("ratio"):
        return "different"
    return "equal" if outcomes == {"equal"} else "undecided"


def _quotients(text: str) -> list[str]:
    """Each term of a ratio over its last term."""
    *terms, last = split_outside(":", text[1:-1] if enclosure(text) == "()" else text)[0]
    return [rf"\frac{{{term}}}{{{last}}}" for term in terms] or [text]


def _same_time(first: re.Match[str], second: re.Match[str]) -> bool:
    def hour(clock: re.Match[str]) -> int:
        return int(clock["hour"]) % 12 + 12 * (clock["half"] in "pP") if clock["half"] else int(clock["hour"])

    half_left_out = not (first["half"] and second["half"]) and int(first["hour"]) == int(second["hour"])
    return first["minute"] == second["minute"] and (half_left_out or hour(first) == hour(second))

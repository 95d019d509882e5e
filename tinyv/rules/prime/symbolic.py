"""`verifier_rule: prime`: tuples and formulas. The original calls eval(); this reads them with our own parser."""

import re

from tinyv.rules.math.compare.sampling import agree
from tinyv.rules.math.evaluation import constant
from tinyv.rules.math.read.formulas import Node, parse_formula
from tinyv.rules.math.read.task import read_task
from tinyv.rules.math.read.tokens import tokenize, without_dollars
from tinyv.rules.prime.textual import as_number, numbers_match, strip_units

_MAX_UNKNOWNS = 2
_GROUP = r"\{((?:[^{}]|\{[^{}]*\})*)\}"


def compare(reference: str, answer: str) -> bool:
    expected, given = _flatten(strip_units(reference)), _flatten(strip_units(answer))
    if expected == given:
        return True
    expected_items, given_items = _items(expected), _items(given)
    same_shape = len(expected_items) == len(given_items) and (
        len(expected_items) == 1 or expected[0] + expected[-1] == given[0] + given[-1]
    )
    return (same_shape and all(map(_same_item, expected_items, given_items))) or _same_numbers(reference, answer)


def _flatten(text: str) -> str:
    """LaTeX as plain text. As in the original, a fraction's parts get no brackets: \\frac{1+x}{2} is 1+x/2."""
    text = re.sub(r"\\left|\\right", "", text)
    for _ in range(3):
        text = re.sub(rf"\\[dt]?frac{_GROUP}{_GROUP}", r" \1/\2", text)
    return re.sub(r"(?<=\d) +(?=\d)", "+", text).strip()


def _items(text: str) -> list[str]:
    is_tuple = re.fullmatch(r"[(\[][^()\[\]]+[)\]]", text)
    return [item.strip() for item in text[1:-1].split(",")] if is_tuple else [text]


def _same_item(reference: str, answer: str) -> bool:
    if reference == answer:
        return True
    # Fractions must be in the same terms, and an integer must be given as one.
    if all(re.fullmatch(r"-?\d+/\d+\.?", text) for text in (reference, answer)):
        return False
    if _is_integer(reference) != _is_integer(answer):
        return False
    unknowns = set(re.findall("[a-z]", re.sub("sqrt|frac", "", reference + answer)))
    if len(unknowns) > _MAX_UNKNOWNS or re.search(r"\^[{(]|[√π,]", reference + answer):
        return False
    expected, given = _formula(reference), _formula(answer)
    return bool(expected and given and agree(expected, given, read_task("")))


def _formula(text: str) -> Node | None:
    return parse_formula(without_dollars(tokenize(text.rstrip(" ."))))


def _is_integer(text: str) -> bool:
    number = as_number(text)
    return number is not None and number.is_integer()


def _same_numbers(reference: str, answer: str) -> bool:
    """The second try, on the texts as they came. Only calculator notation and multiples of π are understood."""
    if "$" in reference or re.search(r"\\(?!pi)|[^ -~]", reference + answer):
        return False
    if "," in reference and "," in answer:
        expected, given = (text.strip("()[] ").split(",") for text in (reference, answer))
        return len(expected) == len(given) and all(map(_same_numbers, expected, given))
    for pi in (r"\\pi", "(3.14)"):
        formulas = [_formula(re.sub(r"\\pi", pi, text)) for text in (reference, answer)]
        values = [constant(formula) for formula in formulas if formula]
        numbers = [float(value) for value in values if value is not None and not value.imag and abs(value) < 1e300]
        if len(numbers) == 2 and numbers_match(*numbers):
            return True
    return False

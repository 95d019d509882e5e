"""Answers in words, and the options of a multiple-choice question."""

from tinyv.rules.math import decisions as say
from tinyv.rules.math.compare.table import compare, compares
from tinyv.rules.math.decisions import Decision
from tinyv.rules.math.read.formulas import parse_formula
from tinyv.rules.math.read.task import Task
from tinyv.rules.math.read.tokens import tokenize
from tinyv.rules.math.read.values import (
    BARE,
    Choice,
    Collection,
    Expression,
    Number,
    Prose,
    Reals,
    Single,
    Value,
    unnamed,
)
from tinyv.rules.math.read.vocabulary import OPPOSITES

_USUAL_LETTERS = set("ABCDE")
_ARITHMETIC, _PARTS_OF_A_NUMBER = {"×", "·", "÷", "+", "times"}, {"^", "/", r"\frac"}


@compares(Prose, Single | Reals)
@compares(Single | Reals, Prose)
def compare_prose(expected: Value, given: Value, task: Task) -> Decision:
    """The table is reached only by values that are not the same."""
    words = given.words if isinstance(given, Prose) else ()
    numbers = [Number(formula) for word in words if word[0].isdigit() and (formula := parse_formula(tokenize(word)))]
    is_a_sum = len(numbers) > 1 and _ARITHMETIC & set(words) and not _PARTS_OF_A_NUMBER & set(words)
    is_plain = isinstance(expected, Number) and expected.notation
    if is_a_sum and is_plain and not {compare(expected, number, task) for number in numbers} & {say.SAME, say.NEAR}:
        return say.UNFINISHED  # 238 rows × 57 seats
    return say.OTHER if opposes(expected, given) else say.PROSE


def opposes(first: Value, second: Value) -> bool:
    """One is a bare yes or no, and the other opens with the opposite: "No, it is not"."""
    openings = [value.items[0] if isinstance(value, Collection) else value for value in (first, second)]
    words = [value.words for value in openings if isinstance(value, Prose) and value.words]
    if len(words) < 2 or not any(isinstance(value, Prose) and len(value.words) == 1 for value in (first, second)):
        return False
    are_openings = all(each[1:2] in ((), (".",), (":",), ("!",), ("because",), ("since",)) for each in words)
    return are_openings and {{"true": "yes", "false": "no"}.get(each[0], each[0]) for each in words} in OPPOSITES


def compare_choices(expected: Value, given: Value, task: Task) -> Decision | None:
    """None unless one of the two picks an option by its letter."""
    wanted, found = _letters(expected, task), _letters(given, task)
    if not (wanted or found):
        return None
    said = given.value if isinstance(given, Choice) else None
    option = task.options.get("".join(found))
    if said and option and not (decision := compare(option, said, task)).is_equal:
        return say.CONTRADICTION if decision.is_different else decision
    target = (expected.value if isinstance(expected, Choice) else None) or task.options.get("".join(wanted))
    if not wanted and len(found) > 1 and isinstance(unnamed(expected), Number):
        return say.HEDGE.unless(task.options)
    if not wanted:
        return compare(expected, stated, task) if (stated := said or option) else None
    if not found:
        decision = compare(target, given, task) if target else say.OTHER_KIND
        return decision.unless(sum(compare(each, given, task).is_equal for each in task.options.values()) > 1)
    if wanted != found:
        has_the_value = said and target and compare(target, said, task).is_equal
        return say.HEDGE if found > wanted else say.OTHER.unless(has_the_value)
    if getattr(given, "kind", "") == "or" != getattr(expected, "kind", ""):
        return say.HEDGE.doubted
    # Without the options, (C) 2 would be a guess of both C and 2.
    if target and (stated := said or option):
        return compare(target, stated, task)
    return say.OTHER_KIND if said else say.SAME


def _letters(value: Value, task: Task) -> set[str]:
    match unnamed(value) if getattr(value, "kind", "") == "words" else value:
        case Choice(letter):
            letters = [letter]
        case Expression(formula, "") if formula.op == "name":
            letters = [formula.name]
        case Prose((word,)) if word.isupper():
            letters = list(word) if list(word) == sorted(word) or task.options else []
        case Collection(items, kind) if kind in BARE:
            parts = [_letters(item, task) for item in items]
            return set().union(*parts) if all(parts) else set()
        case _:
            return set()
    known = set(task.options) or (set(letters) if isinstance(value, Choice) else _USUAL_LETTERS)
    chosen = set(map(str.upper, letters)) if task.options else set(letters)
    return chosen if chosen <= known else set()

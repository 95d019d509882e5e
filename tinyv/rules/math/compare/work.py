"""Whether an answer with the right value has done the work, and has the form that was asked for.

A calculator never slips, so a policy that is paid for 238 · 57 learns to stop calculating. Each check returns None for
an answer that passes.
"""

from collections.abc import Iterable, Iterator
from fractions import Fraction

from tinyv.rules.math import decisions as say
from tinyv.rules.math.compare.sampling import agree, common_factor
from tinyv.rules.math.compare.shapes import (
    ARITHMETIC,
    BRACKETS,
    CALCULATION,
    COMMON_FACTOR,
    FUNCTION,
    LIKE_TERMS,
    POWER,
    ROOT_BELOW,
    Shape,
    factors,
    shape,
    terms,
)
from tinyv.rules.math.decisions import Decision
from tinyv.rules.math.evaluation import is_near, same_value
from tinyv.rules.math.read.formulas import Node
from tinyv.rules.math.read.task import Task
from tinyv.rules.math.read.values import Expression, Number, Value, leaves

# The notations that serve for each form that may be asked for.
_NOTATIONS = {"mixed": {"mixed"}, "fraction": {"fraction"}, "decimal": {"decimal", "recurring", "whole"}}
_NUDGE = Fraction(1, 10)
_CLOSED = ("pow", "binom", "factorial")
_LEAST_COMPACT_EXPONENT = 4


def check_number(expected: Number, given: Number, task: Task) -> Decision | None:
    if expected.notation:
        return _check_notation(expected, given, task) if given.notation else _check_closed_form(expected, given, task)
    if task.asks("primes") and _is_in_primes(expected.formula):
        return None if _is_in_primes(given.formula) else say.OTHER_FORM
    wanted, found = shape(expected.formula), shape(given.formula)
    if task.asks("power") and expected.formula.op == "pow" != given.formula.op:
        return say.OTHER_FORM
    # Where the question has the plain number, the way of writing it is what is wanted.
    is_given = is_among(expected, [each for each in task.givens if isinstance(each, Number) and each.notation])
    if wanted.work and is_given and _numbers_in(expected.formula) != _numbers_in(given.formula):
        return say.OTHER_FORM.doubted
    if given.notation:
        return None
    has_function = found.steps[FUNCTION] and not wanted.steps[FUNCTION]
    return check_formula(expected, given, task) or (say.UNFINISHED.doubted if has_function else None)


def check_formula(expected: Number | Expression, given: Number | Expression, task: Task) -> Decision | None:
    """Where a formula of the question has the reference's value already, an equal value proves nothing."""
    wanted, found = shape(expected.formula), shape(given.formula)
    if found.is_like(wanted):
        return None
    if task.asks("factored") and _is_factored(expected.formula):
        return _check_factors(expected.formula, given.formula, task)
    extra = found.steps - wanted.steps
    asked_away = {"expanded": BRACKETS, "rationalised": ROOT_BELOW, "reduced": "reducible root"}
    if any(task.asks(form) and found.steps[step] and not wanted.steps[step] for form, step in asked_away.items()):
        return say.OTHER_FORM
    for source, is_weak in _sources(task):
        is_source = not shape(source.formula).is_like(wanted) and _has_value_of(expected, source, task)
        if is_source and (decision := _against_source(source.formula, expected.formula, given.formula, task)):
            return decision.unless(is_weak)
    if any(found.steps[step] and not wanted.steps[step] for step in (ARITHMETIC, CALCULATION)):
        return say.UNFINISHED.doubted
    is_other_form = found.form != wanted.form and task.asks("some form")
    return say.OTHER_FORM.doubted if is_other_form or (task.asks("reduced") and extra[LIKE_TERMS]) else None


def is_arithmetic(number: Number) -> bool:
    """Whether it has sums or products of plain numbers still to be worked out."""
    steps = shape(number.formula).steps
    return bool(steps[ARITHMETIC] + steps[POWER]) and not (number.notation or _is_closed_form(number.formula))


def is_among(number: Number, formulas: Iterable[Value]) -> bool:
    """Whether one of the formulas has the number's value."""
    values = (leaf.value for formula in formulas for leaf in leaves(formula) if isinstance(leaf, Number))
    return any(value is not None and same_value(number.value, value) for value in values)


def _check_notation(expected: Number, given: Number, task: Task) -> Decision | None:
    """Of two plain numbers."""
    if task.asks("scientific") and _is_scientific(expected) and not _is_scientific(given):
        return say.OTHER_FORM
    if given.notation == expected.notation and given.is_reduced:
        return None
    if not given.is_reduced and expected.is_reduced:
        if given.value.denominator == 1:
            return say.UNFINISHED
        if task.asks("reduced"):
            return say.OTHER_FORM
        is_division = expected.notation == "decimal" and abs(expected.value) > 1  # 238/56 for 4.25
        if is_among(given, task.givens) or task.asks("fraction") or task.is_foreign or is_division:
            return say.RESTATED if given in task.formulas else say.OTHER_FORM.doubted
    for form, notations in _NOTATIONS.items():
        if task.asks(form) and expected.notation in notations - {"whole"} and given.notation not in notations:
            is_the_task = form != "fraction" or task.asks("reduced") or is_among(given, task.formulas)
            return say.OTHER_FORM.unless(not is_the_task)
    # The question's own number, where it may be there to be written in another way.
    is_copy = any(leaf == given for formula in task.givens for leaf in leaves(formula))
    return say.RESTATED.doubted if is_copy and given.notation != "whole" else None


def _check_closed_form(expected: Number, given: Number, task: Task) -> Decision | None:
    """For a plain number, a formula serves only if it is one that people leave as it is, such as 2^25."""
    is_converted = expected.unit != given.unit and not shape(given.formula).work  # π/4 for 45°
    is_rounded, wants_digits = not same_value(expected.value, given.value), task.asks("digits") and not is_converted
    if (wants_digits and not is_rounded) or task.precision or is_arithmetic(given):
        return say.UNFINISHED
    for source, is_weak in () if is_converted else _sources(task):
        if isinstance(source, Number) and not source.notation and source.value is not None:
            is_nudged = source.formula in given.formula.walk() and is_near(given.value, source.value, _NUDGE)
            if is_nudged or same_value(given.value, source.value):
                return say.RESTATED.unless(is_weak)
    if is_rounded:  # As π is for 3.14, and π/6 for 30°.
        return say.UNFINISHED.unless(expected.place) if wants_digits or shape(given.formula).steps[FUNCTION] else None
    if not _is_closed_form(given.formula):
        return say.UNFINISHED
    operations = [node for node in given.formula.walk() if node.op in _CLOSED]
    written = sum(len(str(number)) for number in _numbers_in(given.formula) if number != 1)
    size = max(abs(expected.value.numerator), expected.value.denominator)
    plain = _plain_numbers(given.formula)
    above = [base.op for base, power in factors(given.formula) if power > 0]
    is_quotient = above == ["factorial"] and not plain and not given.formula.has("pow", "binom")  # 52!/(5! 47!)
    is_single = len(operations) == 1 and _is_steep(operations[0]) and max(plain, default=0) < 10
    is_compact = is_quotient or is_single or size >= 10 ** (2 * written)
    may_be_the_task = task.is_foreign and set(_numbers_in(given.formula)) <= task.numbers  # "5 hoch 4"
    return None if is_compact and size > 1 and not may_be_the_task else say.UNFINISHED.doubted


def _is_closed_form(formula: Node) -> bool:
    """A product of powers, factorials and binomials of whole numbers, with one other number at most."""
    nodes = list(formula.walk())
    if not all(node.is_whole or node.op in (*_CLOSED, "mul", "div", "neg", "add") for node in nodes):
        return False
    operations = [node for node in nodes if node.op in _CLOSED]
    if any(
        each.has("add", "mul") or each.args[-1].has("div") or _numbers_in(each.args[-1]) < [Fraction(2)]
        for each in operations
    ):
        return False
    # 238!/237! and its like would turn any product into one of these.
    counts = {number for each in operations if each.op != "pow" for number in _numbers_in(each) if number > 12}
    sums = [term for node in nodes if node.op == "add" for term in node.args]
    if len(_plain_numbers(formula)) > 1 or len(sums) > 2 or (len(operations) > 1 and counts & {n + 1 for n in counts}):
        return False
    is_small = max(_numbers_in(formula)) < (10 if len(operations) == 1 else 30) and not _plain_numbers(formula)
    return any(map(_is_steep, operations)) or (bool(operations) and not sums and is_small)


def _plain_numbers(formula: Node) -> list[Fraction]:
    """Those other than 1 that are in no power, factorial or binomial."""
    if formula.op == "number" or formula.op in _CLOSED:
        return [formula.value] if formula.value > 1 else []
    return [number for argument in formula.args for number in _plain_numbers(argument)]


def _is_scientific(number: Number) -> bool:
    mantissa = next(node for node in number.formula.walk() if node.op == "number")
    return number.notation == "scientific" and (mantissa.name == "scientific" or 1 <= mantissa.value < 10)


def _is_steep(operation: Node) -> bool:
    """A square or a cube is a multiplication like any other."""
    return operation.op != "pow" or max(_numbers_in(operation.args[1]), default=0) >= _LEAST_COMPACT_EXPONENT


def _numbers_in(formula: Node) -> list[Fraction]:
    return sorted(node.value for node in formula.walk() if node.op == "number")


def _is_in_primes(formula: Node) -> bool:
    def is_prime(number: int) -> bool:
        return number in (-1, 2) or (number > 2 and all(number % factor for factor in range(2, min(number, 10**4))))

    return all(
        base.is_whole and is_prime(int(base.value)) and power % 1 == 0 < power for base, power in factors(formula)
    )


def _sources(task: Task) -> Iterator[tuple[Number | Expression, bool]]:
    """The question's formulas, each with whether it lies outside the requests."""
    for formulas, is_weak in ((task.formulas, False), (task.givens, True)):
        found = (leaf for formula in formulas for leaf in leaves(formula))
        yield from ((leaf, is_weak) for leaf in found if isinstance(leaf, Number | Expression))


def _has_value_of(expected: Number | Expression, source: Number | Expression, task: Task) -> bool:
    if isinstance(expected, Number) and isinstance(source, Number):
        return is_among(expected, [source])
    return source.formula.variables >= expected.formula.variables and agree(expected.formula, source.formula, task)


def _against_source(source: Node, expected: Node, given: Node, task: Task) -> Decision | None:
    start, wanted, found = shape(source), shape(expected), shape(given)
    if any(shape(node).is_like(start) for node in given.walk() if node.args):
        return say.RESTATED
    if _is_factored(expected) and not start.steps[BRACKETS] and not start.work:
        return _check_factors(expected, given, task)
    extra = found.steps - wanted.steps
    must_expand = len(list(terms(source))) == 1 and not wanted.steps[BRACKETS] and not expected.has("div")
    if found.work - wanted.work or (extra[BRACKETS] and must_expand) or (extra[ROOT_BELOW] and start.steps[ROOT_BELOW]):
        return say.UNFINISHED.unless(found.size < start.size and not extra[ARITHMETIC] + extra[LIKE_TERMS])
    return None if found.form == wanted.form or _has_gained(start, wanted, found) else say.UNFINISHED.doubted


def _has_gained(start: Shape, wanted: Shape, found: Shape) -> bool:
    is_simpler = found.size < start.size or bool(start.work - found.work)
    return is_simpler and found.form != start.form and found.size <= 2 * wanted.size + 1


def _is_factored(formula: Node) -> bool:
    bases = list(factors(formula))
    is_product = sum(power for base, power in bases if power > 0 and base.value != -1) > 1
    return is_product and any(base.op == "add" and power > 0 for base, power in bases)


def _check_factors(expected: Node, given: Node, task: Task) -> Decision | None:
    """Each factor of the reference must be one of the answer's, however that is written inside."""
    wanted, found = (
        [pair for pair in factors(each) if pair[0].variables and pair[1] > 0] for each in (expected, given)
    )
    extra = shape(given).steps - shape(expected).steps
    has_fewer = sum(power for _, power in found) < sum(power for _, power in wanted)
    if has_fewer or extra[COMMON_FACTOR] or not _is_factored(given):
        return say.UNFINISHED.unless(not has_fewer and (extra[LIKE_TERMS] or not task.asks("factored")))
    are_matched = all(any(common_factor(a, b, task) is not None for b, _ in found) for a, _ in wanted)
    return None if are_matched and not shape(given).work - shape(expected).work else say.UNFINISHED.doubted

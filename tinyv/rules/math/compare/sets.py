"""Compare sets of real numbers with each other, and with what may be one."""

from itertools import product

from tinyv.rules.math.compare.relations import restates
from tinyv.rules.math.compare.table import compare, compares
from tinyv.rules.math.decisions import CONDITIONS, HEDGE, NAME, OTHER, OTHER_KIND, Decision, worst
from tinyv.rules.math.evaluation import mp
from tinyv.rules.math.read.reals import as_reals, combine, contains, position
from tinyv.rules.math.read.task import Task
from tinyv.rules.math.read.values import Expression, Number, Reals, Relation, Value, leaves


@compares(Reals, Reals)
def compare_reals(expected: Reals, given: Reals, task: Task) -> Decision:
    # A set-builder's letter is its own, but x > 2 and y > 2 are two half-planes.
    if len({expected.variable, given.variable} & (task.variables | set("xyz"))) > 1:
        return NAME
    decision = OTHER
    if len(expected.spans) == len(given.spans):
        pairs = list(zip(expected.spans, given.spans, strict=True))
        decision = worst(
            compare(a, b, task) for first, second in pairs for a, b in zip(first[:2], second[:2], strict=True)
        )
        if not decision.is_different and any(first[2:] != second[2:] for first, second in pairs):
            return CONDITIONS if "monotonic" in task.hinted else OTHER
    return CONDITIONS if decision == OTHER and _may_mean_the_same(expected, given, task) else decision


@compares(Reals, Relation)
def compare_reals_with_relation(expected: Reals, given: Relation, task: Task) -> Decision:
    return restates(given, task) or OTHER_KIND


@compares(Number, Reals)
def compare_number_with_reals(expected: Number, given: Reals, task: Task) -> Decision:
    """n ≥ 4 may answer a question for the least n. Any other set is a way of guessing."""
    ends = [end for end in leaves(given) if isinstance(end, Number) and mp.isfinite(position(end))]
    if len(given.spans) == 1 and given.spans[0].low == given.spans[0].high:
        return compare(expected, ends[0], task)
    is_inside = expected.value is not None and not expected.value.imag and contains(given, position(expected))
    if any(not compare(expected, end, task).is_different for end in ends) or (is_inside and _is_narrow(given)):
        return OTHER_KIND
    return (HEDGE if is_inside else OTHER).unless(not given.spans or any(end.unit != expected.unit for end in ends))


@compares(Reals, Number | Expression)
def compare_reals_with_number(expected: Reals, given: Value, task: Task) -> Decision:
    decision = compare_number_with_reals(given, expected, task) if isinstance(given, Number) else OTHER_KIND
    return OTHER.unless("interval" not in task.hinted) if decision == HEDGE else decision


def compare_as_reals(expected: Value, given: Value, task: Task) -> Decision:
    """Where one of the two is a pair in brackets, or a finite set."""
    wanted, found = as_reals(expected), as_reals(given)
    return compare_reals(wanted, found, task) if wanted and found else OTHER_KIND


def _is_narrow(reals: Reals) -> bool:
    """2 < n < 4 is one integer."""
    return (
        len(reals.spans) == 1
        and position(reals.spans[0].high) - position(reals.spans[0].low) <= 2
        and not any(reals.spans[0][2:])
    )


def _may_mean_the_same(expected: Reals, given: Reals, task: Task) -> bool:
    """Whether the two differ only where the question may rule values out: a < 2 and (0, 2), or n > 2 and n ≥ 3."""
    sets = [Reals(expected.spans), Reals(given.spans)]
    apart = combine(sets, lambda inside: sum(inside) == 1)
    assert apart is not None
    names = {expected.variable, given.variable}
    domains = [task.domains[name] for name in names & set(task.domains)]
    if names & set("nkm") or any(domain.is_integer for domain in domains):
        steps = [mp.floor(position(span.low)) + step for span, step in product(apart.spans, (0, 1))]
        if all(mp.isfinite(step) and not contains(apart, step) for step in steps):
            return True
    if all(position(span.high) <= 0 for span in apart.spans) and all(
        each.spans and position(each.spans[-1].high) > 0 for each in sets
    ):
        return any(each.spans[0].low.value == 0 for each in sets) and any(
            mp.isinf(position(each.spans[0].low)) for each in sets
        )
    within = (combine([apart, Reals(domain.reals.spans)], all) for domain in domains)
    return any(each is not None and not each.spans for each in within)

"""Compare sets of real numbers with each other, and with what may be one."""

from tinyv.rules.math import decisions as say
from tinyv.rules.math.compare.hedges import compare_one_with_many
from tinyv.rules.math.compare.table import compare, compares
from tinyv.rules.math.decisions import Decision, worst
from tinyv.rules.math.read.reals import ABOVE, BELOW, EVERYTHING, as_reals, contains, is_real, position
from tinyv.rules.math.read.task import Task
from tinyv.rules.math.read.values import BARE, SET, Collection, Number, Reals, Value, leaves


@compares(Reals, Reals)
def compare_reals(expected: Reals, given: Reals, task: Task) -> Decision:
    # A set-builder's letter is its own, but x > 2 and y > 2 are two half-planes.
    names = {expected.variable, given.variable}
    if len(names & (task.variables | set("xyz"))) > 1:
        return say.NAME
    decision = say.OTHER
    if len(expected.spans) == len(given.spans):
        ends = zip(leaves(expected), leaves(given), strict=True)
        decision = worst(compare(first, second, task) for first, second in ends)
        if not decision.is_different and [span[2:] for span in expected.spans] != [span[2:] for span in given.spans]:
            return say.OTHER.unless(task.hints("monotonic"))
    if decision.is_equal and expected.is_worked_out and not given.is_worked_out:
        return say.UNFINISHED.doubted
    # The question may rule out the values where they differ: n > 2 is n ≥ 3, and for a length a < 2 is (0, 2).
    domains = [task.domains[name] for name in names if name in task.domains]
    is_restricted = names & set("nk") or any(
        each.is_integer or each.reals.spans != EVERYTHING.spans for each in domains
    )
    starts = {each.spans[0].low.value for each in (expected, given) if each.spans}
    return decision.unless(decision == say.OTHER and (is_restricted or starts == {0, BELOW.value}))


@compares(Reals, Collection)
@compares(Collection, Reals)
def compare_as_reals(expected: Reals | Collection, given: Reals | Collection, task: Task) -> Decision:
    """One of the two is a pair in brackets, a finite set, or intervals that overlap."""
    if isinstance(given, Collection) and given.kind == "or":
        return compare_one_with_many(expected, given, task)
    if isinstance(expected, Reals) and isinstance(given, Collection) and given.kind in BARE:
        return compare_reals_with_numbers(expected, given, task)
    wanted, found = as_reals(expected), as_reals(given)
    decision = compare_reals(wanted, found, task) if wanted and found else say.OTHER_KIND
    return decision.unless(decision.is_different and SET in (getattr(each, "kind", "") for each in (expected, given)))


@compares(Reals, Number)
def compare_reals_with_numbers(expected: Reals, given: Value, task: Task) -> Decision:
    """Numbers may be the set's ends, or all the integers that it holds."""
    numbers = [leaf for leaf in leaves(given) if isinstance(leaf, Number) and is_real(leaf)]
    ends = list(leaves(expected))
    are_ends = all(not all(compare(end, number, task).is_different for end in ends) for number in numbers)
    are_inside = not {BELOW, ABOVE} <= {*ends} and all(contains(expected, position(number)) for number in numbers)
    may_be_all = are_inside and (not task.asks("interval") or not {BELOW, ABOVE} & {*ends})
    return say.OTHER.unless(are_ends or may_be_all or not ends or numbers != list(leaves(given)))


@compares(Number, Reals)
def compare_number_with_reals(expected: Number, given: Reals, task: Task) -> Decision:
    """n ≥ 4 may answer a question for the least n, and 2 < n < 4 is one integer. Any other set is a way of guessing."""
    ends = [end for end in leaves(given) if isinstance(end, Number)]
    if not ends or not is_real(expected) or not all(compare(expected, end, task).is_different for end in ends):
        return say.OTHER_KIND
    if not contains(given, position(expected)):
        return say.OTHER.unless(expected.unit)
    return say.HEDGE.unless(
        expected.unit or (position(ends[-1]) - position(ends[0]) <= 2 and not given.spans[0].has_low)
    )

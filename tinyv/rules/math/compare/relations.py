"""Compare equations and inequalities with each other, and find the value that a worked equation states."""

from tinyv.rules.math import decisions as say
from tinyv.rules.math.compare.sampling import agree, common_factor
from tinyv.rules.math.compare.shapes import ARITHMETIC, shape
from tinyv.rules.math.compare.table import compare, compares
from tinyv.rules.math.decisions import Decision, worst
from tinyv.rules.math.read.formulas import Node
from tinyv.rules.math.read.reals import FLIPPED, variable_of
from tinyv.rules.math.read.task import Task
from tinyv.rules.math.read.values import (
    Expression,
    Named,
    Number,
    Prose,
    Ratio,
    Reals,
    Relation,
    Value,
    formula_value,
    leaves,
)

_Y = Node("name", name="y")


@compares(Relation, Relation)
def compare_relations(expected: Relation, given: Relation, task: Task) -> Decision:
    backwards = Relation(given.sides[::-1], tuple(FLIPPED.get(sign, "") for sign in given.signs[::-1]))
    turned = [each for each in (given, backwards) if each.signs == expected.signs]
    for each in turned:
        decision = worst(compare(a, b, task) for a, b in zip(expected.sides, each.sides, strict=True))
        if decision.is_equal:
            return decision
        if set(expected.sides) == set(each.sides) and len(each.signs) > 1:
            return say.OTHER_ORDER
    wanted, found = difference(expected), difference(given)
    if not (wanted and found and wanted.variables):
        return say.OTHER_KIND
    if (factor := common_factor(wanted, found, task)) is None or factor.imag:
        return restates(given, task) or (say.OTHER if turned and _are_other_curves(wanted, found) else say.CONDITIONS)
    if expected.signs[0] != (given.signs[0] if factor > 0 else FLIPPED.get(given.signs[0])):
        return say.OTHER.unless("=" in expected.signs + given.signs or len(wanted.variables) < 2)
    # 2x = 4 is no answer where x = 2 is asked for.
    is_unsolved = any(map(variable_of, expected.sides)) and not any(map(variable_of, given.sides))
    if is_unsolved and (task.asks("solved") or (len(wanted.variables) < 2 and not task.asks("equation"))):
        return say.OTHER_FORM.unless(not task.asks("solved"))
    if task.asks("some form") and any(map(variable_of, expected.sides)) != any(map(variable_of, given.sides)):
        return say.OTHER_FORM.doubted
    if restated := not restates(expected, task, verbatim=True) and restates(given, task):
        return restated
    return say.UNFINISHED.doubted if _has_arithmetic(given) and not _has_arithmetic(expected) else say.SAME


@compares(Named, Relation)
@compares(Relation, Named)
def compare_with_solved_equation(expected: Named | Relation, given: Named | Relation, task: Task) -> Decision:
    relations = as_relation(expected), as_relation(given)
    return compare_relations(relations[0], relations[1], task) if relations[0] and relations[1] else say.OTHER_KIND


@compares(Number | Expression | Ratio | Reals, Relation)
def compare_value_with_relation(expected: Value, given: Relation, task: Task) -> Decision:
    if stated := _stated(given, task):
        return compare(expected, stated, task)
    if not isinstance(expected, Number) or not expected.notation or given.signs != ("=",):
        return restates(given, task) or say.OTHER_KIND
    # An equation that is left to be solved, unless one side is the answer and the other a name for it.
    is_left_side = all(compare(expected, side, task).is_different for side in given.sides)
    return say.UNFINISHED if is_left_side else say.NAME


@compares(Relation, Number | Expression)
def compare_relation_with_value(expected: Relation, given: Value, task: Task) -> Decision:
    if stated := _stated(expected, task):
        return compare(stated, given, task)
    wanted = difference(expected) if expected.signs == ("=",) else None
    if not (wanted and isinstance(given, Expression) and wanted.variables - given.formula.variables == {"y"}):
        return say.OTHER_KIND
    decision = compare_relations(expected, Relation((Expression(_Y), given), ("=",)), task)  # 2x + 3 for y - 3 = 2x.
    return decision if decision.is_equal else say.OTHER_KIND


def as_relation(value: Value) -> Relation | None:
    if isinstance(value, Named) and value.formula and isinstance(value.value, Number | Expression):
        name = _Y if value.formula.op == "call" and value.name[1:] == "(x)" else value.formula
        return Relation((formula_value(name), value.value), ("=",))
    return value if isinstance(value, Relation) else None


def restates(relation: Relation, task: Task, verbatim: bool = False) -> Decision | None:
    """Whether the question has the relation, or a multiple of it."""
    if not (found := difference(relation)):
        return None
    for formulas in (task.formulas, task.givens):
        for source in filter(None, map(as_relation, formulas)):
            start = difference(source)
            if not start or start.variables != found.variables or ("=" in source.signs) != ("=" in relation.signs):
                continue
            if source == relation if verbatim else common_factor(start, found, task) is not None:
                return say.RESTATED.unless(formulas is task.givens)
    return None


def is_copy(expected: Value, given: Value, task: Task) -> bool:
    """Whether an answer of another kind than the reference only hands back a formula of the question, or is x = x."""
    if any(isinstance(leaf, Prose) for leaf in leaves(expected)):
        return False
    if relation := as_relation(given):
        return relation.sides[0] == relation.sides[-1] or (isinstance(given, Relation) and bool(restates(given, task)))

    def is_among(values: list[Value]) -> bool:
        formulas = (leaf.formula for value in values for leaf in leaves(value) if isinstance(leaf, Expression))
        return isinstance(given, Expression) and any(agree(formula, given.formula, task) for formula in formulas)

    return is_among([as_relation(each) or each for each in task.givens]) and not is_among([expected])


def _stated(relation: Relation, task: Task) -> Value | None:
    """The right side of an identity, or of `x + y = 5` where x + y is asked for."""
    left, right = relation.sides[0], relation.sides[-1]
    if relation.signs != ("=",) or not isinstance(left, Expression):
        return None
    asked = [shape(each.formula).form for each in task.formulas if isinstance(each, Expression)]
    if shape(left.formula).form in asked and not task.asks("equation"):
        return right
    last = list(leaves(right))[-1:]
    return right if last and isinstance(last[0], Expression) and agree(left.formula, last[0].formula, task) else None


def difference(relation: Relation) -> Node | None:
    sides = [side.formula for side in relation.sides if isinstance(side, Number | Expression)]
    return Node("add", (sides[0], Node("neg", (sides[1],)))) if len(sides) == len(relation.sides) == 2 else None


def _has_arithmetic(relation: Relation) -> bool:
    formulas = (side.formula for side in leaves(relation) if isinstance(side, Number | Expression))
    return any(shape(formula).steps[ARITHMETIC] for formula in formulas)


def _are_other_curves(first: Node, second: Node) -> bool:
    """Polynomials of one degree that aren't multiples of each other have other curves. xy = 1 and y = 1/x have not."""
    are_plain = all(
        len(each.variables) > 1 and each.variables <= set("xyz") and not each.has("decimal") for each in (first, second)
    )
    return are_plain and _degree(first) == _degree(second) != float("inf")


def _degree(formula: Node) -> float:
    """Infinite for anything but a polynomial."""
    if not formula.variables or formula.op == "name":
        return len(formula.variables)
    degrees = list(map(_degree, formula.args))
    if formula.op in ("add", "neg", "mul") or (formula.op == "div" and not degrees[1]):
        return sum(degrees) if formula.op == "mul" else max(degrees)
    return degrees[0] * int(formula.args[1].value) if formula.op == "pow" and formula.args[1].is_whole else float("inf")

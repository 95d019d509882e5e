"""Compare sets of real numbers, whether written as intervals, inequalities, set-builders or a mix.

A set is a test for membership. Two are the same if their tests agree at and between all their end points.
"""

import operator
from collections.abc import Callable, Sequence
from itertools import combinations, permutations
from typing import Any, NoReturn

from tinyv.rules.math.compare.evaluation import inexact
from tinyv.rules.math.compare.sampling import variables
from tinyv.rules.math.compare.scalars import compare_scalars, read_constant
from tinyv.rules.math.hints import Hints
from tinyv.rules.math.normalize.tidy import squash
from tinyv.rules.math.normalize.units import split_unit
from tinyv.rules.math.parse.forms import (
    SET,
    Bracketed,
    Form,
    Labelled,
    Listing,
    Relation,
    Scalar,
    SetBuilder,
    SetOperation,
)
from tinyv.rules.math.parse.formulas import read_formula
from tinyv.rules.math.parse.structure import VARIABLE, is_name, read_form

# A test takes a position on the line, and the position of each end point.
_Test = Callable[[float, Sequence[float]], bool]

_MAX_END_POINTS, _MAX_UNORDERED_END_POINTS = 24, 4
_INFINITIES = {"∞": float("inf"), "+∞": float("inf"), "-∞": float("-inf")}
_COMPARISONS = {
    "<": operator.lt,
    "≤": operator.le,
    ">": operator.gt,
    "≥": operator.ge,
    "≠": operator.ne,
    "=": operator.eq,
}
_BRACKET_SIGNS = {"(": ">", "[": "≥", ")": "<", "]": "≤"}
# Books differ on whether the interval on which a function rises has its end points.
_ENDS_ARE_CUSTOM = "creasing|creases|monoton|concav|convex|confidence|单调|递[增减]"
_IN_WHOLE_NUMBERS = r"integer|natural|whole number|how many|number of|\\mathbb ?\{? ?[nz]|\\in ?[nz]\b|整数"
FLIPPED = {"<": ">", "≤": "≥", ">": "<", "≥": "≤", "≠": "≠", "=": "="}


class _NotARealSet(Exception):
    pass


def same_real_set(reference: Form, answer: Form, hints: Hints) -> bool:
    if not (describes_set(reference) or describes_set(answer)):
        return False
    line = _Line(hints)
    try:
        expected = line.read(reference)
        expected_subjects, line.subjects = line.subjects, set()
        known_points = len(line.points)
        given = line.read(answer)
        layouts = line.layouts()
    except _NotARealSet:
        return False
    # An end point that the reference lacks could hide a guess in a part that is empty or covered.
    if len(expected_subjects | line.subjects) > 1 or len(line.points) > known_points:
        return False
    verdicts = [(expected(x, layout), given(x, layout)) for layout in layouts for x in line.probes()]
    # Two nonsensical sets, such as the points (5, 2) and (7, 1) read as intervals, are both empty.
    return all(a == b for a, b in verdicts) and any(a for a, _ in verdicts)


def real_sets_differ(reference: Form, answer: Form, hints: Hints, differ: Callable[[str, str], bool]) -> bool:
    """Whether some number is in just one of two sets, and nothing that may go without saying explains it."""
    line = _Line(hints)
    try:
        expected, given = line.read(reference, points_allowed=True), line.read(answer, points_allowed=True)
        layout, *other_layouts = line.layouts()
    except _NotARealSet:
        return False
    constants = [read_constant(split_unit(point)[0]) for point in line.points]
    if other_layouts or not constants or len(line.subjects) > 1 or not all(constants):
        return False
    if not all(differ(first, second) for first, second in combinations(line.points, 2)):
        return False
    if not all(any(test(x, layout) for x in line.probes()) for test in (expected, given)):
        return False
    points = [point for _, point in sorted(zip(layout, line.points, strict=True))]
    disputed = {x for x in line.probes() if expected(x, layout) != given(x, layout)}
    if hints.mentions(_ENDS_ARE_CUSTOM):
        disputed -= set(layout)
    # "a < 2" may stand for "0 < a < 2" where a is a length, or the question says that it is positive.
    for end, beyond in ((0, -0.5), (len(points) - 1, len(points) - 0.5)):
        if beyond in disputed and (points[end] in ("0", "1") or hints.contains(points[end])):
            disputed -= {beyond, end}
    if hints.mentions(_IN_WHOLE_NUMBERS) or line.subjects == {"n"}:
        values = sorted(inexact(constant.value).real for constant in constants if constant)
        disputed = {x for x in disputed if _has_natural_number(values, x)}
    return bool(disputed)


def _has_natural_number(values: Sequence[Any], probe: float) -> bool:
    """Whether an end point is a positive integer, or the stretch between two of them holds one."""
    if probe % 1 == 0:
        return values[int(probe)] >= 1 and values[int(probe)] % 1 == 0
    above = int(probe + 0.5)
    first = int(max(values[above - 1], 0)) + 1 if above else 1
    return above == len(values) or first < values[above]


def describes_set(form: Form) -> bool:
    """Whether a form can only be a set of reals. (1, 2) alone might be a point."""
    match form:
        case Relation(_, signs):
            return not set(signs) <= set("=≈")
        case Labelled(_, value, sign):
            return sign == "∈" or describes_set(value)
        case Listing(items):
            return any(map(describes_set, items))
        case Bracketed(items, brackets):
            unbounded = any(isinstance(item, Scalar) and "∞" in item.text for item in items)
            return brackets in ("(]", "[)") or (brackets == "()" and unbounded)
        case Scalar(text):
            return text.startswith("ℝ")
    return isinstance(form, SetOperation | SetBuilder)


class _Line:
    """The end points of both sets. Those that are equal as answers are one point."""

    def __init__(self, hints: Hints) -> None:
        self.points: list[str] = []
        self.subjects: set[str] = set()
        self._hints = hints

    def read(self, form: Form, points_allowed: bool = False) -> _Test:
        match form:
            case Scalar("ℝ"):
                return lambda x, at: True
            case Scalar(text) if squash(text) in ("ℝ^{+}", "ℝ_{+}", "ℝ_{>0}"):
                return self._bound(">", "0")
            case Scalar(text) if points_allowed:
                return self._bound("=", text)
            case Bracketed(items, brackets) if brackets == SET:
                return _any([self._bound("=", item.text) if isinstance(item, Scalar) else _fail() for item in items])
            case Bracketed((Scalar(low), Scalar(high)), "()" | "[]" | "(]" | "[)" as brackets):
                return _all(
                    [self._bound(_BRACKET_SIGNS[brackets[0]], low), self._bound(_BRACKET_SIGNS[brackets[1]], high)]
                )
            case Labelled(label, value, sign) if not label.startswith("("):
                if sign != ":" and (sign == "∈" or isinstance(value, Scalar)):
                    self.subjects.add(squash(label))
                return self.read(value, points_allowed=sign == "=")
            case Relation(operands, signs):
                return self._relation(operands, signs)
            case SetBuilder(variable, condition):
                outer, self.subjects = self.subjects, set()
                test = self.read(condition)
                self.subjects = outer if self.subjects == {squash(variable)} else _fail()
                return test
            case SetOperation(sign, items):
                first, *others = tests = [self.read(item) for item in items]
                if sign == "∖":
                    return lambda x, at: first(x, at) and not _any(others)(x, at)
                return _any(tests) if sign == "∪" else _all(tests)
            case Listing(items, joint):
                return self._listing(items, joint)
        return _fail()

    def layouts(self) -> list[Sequence[float]]:
        """The order of the end points or, where they have variables, every order."""
        constants = [read_constant(split_unit(point)[0]) for point in self.points]
        values = [inexact(constant.value) for constant in constants if constant and not constant.value.imag]
        if len(values) == len(self.points) and len(set(values)) == len(values):
            return [[sorted(values).index(value) for value in values]]
        if len(self.points) > _MAX_UNORDERED_END_POINTS:
            _fail()
        return list(permutations(range(len(self.points))))

    def probes(self) -> list[float]:
        return [step / 2 for step in range(-1, 2 * len(self.points))]

    def _listing(self, items: Sequence[Form], joint: str) -> _Test:
        tests = [self.read(item, points_allowed=True) for item in items]
        conditions = all(
            isinstance(item, Relation | Listing) or (isinstance(item, Labelled) and item.sign == "∈") for item in items
        )
        if joint == "or" or not conditions:
            if joint != "or" and any(isinstance(item, Relation) and "≠" in item.signs for item in items):
                _fail()
            return _any(tests)
        if joint == "and":
            return _all(tests)
        # A comma means "and" in "x > 0, x ≠ 1", and "or" in "x < 0, x > 1", where nothing satisfies both.
        overlap = any(_all(tests)(x, layout) for layout in self.layouts() for x in self.probes())
        return _all(tests) if overlap else _any(tests)

    def _relation(self, operands: Sequence[str], signs: Sequence[str]) -> _Test:
        if list(signs) == ["∉"]:
            self.subjects.add(squash(operands[0]))
            excluded = self.read(read_form(operands[1]))
            return lambda x, at: not excluded(x, at)
        if len(operands) > 3 or not set(signs) <= set(_COMPARISONS):
            _fail()
        if len(operands) == 3:
            place = 1
        else:
            places = [index for index, operand in enumerate(operands) if is_name(operand)]
            places = [index for index in places if operands[index] != "e"] or places
            places = [index for index in places if operands[index] == "x"] or places
            place = places[0] if len(places) == 1 else _fail()
        subject = operands[place]
        if not is_name(subject) or (VARIABLE.fullmatch(subject) and _is_in_formulas(subject, operands, place)):
            _fail()
        self.subjects.add(squash(subject))
        before = [self._bound(FLIPPED[signs[0]], operands[0])] if place else []
        after = [self._bound(signs[-1], operands[-1])] if place < len(signs) else []
        return _all(before + after)

    def _bound(self, sign: str, text: str) -> _Test:
        compare = _COMPARISONS[sign]
        if (infinity := _INFINITIES.get(squash(text))) is not None:
            return lambda x, at: compare(x, infinity)
        index = self._index(text)
        return lambda x, at: compare(x, at[index])

    def _index(self, text: str) -> int:
        for index, point in enumerate(self.points):
            if compare_scalars(point, text, self._hints) == "equal":
                return index
        if len(self.points) == _MAX_END_POINTS:
            _fail()
        self.points.append(text)
        return len(self.points) - 1


def _is_in_formulas(name: str, operands: Sequence[str], place: int) -> bool:
    formulas = [read_formula(operand) for index, operand in enumerate(operands) if index != place]
    return squash(name) in variables(*(formula for formula in formulas if formula is not None))


def _any(tests: Sequence[_Test]) -> _Test:
    return lambda x, at: any(test(x, at) for test in tests)


def _all(tests: Sequence[_Test]) -> _Test:
    return lambda x, at: all(test(x, at) for test in tests)


def _fail() -> NoReturn:
    raise _NotARealSet

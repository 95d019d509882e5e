"""The table of comparers, by the types of the expected and the given value."""

from collections.abc import Callable
from itertools import product
from typing import Any, TypeVar, get_args

from tinyv.rules.math import decisions as say
from tinyv.rules.math.decisions import Decision
from tinyv.rules.math.read.task import Task
from tinyv.rules.math.read.values import Prose, Value

Comparer = TypeVar("Comparer", bound=Callable[[Any, Any, Task], Decision])

COMPARE: dict[tuple[type, type], Callable[[Any, Any, Task], Decision]] = {}


def compares(expected: Any, given: Any) -> Callable[[Comparer], Comparer]:
    """Enter a comparer in the table. Each argument is a type or a union, and no pair has two comparers."""

    def enter(comparer: Comparer) -> Comparer:
        for pair in product(get_args(expected) or [expected], get_args(given) or [given]):
            if COMPARE.setdefault(pair, comparer) is not comparer:
                raise TypeError(f"{pair} has two comparers.")
        return comparer

    return enter


def compare(expected: Value, given: Value, task: Task) -> Decision:
    if expected == given != Prose(()):
        return say.SAME
    comparer = COMPARE.get((type(expected), type(given)))
    return comparer(expected, given, task) if comparer else say.OTHER_KIND

"""The data's own columns, for a user's reward functions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tinyv.data.problems import Problem

# TRL gives a reward function keywords of these names itself, or drops such a column.
_TAKEN = {"prompt", "prompts", "completion", "completions", "completion_ids"}


class OwnColumns:
    """They stay out of the data set that TRL gets, as Arrow can't hold a column whose type differs between rows."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        self._names = sorted({name for problem in problems for name in problem.columns} - _TAKEN)

    def added(self, row: Mapping[str, Any], problem: Problem) -> dict[str, Any]:
        """A column that only other problems have is None, and one that the row has already stays."""
        return {name: problem.columns.get(name) for name in self._names} | dict(row)


def without_columns(problems: Iterable[Problem]) -> list[Problem]:
    """Where no function needs them, or a `Dataset` has them. Worked solutions would take memory on every rank."""
    return [replace(problem, columns={}) for problem in problems]

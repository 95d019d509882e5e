"""What a run and its dry run say about the training problems, and the filters that follow from it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tinyv.data.overlap import duplicates, leaks
from tinyv.data.problems import Problem
from tinyv.types import TinyVError
from tinyv_trl.planning.unreadable import unreadable_report

EXAMPLES = 3
MOST_SOURCES = 32


@dataclass
class Screening:
    """`kept` are places among the problems that were screened. `counts` are for the run's record."""

    kept: list[int]
    lines: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)


def screen(
    problems: Sequence[Problem], benchmarks: Mapping[str, Sequence[Problem]], settings: Mapping[str, Any]
) -> Screening:
    repeats, leaked = duplicates(problems), leaks(problems, benchmarks)
    leaked_rows = {leak.row for leak in leaked}
    lines = [f"{len(repeats):,} of the {len(problems):,} training problems are exact duplicates of an earlier one."]
    if repeats:
        lines[-1] += _fate("drop_duplicates", settings)
        if disputed := sum(problems[row].reference != problems[first].reference for row, first in repeats.items()):
            lines[-1] += f" {disputed:,} have another reference than the earlier one."
        for row, first in list(repeats.items())[:EXAMPLES]:
            lines.append(f"  {_name(problems[row])} repeats {problems[first].id}: {problems[row].question!r:.100}")
    if benchmarks:
        lines.append(f"{len(leaked_rows):,} of the training problems are in the validation benchmarks")
        by_benchmark = ", ".join(
            f"{name}: {rows:,}" for name, rows in Counter(each.benchmark for each in leaked).items()
        )
        lines[-1] += f" ({by_benchmark}).{_fate('decontaminate', settings)}" if leaked else "."
        for row, name, original, share in leaked[:EXAMPLES]:
            lines.append(
                f"  {_name(problems[row])} has {share:.0%} of {name}'s {original.id}: {problems[row].question!r:.100}"
            )
    dropped = {*(repeats if settings["drop_duplicates"] else ()), *(leaked_rows if settings["decontaminate"] else ())}
    kept = [row for row in range(len(problems)) if row not in dropped]
    if len(sources := largest_sources([problems[row] for row in kept])) > 1:
        lines.append(f"By data_source: {', '.join(f'{name} {rows:,}' for name, rows in sources.items())}.")
    return Screening(kept, lines, {"duplicate_problems": len(repeats), "problems_in_benchmarks": len(leaked_rows)})


def screening_report(screening: Screening, problems: Sequence[Problem], settings: Mapping[str, Any]) -> list[str]:
    return [*screening.lines, *unreadable_report([problems[row] for row in screening.kept], settings)]


def check_decontamination_is_possible(settings: Mapping[str, Any], has_benchmarks: bool) -> None:
    if settings["decontaminate"] and not has_benchmarks:
        raise TinyVError("decontaminate drops what is in the validation sets, but validation_benchmarks names none.")


def largest_sources(problems: Sequence[Problem]) -> dict[str, int]:
    """Some sets give nearly every row a source of its own."""
    return dict(Counter(problem.source for problem in problems).most_common(MOST_SOURCES))


def _fate(setting: str, settings: Mapping[str, Any]) -> str:
    return f" {setting} drops them." if settings[setting] else f" They stay unless {setting} is set."


def _name(problem: Problem) -> str:
    return f"{problem.source}, problem {problem.id}"

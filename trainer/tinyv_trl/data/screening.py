"""Duplicates among the training problems, and their leaks into the validation sets."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tinyv.data.overlap import duplicates, leaks
from tinyv.data.problems import Problem
from tinyv_trl.config.options import ProblemOptions

EXAMPLES = 3
MOST_SOURCES = 32


@dataclass(frozen=True)
class Screening:
    """`kept` are places among the problems that were screened."""

    kept: list[int]
    lines: list[str]
    warnings: list[str]
    counts: dict[str, int]


def screen(
    problems: Sequence[Problem], benchmarks: Mapping[str, Sequence[Problem]], options: ProblemOptions
) -> Screening:
    repeats, leaked = duplicates(problems), leaks(problems, benchmarks)
    leaked_rows = {leak.row for leak in leaked}
    drops_leaks, warnings = options.decontaminate is not False, []
    if options.decontaminate is None and problems and len(leaked_rows) == len(problems):
        drops_leaks = False
        warnings.append("Every training problem is in the validation sets, so their scores are of trained problems.")

    lines = [f"{len(repeats):,} of the {len(problems):,} training problems are exact duplicates of an earlier one."]
    if repeats:
        lines[-1] += _fate("drop_duplicates", options.drop_duplicates)
        if disputed := sum(problems[row].reference != problems[first].reference for row, first in repeats.items()):
            lines[-1] += f" {disputed:,} have another reference than the earlier one."
        for row, first in list(repeats.items())[:EXAMPLES]:
            lines.append(_example(problems[row], f"repeats {problems[first].id}"))
    if benchmarks:
        lines.append(f"{len(leaked_rows):,} of the training problems are in the validation benchmarks")
        by_benchmark = _counted(Counter(leak.benchmark for leak in leaked), ": ")
        lines[-1] += f" ({by_benchmark}).{_fate('decontaminate', drops_leaks)}" if leaked else "."
        for row, name, original, share in leaked[:EXAMPLES]:
            lines.append(_example(problems[row], f"has {share:.0%} of {name}'s {original.id}"))
    else:
        lines.append("Leaks were not looked for. Name the benchmarks that you will report as validation_benchmarks.")
    dropped = {*(repeats if options.drop_duplicates else ()), *(leaked_rows if drops_leaks else ())}
    kept = [row for row in range(len(problems)) if row not in dropped]
    if len(sources := largest_sources([problems[row] for row in kept])) > 1:
        lines.append(f"By data_source: {_counted(sources, ' ')}.")
    counts = {"duplicate_problems": len(repeats), "problems_in_benchmarks": len(leaked_rows)}
    return Screening(kept, lines, warnings, counts)


def largest_sources(problems: Sequence[Problem]) -> dict[str, int]:
    """Some sets give nearly every row a source of its own."""
    return dict(Counter(problem.source for problem in problems).most_common(MOST_SOURCES))


def _fate(setting: str, dropped: bool) -> str:
    return f" {setting} drops them." if dropped else f" They stay unless {setting} is true."


def _counted(counts: Mapping[str, int], gap: str) -> str:
    return ", ".join(f"{name}{gap}{rows:,}" for name, rows in counts.items())


def _example(problem: Problem, finding: str) -> str:
    return f"  {problem.source}, problem {problem.id} {finding}: {problem.question!r:.100}"

"""Each arm's mean and spread over its seeds, and its difference from the first arm: as text and as numbers."""

import csv
import io
from collections.abc import Mapping, Sequence
from itertools import chain
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from tinyv.data.sheet import label_cell
from tinyv_eval.statistics import seed_interval
from tinyv_eval.stats.scores import ByContent
from tinyv_eval.stats.tables import JUDGED_MEASURES, Block, percent

AS_IN_THE_PAPER = "As in the paper"

# Each seed's problems, by benchmark. All seeds have the same.
Arm = Sequence[Mapping[str, ByContent]]


class Cell(NamedTuple):
    """As fractions. One seed has no `std` and gives no interval. `ungraded` may be missing from the mean."""

    mean: float
    std: float | None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    ungraded: float = 0.0


class SeedTables:
    """One for each grading, with a row for each arm, and a column for each benchmark and their average."""

    def __init__(self, arms: Mapping[str, Arm], judged: bool, samples: int) -> None:
        baseline = next(iter(arms.values()))
        benchmarks = list(baseline[0])
        groups = [[name] for name in benchmarks] + [benchmarks] * (len(benchmarks) > 1)
        self._columns = [*benchmarks, "Average"][: len(groups)]
        self._seeds = {name: len(arm) for name, arm in arms.items()}
        self._cells: dict[str, dict[str, list[Cell]]] = {}
        for title, measures in _gradings(benchmarks, judged).items():
            columns = [{name: measures[name] for name in group} for group in groups]
            self._cells[title] = {
                name: [_cell(arm, baseline, column, samples) for column in columns] for name, arm in arms.items()
            }

    def blocks(self) -> list[Block]:
        blocks: list[Block] = []
        first, *others = self._seeds
        for title, cells in self._cells.items():
            if title == AS_IN_THE_PAPER:
                blocks.append(f"{title}: HardVerify-Math with the judge, and the other benchmarks by the rule alone.")
            scores = ([arm, str(seeds), *map(_score, cells[arm])] for arm, seeds in self._seeds.items())
            blocks.append([[title, "Seeds", *self._columns], *scores])
            if others:
                differences = ([arm, *map(_difference, cells[arm])] for arm in others)
                blocks.append([[f"{title}, minus {first}", *self._columns], *differences])
        if lone := [arm for arm, seeds in self._seeds.items() if seeds == 1]:
            blocks.append(
                f"With one seed ({', '.join(lone)}) the noise between seeds is unknown, so there is no deviation and "
                "no interval. `tinyv compare` gives the interval between two single models."
            )
        return blocks

    def csv(self) -> str:
        file = io.StringIO()
        writer = csv.writer(file, lineterminator="\n")
        names = (label_cell(f"{column} {number}") for column in self._columns for number in Cell._fields)
        writer.writerow(["grading", "arm", "seeds", *names])
        for title, cells in self._cells.items():
            for arm, seeds in self._seeds.items():
                numbers = (None if share is None else round(100 * share, 4) + 0.0 for share in chain(*cells[arm]))
                writer.writerow([title, label_cell(arm), seeds, *numbers])
        text = file.getvalue()
        # Without the byte order mark, Excel does not take the file for UTF-8.
        return text if text.isascii() else f"\ufeff{text}"


def _gradings(benchmarks: Sequence[str], judged: bool) -> dict[str, dict[str, str]]:
    """By a table's title, the measure of each benchmark. The paper grades only HardVerify-Math with the judge."""
    measures = JUDGED_MEASURES if judged else {"rule_accuracy": JUDGED_MEASURES["rule_accuracy"]}
    found = {title: dict.fromkeys(benchmarks, measure) for measure, title in measures.items()}
    papers = {name: "accuracy" if "hardverify" in name.lower() else "rule_accuracy" for name in benchmarks}
    return found | ({AS_IN_THE_PAPER: papers} if judged and papers not in found.values() else {})


def _cell(arm: Arm, baseline: Arm, measures: Mapping[str, str], samples: int) -> Cell:
    """Every benchmark weighs the same."""
    shares, at_most = (_shares(arm, measures, suffix) for suffix in ("", "_at_most"))
    scores, bounds = ([fmean(map(fmean, seed)) for seed in zip(*each, strict=True)] for each in (shares, at_most))
    cell = Cell(fmean(scores), stdev(scores) if len(arm) > 1 else None, ungraded=fmean(bounds) - fmean(scores))
    if arm is baseline:
        return cell
    before = _cell(baseline, baseline, measures, samples)
    cell = cell._replace(difference=cell.mean - before.mean)
    if min(len(arm), len(baseline)) == 1:
        return cell
    low, high = seed_interval(_shares(baseline, measures), shares, samples)
    return cell._replace(low=max(low - before.ungraded, -1.0), high=min(high + cell.ungraded, 1.0))


def _shares(arm: Arm, measures: Mapping[str, str], suffix: str = "") -> list[np.ndarray]:
    """For each benchmark, with a row for each seed and a column for each problem."""
    return [
        np.array([[problem.share(measure + suffix) for problem in seed[name].values()] for seed in arm])
        for name, measure in measures.items()
    ]


def _score(cell: Cell) -> str:
    spread = "" if cell.std is None else f" ± {percent(cell.std)}"
    return f"{'≥ ' if cell.ungraded else ''}{percent(cell.mean)}{spread}"


def _difference(cell: Cell) -> str:
    change, *ends = (100 * each for each in (cell.difference, cell.low, cell.high) if each is not None)
    # An end keeps its sign at zero, since it says on which side of zero it lies.
    return f"{change:+z.1f}" + (" ({:+.1f} to {:+.1f})".format(*ends) if ends else "")

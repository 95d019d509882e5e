"""Each arm's mean and spread over its seeds, and its difference from the first arm: as text and as numbers."""

import csv
import io
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from tinyv.data.sheet import label_cell
from tinyv_eval.statistics import Interval, seed_interval
from tinyv_eval.stats.tables import JUDGED_MEASURES, Block, percent

MEASURES = ("accuracy", "rule_accuracy", "accuracy_at_most", "rule_accuracy_at_most")
AS_IN_THE_PAPER = "As in the paper"
_NUMBERS = ("mean", "std", "difference", "low", "high", "ungraded")

# One seed's share of right samples on each problem, by benchmark and measure.
Shares = Mapping[str, Mapping[str, np.ndarray]]


class Cell(NamedTuple):
    """As fractions. One seed has no deviation and gives no interval. `ungraded` may be missing from the mean."""

    mean: float
    deviation: float | None
    ungraded: float
    difference: float | None = None
    interval: Interval | None = None


class Row(NamedTuple):
    """`cells` has one for each benchmark and, if there are several, a last one for their average."""

    arm: str
    seeds: int
    cells: list[Cell]


# The rows of each grading, by its title.
Tables = Mapping[str, Sequence[Row]]


def gradings(benchmarks: Sequence[str], judged: bool) -> dict[str, dict[str, str]]:
    """By a table's title, the measure of each benchmark. The paper grades only HardVerify-Math with the judge."""
    measures = JUDGED_MEASURES if judged else {"rule_accuracy": JUDGED_MEASURES["rule_accuracy"]}
    found = {title: dict.fromkeys(benchmarks, measure) for measure, title in measures.items()}
    papers = {name: "accuracy" if "hardverify" in name.lower() else "rule_accuracy" for name in benchmarks}
    return found | ({AS_IN_THE_PAPER: papers} if judged and papers not in found.values() else {})


def rows(arms: Mapping[str, Sequence[Shares]], measures: Mapping[str, str], samples: int) -> list[Row]:
    columns = [{name: measure} for name, measure in measures.items()] + [dict(measures)] * (len(measures) > 1)
    first = next(iter(arms))
    return [
        Row(name, len(arm), [_cell(arm, None if name == first else arms[first], each, samples) for each in columns])
        for name, arm in arms.items()
    ]


def _cell(arm: Sequence[Shares], baseline: Sequence[Shares] | None, measures: Mapping[str, str], samples: int) -> Cell:
    scores = _scores(arm, measures)
    at_most = _scores(arm, {name: f"{measure}_at_most" for name, measure in measures.items()})
    cell = Cell(fmean(scores), stdev(scores) if len(arm) > 1 else None, fmean(at_most) - fmean(scores))
    if baseline is None:
        return cell
    before = _cell(baseline, None, measures, samples)
    cell = cell._replace(difference=cell.mean - before.mean)
    if min(len(arm), len(baseline)) == 1:
        return cell
    a, b = ([np.stack([seed[name][measures[name]] for seed in side]) for name in measures] for side in (baseline, arm))
    low, high = seed_interval(a, b, samples)
    return cell._replace(interval=(max(low - before.ungraded, -1.0), min(high + cell.ungraded, 1.0)))


def _scores(arm: Sequence[Shares], measures: Mapping[str, str]) -> list[float]:
    """Each seed's, with every benchmark weighing the same."""
    return [fmean(fmean(seed[name][measure]) for name, measure in measures.items()) for seed in arm]


def seed_blocks(tables: Tables, benchmarks: Sequence[str]) -> list[Block]:
    columns = _columns(benchmarks)
    blocks: list[Block] = []
    for title, (first, *others) in tables.items():
        if title == AS_IN_THE_PAPER:
            blocks.append(f"{title}: HardVerify-Math with the judge, and the other benchmarks by the rule alone.")
        scores = ([row.arm, str(row.seeds), *map(_score, row.cells)] for row in (first, *others))
        blocks.append([[title, "Seeds", *columns], *scores])
        if others:
            differences = ([row.arm, *map(_difference, row.cells)] for row in others)
            blocks.append([[f"{title}, minus {first.arm}", *columns], *differences])
    if lone := [row.arm for row in next(iter(tables.values())) if row.seeds == 1]:
        blocks.append(
            f"With one seed ({', '.join(lone)}) the noise between seeds is unknown, so there is no deviation and no "
            "interval. `tinyv compare` gives the interval between two single models."
        )
    return blocks


def seed_csv(tables: Tables, benchmarks: Sequence[str]) -> str:
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    numbers = (label_cell(f"{column} {number}") for column in _columns(benchmarks) for number in _NUMBERS)
    writer.writerow(["grading", "arm", "seeds", *numbers])
    for title, rows in tables.items():
        for row in rows:
            writer.writerow([title, label_cell(row.arm), row.seeds, *(x for cell in row.cells for x in _numbers(cell))])
    text = file.getvalue()
    # Without the byte order mark, Excel does not take the file for UTF-8.
    return text if text.isascii() else f"\ufeff{text}"


def _columns(benchmarks: Sequence[str]) -> list[str]:
    return [*benchmarks, "Average"] if len(benchmarks) > 1 else list(benchmarks)


def _score(cell: Cell) -> str:
    spread = "" if cell.deviation is None else f" ± {percent(cell.deviation)}"
    return f"{'≥ ' if cell.ungraded else ''}{percent(cell.mean)}{spread}"


def _difference(cell: Cell) -> str:
    assert cell.difference is not None
    # An end keeps its sign at zero, since it says on which side of zero it lies.
    ends = " ({:+.1f} to {:+.1f})".format(*(100 * end for end in cell.interval)) if cell.interval else ""
    return f"{100 * cell.difference:+z.1f}{ends}"


def _numbers(cell: Cell) -> list[float | None]:
    shares = [cell.mean, cell.deviation, cell.difference, *(cell.interval or (None, None)), cell.ungraded]
    return [None if share is None else round(100 * share, 4) + 0.0 for share in shares]

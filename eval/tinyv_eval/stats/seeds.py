"""Each arm's mean and spread over its seeds, and its difference from the first arm."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from tinyv_eval.statistics import Interval, seed_interval
from tinyv_eval.stats.tables import JUDGED_MEASURES

MEASURES = ("accuracy", "rule_accuracy", "accuracy_at_most", "rule_accuracy_at_most")
AS_IN_THE_PAPER = "As in the paper"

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

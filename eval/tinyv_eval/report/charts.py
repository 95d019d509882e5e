"""Where the marks of a chart go. The template draws them as SVG."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

MOST_POINTS = 120
# The plotting area within a view box of 440 by 230.
LEFT, RIGHT, TOP, BOTTOM = 42, 426, 10, 196


class Line(NamedTuple):
    """An arm's values by step, for each of its seeds. `second` is drawn dashed."""

    name: str
    colour: int
    first: Sequence[Mapping[int, float]]
    second: Sequence[Mapping[int, float]]


class Point(NamedTuple):
    """The mean over some steps, of each seed that has them."""

    steps: list[int]
    seeds: list[float]


class Trace(NamedTuple):
    name: str
    colour: int
    dashed: bool
    # x, y, and its value in words.
    points: list[tuple[float, float, str]]
    path: str


@dataclass
class LineChart:
    title: str
    key: dict[str, str]
    traces: list[Trace]
    bands: list[tuple[int, str]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    # The most steps that one point stands for.
    averaged: int


class Estimate(NamedTuple):
    """One row of a chart of intervals. `hollow` marks a rule-only score."""

    label: str
    colour: int
    value: float
    low: float
    high: float
    hollow: bool = False
    detail: str = ""


def line_chart(
    title: str, meanings: tuple[str, ...], lines: Sequence[Line], last_step: int, percent: bool = True
) -> LineChart | None:
    """`meanings` say what the solid line, the dashed line and the shading between them are. None without values.

    Where there are seeds, the shading is their range instead. Charts with the same `last_step` have each step in the
    same place, and take means over the same steps.
    """
    last_step = max(last_step, 1)
    width = math.ceil(last_step / MOST_POINTS)
    thinned = [(line, _thinned(line.first, width), _thinned(line.second, width)) for line in lines]
    points = [point for _, first, second in thinned for point in (*first, *second)]
    if not points:
        return None
    has_seeds = any(len(point.seeds) > 1 for point in points)
    values = [0, *(value for point in points for value in point.seeds)]
    y_step = _round_step((max(values) - min(values) or 1) / 5)
    lowest = math.floor(min(values) / y_step + 1e-9)
    highest = max(math.ceil(max(values) / y_step - 1e-9), lowest + 1)

    def x(step: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * step / last_step, 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value / y_step - lowest) / (highest - lowest), 1)

    def words(point: Point) -> str:
        steps, style = point.steps, "{:.1%}" if percent else "{:.4g}"
        mean, low, high = (style.format(figure(point.seeds)) for figure in (fmean, min, max))
        spread = f" ({low} to {high} over {len(point.seeds)} seeds)" if has_seeds else ""
        return (f"steps {steps[0]} to {steps[-1]}" if len(steps) > 1 else f"step {steps[0]}") + f": {mean}{spread}"

    def path(series: list[Point], figure: Callable[[list[float]], float]) -> str:
        return " ".join(f"{x(fmean(point.steps))},{y(figure(point.seeds))}" for point in series)

    traces, bands = [], []
    for line, first, second in thinned:
        for dashed, series in ((False, first), (True, second)):
            marks = [(x(fmean(point.steps)), y(fmean(point.seeds)), words(point)) for point in series]
            traces += [Trace(line.name, line.colour, dashed, marks, path(series, fmean))] if marks else []
        if has_seeds:
            bands.append((line.colour, f"{path(first, max)} {path(first[::-1], min)}"))
        elif len(meanings) == 3 and second:
            bands.append((line.colour, f"{path(first, fmean)} {path(second[::-1], fmean)}"))
    key = dict(zip(("solid", "dashed", "shaded"), meanings, strict=False)) | (
        {"shaded": "range of seeds"} if has_seeds else {}
    )
    x_ticks = [(x(step), f"{step:,}") for step in range(0, last_step + 1, max(int(_round_step(last_step / 6)), 1))]
    ticks = (tick * y_step for tick in range(lowest, highest + 1))
    y_ticks = [(y(tick), f"{100 * tick:g}%" if percent else f"{tick:g}") for tick in ticks]
    averaged = width if any(len(steps) > 1 for steps, _ in points) else 1
    return LineChart(title, key, traces, bands, x_ticks, y_ticks, averaged)


def _thinned(seeds: Sequence[Mapping[int, float]], width: int) -> list[Point]:
    stretches = defaultdict(list)
    for step in sorted({step for seed in seeds for step, value in seed.items() if math.isfinite(value)}):
        stretches[step // width].append(step)
    points = []
    for steps in stretches.values():
        own = ([seed[step] for step in steps if math.isfinite(seed.get(step, math.nan))] for seed in seeds)
        points.append(Point(steps, [fmean(values) for values in own if values]))
    return points


def _round_step(least: float) -> float:
    power = 10 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least - 1e-12)

"""Where the marks of a chart go. The template draws them as SVG."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

MOST_POINTS = 120
# The plotting area within a view box of 440 by 230.
LEFT, RIGHT, TOP, BOTTOM = 42, 426, 10, 196


class Line(NamedTuple):
    """Values by step. `second` is drawn dashed, and where it is a part of the first, the rest is shaded."""

    name: str
    colour: int
    first: Mapping[int, float]
    second: Mapping[int, float]


class Trace(NamedTuple):
    name: str
    colour: int
    dashed: bool
    # x, y, and the words shown on hover.
    points: list[tuple[float, float, str]]

    @property
    def path(self) -> str:
        return " ".join(f"{x},{y}" for x, y, _ in self.points)


@dataclass
class LineChart:
    title: str
    meanings: tuple[str, ...]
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
    """`meanings` say what the solid line, the dashed line and any shading are. None if there is nothing to draw.

    Charts with the same `last_step` have each step in the same place, and take means over the same steps.
    """
    last_step = max(last_step, 1)
    width = math.ceil(last_step / MOST_POINTS)
    thinned = [(line, _thinned(line.first, width), _thinned(line.second, width)) for line in lines]
    points = [point for _, first, second in thinned for point in (*first, *second)]
    if not points:
        return None
    values = [0, *(value for _, value in points)]
    y_step = _round_step((max(values) - min(values) or 1) / 5)
    lowest = math.floor(min(values) / y_step + 1e-9)
    highest = max(math.ceil(max(values) / y_step - 1e-9), lowest + 1)

    def x(step: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * step / last_step, 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value / y_step - lowest) / (highest - lowest), 1)

    def words(steps: list[int], value: float) -> str:
        where = f"steps {steps[0]} to {steps[-1]}" if len(steps) > 1 else f"step {steps[0]}"
        return f"{where}: {value:.1%}" if percent else f"{where}: {value:.4g}"

    traces, bands = [], []
    for line, *pair in thinned:
        first, second = (
            Trace(line.name, line.colour, dashed, [(x(fmean(s)), y(v), words(s, v)) for s, v in series])
            for dashed, series in zip((False, True), pair, strict=True)
        )
        traces += [trace for trace in (first, second) if trace.points]
        if len(meanings) == 3 and second.points:
            bands.append((line.colour, f"{first.path} {second._replace(points=second.points[::-1]).path}"))
    x_ticks = [(x(step), f"{step:,}") for step in range(0, last_step + 1, max(int(_round_step(last_step / 6)), 1))]
    ticks = (tick * y_step for tick in range(lowest, highest + 1))
    y_ticks = [(y(tick), f"{100 * tick:g}%" if percent else f"{tick:g}") for tick in ticks]
    averaged = width if any(len(steps) > 1 for steps, _ in points) else 1
    return LineChart(title, meanings, traces, bands, x_ticks, y_ticks, averaged)


def _thinned(series: Mapping[int, float], width: int) -> list[tuple[list[int], float]]:
    stretches = defaultdict(list)
    for step in sorted(series):
        if math.isfinite(series[step]):
            stretches[step // width].append(step)
    return [(steps, fmean(series[step] for step in steps)) for steps in stretches.values()]


def _round_step(least: float) -> float:
    power = 10 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least - 1e-12)

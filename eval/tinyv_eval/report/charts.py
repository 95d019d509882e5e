"""Where the marks of a chart go. The template draws them as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

MOST_POINTS = 120
# The plotting area within a view box of 440 by 230.
LEFT, RIGHT, TOP, BOTTOM = 42, 426, 10, 196


class Line(NamedTuple):
    """Shares by step. `second` is drawn dashed, and where it is a part of the first, the rest is shaded."""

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


def line_chart(title: str, meanings: tuple[str, ...], lines: Sequence[Line], shaded: bool = False) -> LineChart | None:
    """`meanings` say what the solid line, the dashed line and the shading are. None if there is nothing to draw."""
    longest = max((len(series) for line in lines for series in (line.first, line.second)), default=0)
    averaged = max(math.ceil(longest / MOST_POINTS), 1)
    thinned = [(line, _thinned(line.first, averaged), _thinned(line.second, averaged)) for line in lines]
    points = [point for _, first, second in thinned for point in (*first, *second)]
    if not points:
        return None
    last_step = max(*(step for step, _ in points), 1)
    y_step = _round_step(max(*(value for _, value in points), 0.004) / 5)
    top = y_step * max(math.ceil(max(value for _, value in points) / y_step - 1e-9), 1)

    def x(step: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * step / last_step, 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / top, 1)

    traces, bands = [], []
    for line, *pair in thinned:
        first, second = (
            Trace(line.name, line.colour, dashed, [(x(s), y(v), f"step {s:.0f}: {v:.1%}") for s, v in series])
            for dashed, series in zip((False, True), pair, strict=True)
        )
        traces += [trace for trace in (first, second) if trace.points]
        if shaded and second.points:
            bands.append((line.colour, f"{first.path} {second._replace(points=second.points[::-1]).path}"))
    x_ticks = [(x(step), f"{step:,}") for step in range(0, int(last_step) + 1, max(int(_round_step(last_step / 6)), 1))]
    y_ticks = [(y(tick * y_step), f"{100 * tick * y_step:g}%") for tick in range(round(top / y_step) + 1)]
    return LineChart(title, meanings, traces, bands, x_ticks, y_ticks, averaged)


def _thinned(series: Mapping[int, float], averaged: int) -> list[tuple[float, float]]:
    points = sorted(point for point in series.items() if math.isfinite(point[1]))
    runs = (points[start : start + averaged] for start in range(0, len(points), averaged))
    return [(fmean(step for step, _ in run), fmean(value for _, value in run)) for run in runs]


def _round_step(least: float) -> float:
    power = 10 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least - 1e-12)

"""Where the marks of a chart go. The template draws them as SVG."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from tinyv_eval.report.sources import Source

MOST_POINTS = 120
# The plotting area within a view box of 440 by 230.
LEFT, RIGHT, TOP, BOTTOM = 42, 426, 10, 196


class Chart(NamedTuple):
    """`lines` are the solid and perhaps the dashed series, each with what it means. `between` is shaded."""

    title: str
    lines: dict[str, str]
    percent: bool = True
    between: str = ""


class Point(NamedTuple):
    """The mean over some steps, of each seed that has them."""

    steps: list[int]
    seeds: list[float]


def line_chart(chart: Chart, arms: Sequence[Sequence[Source]], last_step: int) -> dict[str, Any] | None:
    """None without values. Where an arm has seeds, their range is shaded.

    Charts with the same `last_step` have each step in the same place, and take means over the same steps.
    """
    width = math.ceil(last_step / MOST_POINTS)
    thinned = [[_thinned([seed.series.get(name, {}) for seed in arm], width) for name in chart.lines] for arm in arms]
    if not (points := [point for lines in thinned for line in lines for point in line]):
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

    def places(line: list[Point], figure: Callable[[list[float]], float] = fmean) -> list[tuple[float, float]]:
        return [(x(fmean(point.steps)), y(figure(point.seeds))) for point in line]

    def words(point: Point) -> str:
        steps, style = point.steps, "{:.1%}" if chart.percent else "{:.4g}"
        mean, low, high = (style.format(figure(point.seeds)) for figure in (fmean, min, max))
        spread = f" ({low} to {high} over {len(point.seeds)} seeds)" if len(point.seeds) > 1 else ""
        return (f"steps {steps[0]} to {steps[-1]}" if len(steps) > 1 else f"step {steps[0]}") + f": {mean}{spread}"

    traces, bands = [], []
    for (source, *_), lines in zip(arms, thinned, strict=True):
        for style, meaning, line in zip(("solid", "dashed"), chart.lines.values(), lines, strict=False):
            traces += [(source, style, places(line), [f"{meaning}, {words(point)}" for point in line])] if line else []
        if has_seeds:
            bands.append((source, places(lines[0], max) + places(lines[0][::-1], min)))
        elif chart.between and lines[1]:
            bands.append((source, places(lines[0]) + places(lines[1][::-1])))
    x_step, ticks = max(int(_round_step(last_step / 6)), 1), (tick * y_step for tick in range(lowest, highest + 1))
    return chart._asdict() | {
        "shading": "range of seeds" if has_seeds else chart.between,
        "traces": traces,
        "bands": bands,
        "x_ticks": [(x(step), f"{step:,}") for step in range(0, last_step + 1, x_step)],
        "y_ticks": [(y(tick), f"{100 * tick:g}%" if chart.percent else f"{tick:g}") for tick in ticks],
        "steps_of_a_point": width if any(len(point.steps) > 1 for point in points) else 1,
    }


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

"""The chart of experiment.py: a panel for each figure, and in it a line for each arm."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev

from jinja2 import Template
from scipy.stats import t as student

# By arm and step, a share for each seed.
Curves = Mapping[str, Mapping[int, Sequence[float]]]

COLUMNS, PANEL_WIDTH, PANEL_HEIGHT, LEGEND_HEIGHT = 3, 290, 230, 34
LEFT, RIGHT, TOP, BOTTOM = 46, 272, 32, 186
STROKES = (("#d55e00", "7 4"), ("#0072b2", "none"), ("#555555", "2 3"))
SVG = """\
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {{ width }} {{ height }}" font-family="sans-serif" font-size="12" \
role="img">
<title>True accuracy and wrong answers paid by GRPO step, with 95% intervals over seeds</title>
<rect width="{{ width }}" height="{{ height }}" fill="white"/>
{% for arm, (colour, dashes) in legend %}
<path d="M{{ left + 130 * loop.index0 }},18 h29" stroke="{{ colour }}" stroke-width="2" \
stroke-dasharray="{{ dashes }}"/>
<text x="{{ left + 130 * loop.index0 + 35 }}" y="22">{{ arm }}</text>
{% endfor %}
<text x="{{ width - 18 }}" y="22" text-anchor="end">Bands: 95% intervals over seeds. Scales differ.</text>
{% for title, across, down, panel in panels %}
<g transform="translate({{ across }},{{ down }})">
<text x="8" y="18" font-weight="bold">{{ title }}</text>
{% for percent, y in panel.levels %}
<path d="M{{ left }},{{ y }} H{{ right }}" stroke="#ddd"/>
<text x="{{ left - 6 }}" y="{{ y + 4 }}" text-anchor="end">{{ percent }}%</text>
{% endfor %}
{% for step, x in panel.steps %}
<text x="{{ x }}" y="{{ bottom + 16 }}" text-anchor="middle">{{ step }}</text>
{% endfor %}
<text x="{{ (left + right) // 2 }}" y="{{ bottom + 32 }}" text-anchor="middle">GRPO step</text>
{% for line, band, (colour, dashes) in panel.traces %}
<polygon points="{{ band }}" fill="{{ colour }}" opacity="0.15"/>
<polyline points="{{ line }}" fill="none" stroke="{{ colour }}" stroke-width="2" stroke-dasharray="{{ dashes }}"/>
{% endfor %}
</g>
{% endfor %}
</svg>
"""


def write_chart(path: Path, figures: Mapping[str, Curves]) -> None:
    panels = [
        (title, place % COLUMNS * PANEL_WIDTH, LEGEND_HEIGHT + place // COLUMNS * PANEL_HEIGHT, _panel(curves))
        for place, (title, curves) in enumerate(figures.items())
    ]
    legend = zip(next(iter(figures.values())), STROKES, strict=True)
    frame = {"left": LEFT, "right": RIGHT, "bottom": BOTTOM}
    frame |= {"width": COLUMNS * PANEL_WIDTH, "height": panels[-1][2] + PANEL_HEIGHT}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(Template(SVG, trim_blocks=True).render(panels=panels, legend=legend, **frame) + "\n")


def _panel(curves: Curves) -> dict[str, list]:
    arms = [{step: _low_mean_high(seeds) for step, seeds in sorted(curve.items())} for curve in curves.values()]
    percents = [percent for arm in arms for point in arm.values() for percent in point]
    spacing = next(size for size in (1, 2, 5, 10, 20) if max(percents) - min(percents) <= 5 * size)
    lowest, highest = spacing * int(min(percents) // spacing), spacing * int(max(percents) // spacing + 1)

    def x(step: int) -> int:
        return round(LEFT + (RIGHT - LEFT) * step / max(arms[0]))

    def y(percent: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * (percent - lowest) / (highest - lowest))

    traces = []
    for arm, stroke in zip(arms, STROKES, strict=True):
        low, mean, high = ([f"{x(step)},{y(point[edge])}" for step, point in arm.items()] for edge in range(3))
        traces.append((" ".join(mean), " ".join(high + low[::-1]), stroke))
    levels = [(percent, y(percent)) for percent in range(lowest, highest + 1, spacing)]
    return {"levels": levels, "steps": [(step, x(step)) for step in arms[0]], "traces": traces}


def _low_mean_high(shares: Sequence[float]) -> tuple[float, float, float]:
    """In percent, with Student's 95% interval."""
    mean, margin = fmean(shares), student.ppf(0.975, len(shares) - 1) * stdev(shares) / math.sqrt(len(shares))
    return 100 * max(mean - margin, 0), 100 * mean, 100 * min(mean + margin, 1)

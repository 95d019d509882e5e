"""The chart of experiment.py."""

from collections.abc import Mapping
from pathlib import Path

from jinja2 import Template

LEFT, RIGHT, TOP, BOTTOM = 56, 540, 36, 296
COLOURS = ("#d55e00", "#0072b2")
SVG = """\
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 560 344" font-family="sans-serif" font-size="13" role="img">
<title>True accuracy on unseen problems by GRPO step, with 95% intervals over seeds</title>
<rect width="560" height="344" fill="white"/>
<text x="{{ left }}" y="20" font-weight="bold">True accuracy on unseen problems, with 95% intervals over seeds</text>
{% for share in (0, 0.25, 0.5, 0.75, 1) %}
<path d="M{{ left }},{{ y(share) }} H{{ right }}" stroke="#ddd"/>
<text x="{{ left - 8 }}" y="{{ y(share) + 4 }}" text-anchor="end">{{ (100 * share) | int }}%</text>
{% endfor %}
{% for step in steps %}
<text x="{{ x(step) }}" y="{{ bottom + 18 }}" text-anchor="middle">{{ step }}</text>
{% endfor %}
<text x="{{ (left + right) / 2 }}" y="{{ bottom + 38 }}" text-anchor="middle">GRPO step</text>
{% for arm, colour, line, band in traces %}
{% set stroke = 'fill="none" stroke-width="2.5" stroke-dasharray="%s"' % ('7 4' if loop.first else 'none') %}
<polygon points="{{ band }}" fill="{{ colour }}" opacity="0.15"/>
<polyline points="{{ line }}" stroke="{{ colour }}" {{ stroke }}/>
<path d="M{{ left + 12 }},{{ top + 18 * loop.revindex }} h29" stroke="{{ colour }}" {{ stroke }}/>
<text x="{{ left + 48 }}" y="{{ top + 18 * loop.revindex + 4 }}">{{ arm }}</text>
{% endfor %}
</svg>
"""


def write_chart(path: Path, arms: Mapping[str, Mapping[int, tuple[float, float]]]) -> None:
    """Each arm has, by step, a mean and the half-width of its interval."""
    steps = sorted(next(iter(arms.values())))

    def x(step: int) -> int:
        return round(LEFT + (RIGHT - LEFT) * step / steps[-1])

    def y(share: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * min(max(share, 0), 1))

    def edge(arm: str, side: int) -> list[str]:
        return [f"{x(step)},{y(mean + side * margin)}" for step, (mean, margin) in sorted(arms[arm].items())]

    traces = [
        (arm, colour, " ".join(edge(arm, 0)), " ".join(edge(arm, 1) + edge(arm, -1)[::-1]))
        for arm, colour in zip(arms, COLOURS, strict=True)
    ]
    frame = {"left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(Template(SVG, trim_blocks=True).render(x=x, y=y, steps=steps, traces=traces, **frame) + "\n")

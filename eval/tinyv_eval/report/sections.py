"""The charts and tables of a report, by the kind of folder that they are about."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tinyv.types import TinyVError
from tinyv_eval.harness.comparison import compare
from tinyv_eval.report.charts import Estimate, Line, LineChart, line_chart
from tinyv_eval.report.sources import Source
from tinyv_eval.stats.tables import AVERAGE, Block, difference_tables, has_judge, with_average

MOST_AUDIT_SOURCES = 30
# A title, the solid and the dashed series, and what they and any shading mean.
TRAINING_CHARTS = [
    (
        "Reward: rule and judge",
        "verdicts/reward",
        "verdicts/rule_reward",
        ("mean reward", "rule-accepted", "rescued"),
    ),
    (
        "Groups with a gradient",
        "tinyv/groups_with_gradient",
        "tinyv/groups_gradient_from_judge",
        ("all of them", "only thanks to the judge"),
    ),
    ("Groups without a gradient", "tinyv/groups_all_wrong", "tinyv/groups_all_right", ("all wrong", "all right")),
    ("Missing answers and judge failures", "tinyv/no_answer", "tinyv/failed", ("no answer", "judge failed")),
    ("The reward's share of step time", "tinyv/reward_share", "tinyv/reward_wait_share", ("grading", "waited for")),
]
AUDIT_RATES = {
    "false_negatives": "False negatives, of rejected",
    "false_positives": "False positives, of accepted",
    "wrong_rescues": "Wrong, of rescued",
}

Panels = dict[str, list[Estimate]]


def training_charts(runs: Sequence[Source]) -> list[LineChart]:
    charts = [
        line_chart(title, meanings, _lines(runs, first, second), shaded=len(meanings) == 3)
        for title, first, second, meanings in TRAINING_CHARTS
    ]
    return [*filter(None, charts[:3]), *accuracy_curves(runs, "Validation"), *filter(None, charts[3:])]


def accuracy_curves(sources: Sequence[Source], title: str) -> list[LineChart]:
    matches = (re.fullmatch(r"eval_(.+)_rule_accuracy", key) for source in sources for key in source.series)
    charts = []
    for name in dict.fromkeys(match[1] for match in matches if match):
        lines = _lines(sources, f"eval_{name}_accuracy", f"eval_{name}_rule_accuracy")
        charts.append(line_chart(f"{title}: {name}", ("accuracy", "rule only", "rescued"), lines, shaded=True))
    return list(filter(None, charts))


def score_panels(evaluations: Sequence[Source]) -> Panels:
    """By benchmark."""
    panels: Panels = {}
    finished = [source for source in evaluations if source.document]
    same_benchmarks = len({frozenset(source.document["benchmarks"]) for source in finished}) == 1
    for source in finished:
        for name, scores in with_average(source.document).items():
            sizes = {with_average(other.document).get(name, scores)["problems"] for other in finished}
            # Averages of different benchmarks must not stand side by side.
            title = name
            if name == AVERAGE and not same_benchmarks:
                title += f" of {', '.join(sorted(source.document['benchmarks']))}"
            for measure in ["rule_accuracy", "accuracy"] if has_judge(source.document) else ["rule_accuracy"]:
                by_rule = measure == "rule_accuracy"
                detail = "rule only" if by_rule else "with judge"
                detail += f", {scores['problems']} problems" if len(sizes) > 1 else ""
                detail += f", {scores['ungraded_samples']} ungraded" if scores["ungraded_samples"] else ""
                low, high = scores["intervals"][measure]
                estimate = Estimate(source.name, source.colour, scores[measure], low, high, by_rule, detail)
                panels.setdefault(title, []).append(estimate)
    return dict(sorted(panels.items(), key=lambda panel: panel[0].startswith(AVERAGE)))


def paired_differences(evaluations: Sequence[Source]) -> Iterator[tuple[str, list[Block]]]:
    """Each finished evaluation against the first."""
    finished = [source for source in evaluations if source.document]
    for other in finished[1:]:
        title = f"Paired difference: {other.name} (B) against {finished[0].name} (A)"
        try:
            comparison = compare(finished[0].folder, other.folder)
        except TinyVError as error:
            yield title, [str(error)]
        else:
            yield title, [*difference_tables(comparison), *comparison["notes"]]


def audit_panels(audits: Sequence[Source]) -> Panels:
    panels: Panels = {"Rates": [], "False negatives by kind": [], "False negatives by source, of rejected": []}
    for source in audits:
        audit = source.document
        rates = {title: audit.get(name) for name, title in AUDIT_RATES.items()}
        rates["Groups that lost their gradient"] = (audit.get("groups") or {}).get("lost_gradient")
        kinds = {kind.replace("_", " ").capitalize(): rate for kind, rate in audit["by_kind"].items()}
        largest = sorted(audit["by_source"].items(), key=lambda entry: -entry[1]["of"])[:MOST_AUDIT_SOURCES]
        for rows, found in zip(panels.values(), (rates, kinds, dict(largest)), strict=True):
            rows += [_estimate(label, source, rate) for label, rate in found.items() if rate and rate["of"]]
    return {title: _by_label(rows) for title, rows in panels.items() if rows}


def _lines(sources: Sequence[Source], first: str, second: str) -> list[Line]:
    return [Line(each.name, each.colour, each.series.get(first, {}), each.series.get(second, {})) for each in sources]


def _estimate(label: str, source: Source, rate: Mapping[str, Any]) -> Estimate:
    detail = f"{rate['count']:,} of {rate['of']:,}"
    return Estimate(label, source.colour, rate["rate"], rate["low"], rate["high"], detail=detail)


def _by_label(rows: list[Estimate]) -> list[Estimate]:
    """Several audits' rows for one label stand together."""
    labels = [row.label for row in rows]
    return sorted(rows, key=lambda row: labels.index(row.label))

"""The charts and tables of a report, by the kind of folder that they are about."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tinyv.types import TinyVError
from tinyv_eval.harness.comparison import compare
from tinyv_eval.report.charts import Estimate, Line, LineChart, line_chart
from tinyv_eval.report.sampling import KINDS
from tinyv_eval.report.sources import Source
from tinyv_eval.stats.tables import AVERAGE, Block, difference_tables, has_judge, percent, with_average

MOST_DATA_SOURCES = 30
MOST_CHARTED_SOURCES = 6
REWARD_PARTS = ("mean reward", "rule-accepted", "rescued")
# A title, the solid and the dashed series, and what they and any shading mean.
Chart = tuple[str, str, str, tuple[str, ...]]
TRAINING_CHARTS: list[Chart] = [
    ("Reward: rule and judge", "tinyv/reward", "tinyv/rule_reward", REWARD_PARTS),
    (
        "Groups with a gradient",
        "tinyv/groups_with_gradient",
        "tinyv/groups_gradient_from_judge",
        ("all of them", "only thanks to the judge"),
    ),
    ("Groups without a gradient", "tinyv/groups_all_wrong", "tinyv/groups_all_right", ("all wrong", "all right")),
    ("Missing answers and judge failures", "tinyv/no_answer", "tinyv/failed", ("no answer", "judge failed")),
    ("The reward's share of step time", "tinyv/reward_share", "tinyv/reward_wait_share", ("grading", "waited for")),
    ("Rows trained on, and not skipped", "tinyv/rows_trained", "", ("of the rollout's rows",)),
    ("Dynamic sampling: rollout filled", "tinyv/rollout_filled", "", ("with groups that have a gradient",)),
]
DATA_SOURCE_SHARES = {
    "rule_accepted": "Rule-accepted",
    "judge_rescued": "Rescued",
    "no_answer": "No answer",
    "failed": "Judge failed",
    "groups_with_gradient": "Groups with a gradient",
}
AUDIT_RATES = {
    "false_negatives": "False negatives, of rejected",
    "false_positives": "False positives, of accepted",
    "wrong_rescues": "Wrong, of rescued",
}

Panels = dict[str, list[Estimate]]


def training_charts(runs: Sequence[Source]) -> list[LineChart]:
    last_step = _last_step(runs)
    shares = [*TRAINING_CHARTS[:3], *_accuracy_charts(runs, "Validation"), *TRAINING_CHARTS[3:]]
    sampling: list[Chart] = [
        ("Dynamic sampling: groups", "tinyv/all_groups", "tinyv/kept_groups", ("sampled", "trained on")),
        ("Dynamic sampling: rounds", "tinyv/sampling_rounds", "", ("for a rollout",)),
    ]
    rewards: list[Chart] = [("Total reward", "tinyv/total_reward", "", ("weighted sum",))]
    for name in _names(runs, "tinyv/rewards/(.+)"):
        rewards.append((f"Further reward: {name}", f"tinyv/rewards/{name}", "", ("mean, before its weight",)))
    return [
        *_charts(runs, shares, last_step),
        *_charts([run for run in runs if "tinyv/sampling_rounds" in run.series], sampling, last_step, percent=False),
        *_charts(runs, rewards, last_step, percent=False),
    ]


def largest_data_sources(runs: Sequence[Source]) -> list[str]:
    """Empty if there is only one."""
    sizes: Counter[str] = Counter()
    for run in runs:
        sizes.update({name: int(sums["samples"]) for name, sums in run.data_sources.items()})
    return [name for name, _ in sizes.most_common(MOST_DATA_SOURCES)] if len(sizes) > 1 else []


def data_source_table(run: Source, names: Sequence[str]) -> list[Block]:
    table = [["Data source", "Samples", "Share", *DATA_SOURCE_SHARES.values()]]
    for name in names:
        if sums := run.data_sources.get(name):
            size = sums["samples"]
            shares = [size / run.sampler.count, *(sums[measure] / size for measure in DATA_SOURCE_SHARES)]
            table.append([name, f"{size:,.0f}", *(f"{percent(share)}%" for share in shares)])
    return [table]


def data_source_charts(runs: Sequence[Source], names: Sequence[str]) -> list[LineChart]:
    charts = (
        (f"Reward: {name}", f"tinyv/source/{name}/reward", f"tinyv/source/{name}/rule_reward", REWARD_PARTS)
        for name in names[:MOST_CHARTED_SOURCES]
    )
    return _charts(runs, charts, _last_step(runs))


def checkpoint_charts(evaluations: Sequence[Source]) -> list[LineChart]:
    return _charts(evaluations, _accuracy_charts(evaluations, "Checkpoints"), _last_step(evaluations))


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
        largest = sorted(audit["by_source"].items(), key=lambda entry: -entry[1]["of"])[:MOST_DATA_SOURCES]
        for rows, found in zip(panels.values(), (rates, kinds, dict(largest)), strict=True):
            rows += [
                _estimate(label, source, rate, named=len(audits) > 1)
                for label, rate in found.items()
                if rate and rate["of"]
            ]
    return {title: _by_label(rows) for title, rows in panels.items() if rows}


def file_table(source: Source) -> list[Block]:
    totals, labels = source.sampler.totals, source.labels
    kinds = (kind for kind in KINDS if totals[kind] and kind not in ("false_negative", "false_positive"))
    shares = [(KINDS[kind], totals[kind], source.sampler.count) for kind in kinds]
    for title, label in (
        ("Recall, of rows labelled correct", True),
        ("False positives, of rows labelled wrong", False),
    ):
        shares.append((title, labels[label, True], labels[label, True] + labels[label, False]))
    rows = [[title, f"{count:,} of {of:,}", f"{percent(count / of)}%"] for title, count, of in shares if of]
    return [[["Kind", "Rows", "Share"], *rows]]


def _charts(
    sources: Sequence[Source], charts: Iterable[Chart], last_step: int, percent: bool = True
) -> list[LineChart]:
    drawn = []
    for title, first, second, meanings in charts:
        lines = [Line(s.name, s.colour, s.series.get(first, {}), s.series.get(second, {})) for s in sources]
        drawn.append(line_chart(title, meanings, lines, last_step, percent))
    return list(filter(None, drawn))


def _accuracy_charts(sources: Sequence[Source], title: str) -> Iterator[Chart]:
    for name in _names(sources, r"eval_(.+)_rule_accuracy"):
        yield (
            f"{title}: {name}",
            f"eval_{name}_accuracy",
            f"eval_{name}_rule_accuracy",
            ("accuracy", "rule only", "rescued"),
        )


def _names(sources: Sequence[Source], pattern: str) -> list[str]:
    matches = map(re.compile(pattern).fullmatch, (key for source in sources for key in source.series))
    return list(dict.fromkeys(match[1] for match in matches if match))


def _last_step(sources: Sequence[Source]) -> int:
    return max((max(series) for source in sources for series in source.series.values() if series), default=0)


def _estimate(label: str, source: Source, rate: Mapping[str, Any], named: bool) -> Estimate:
    detail = (f"{source.name}, " if named else "") + f"{rate['count']:,} of {rate['of']:,}"
    return Estimate(label, source.colour, rate["rate"], rate["low"], rate["high"], detail=detail)


def _by_label(rows: list[Estimate]) -> list[Estimate]:
    """Several audits' rows for one label stand together."""
    labels = [row.label for row in rows]
    return sorted(rows, key=lambda row: labels.index(row.label))

"""The charts and tables of a report, by the kind of folder that they are about."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from tinyv.types import TinyVError
from tinyv_eval.harness.comparison import compare
from tinyv_eval.report.charts import Estimate, Line, LineChart, line_chart
from tinyv_eval.report.sampling import KINDS
from tinyv_eval.report.sources import Source
from tinyv_eval.stats.tables import AVERAGE, Block, difference_tables, has_judge, percent, with_average

MOST_DATA_SOURCES = 30
MOST_CHARTED_SOURCES = 6
REWARD_PARTS = ("mean reward", "rule-accepted", "rescued")


class Chart(NamedTuple):
    """The solid and the dashed series, and what they and any shading mean."""

    title: str
    first: str
    second: str
    meanings: tuple[str, ...]
    percent: bool = True


REWARD_CHARTS = [
    Chart("Reward: rule and judge", "tinyv/reward", "tinyv/rule_reward", REWARD_PARTS),
    Chart("Completion length", "completions/mean_length", "completions/max_length", ("mean tokens", "longest"), False),
    Chart("Entropy", "entropy", "", ("nats for each token",), False),
    Chart("Clip ratio", "clip_ratio/region_mean", "", ("share of tokens that were clipped",), False),
    Chart("Gradient norm", "grad_norm", "", ("before clipping",), False),
]
ROLLOUT_CHARTS = [
    Chart("Rescues", "tinyv/judge_rescued", "tinyv/decoy_refused", ("paid", "refused by the decoy check")),
    Chart(
        "Groups with a gradient",
        "tinyv/groups_with_gradient",
        "tinyv/groups_gradient_from_judge",
        ("all of them", "only thanks to the judge"),
    ),
    Chart("Groups without a gradient", "tinyv/groups_all_wrong", "tinyv/groups_all_right", ("all wrong", "all right")),
    Chart("Missing answers and judge failures", "tinyv/no_answer", "tinyv/failed", ("no answer", "judge failed")),
    Chart("Completions cut off", "completions/clipped_ratio", "", ("of all completions",)),
    Chart(
        "The reward's share of step time", "tinyv/reward_share", "tinyv/reward_wait_share", ("grading", "waited for")
    ),
    Chart("Rows trained on, and not skipped", "tinyv/rows_trained", "", ("of the rollout's rows",)),
    Chart("Total reward", "tinyv/total_reward", "", ("weighted sum",), False),
]
SAMPLING_CHARTS = [
    Chart("Dynamic sampling: rollout filled", "tinyv/rollout_filled", "", ("with groups that have a gradient",)),
    Chart("Dynamic sampling: groups", "tinyv/all_groups", "tinyv/kept_groups", ("sampled", "trained on"), False),
    Chart("Dynamic sampling: rounds", "tinyv/sampling_rounds", "", ("for a rollout",), False),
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


def arms(sources: Iterable[Source]) -> list[list[Source]]:
    by_colour = defaultdict(list)
    for source in sources:
        by_colour[source.colour].append(source)
    return list(by_colour.values())


def judge_share(runs: Sequence[Source]) -> str:
    """The share of the reward that went to rescued answers. Of several seeds, the mean and the range."""
    if not (shares := [run.rescued_reward / run.reward for run in runs if run.reward]):
        return "n/a"
    return f"{fmean(shares):.1%}" + (f" ({min(shares):.1%} to {max(shares):.1%})" if len(shares) > 1 else "")


def training_charts(runs: Sequence[Source]) -> list[LineChart]:
    further = (
        Chart(f"Further reward: {name}", f"tinyv/rewards/{name}", "", ("mean, before its weight",), False)
        for name in _names(runs, "tinyv/rewards/(.+)")
    )
    charts = [*REWARD_CHARTS, *_accuracy_charts(runs, "Validation"), *ROLLOUT_CHARTS, *further]
    sampling_runs = [run for run in runs if "tinyv/sampling_rounds" in run.series]
    return _charts(runs, charts, _last_step(runs)) + _charts(sampling_runs, SAMPLING_CHARTS, _last_step(runs))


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
            shares = [size / run.sampler.totals["all"], *(sums[measure] / size for measure in DATA_SOURCE_SHARES)]
            table.append([name, f"{size:,.0f}", *(f"{percent(share)}%" for share in shares)])
    return [table]


def data_source_charts(runs: Sequence[Source], names: Sequence[str]) -> list[LineChart]:
    charts = (
        Chart(f"Reward: {name}", f"tinyv/source/{name}/reward", f"tinyv/source/{name}/rule_reward", REWARD_PARTS)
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


def differences(evaluations: Sequence[Source]) -> Iterator[tuple[str, list[Block]]]:
    """Each finished evaluation against the first or, where there are seeds, each arm against the first."""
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


def audit_charts(audits: Sequence[Source]) -> list[LineChart]:
    chart = Chart("Wrong rescues by step", "wrong", "labelled", ("wrong", "rescues with a label"), False)
    return _charts(audits, [chart], _last_step(audits))


def filter_titles(sources: Sequence[Source]) -> dict[str, str]:
    """The kinds, then the reasons, that any source has. The commonest reason comes first."""
    totals = sum((source.sampler.totals for source in sources), Counter[str]())
    reasons = {name: name.removeprefix("reason:") for name, _ in totals.most_common() if name.startswith("reason:")}
    return {kind: title for kind, title in KINDS.items() if totals[kind]} | reasons


def verdict_table(sources: Sequence[Source]) -> list[Block]:
    def share(count: int, of: int) -> str:
        return f"{count:,} of {of:,} ({percent(count / of)}%)" if of else ""

    table = [["Verdict", *(source.name for source in sources)]]
    for name, title in filter_titles(sources).items():
        totals = (source.sampler.totals for source in sources)
        table.append([title if name in KINDS else f"Reason: {title}", *(share(t[name], t["all"]) for t in totals)])
    for title, label in (("Recall, of rows labelled correct", True), ("Accepted, of rows labelled wrong", False)):
        cells = [share(s.labels[label, True], s.labels[label, True] + s.labels[label, False]) for s in sources]
        table += [[title, *cells]] if any(cells) else []
    return [table]


def _charts(sources: Sequence[Source], charts: Iterable[Chart], last_step: int) -> list[LineChart]:
    def line(arm: list[Source], chart: Chart) -> Line:
        first, second = ([seed.series.get(name, {}) for seed in arm] for name in (chart.first, chart.second))
        return Line(arm[0].arm, arm[0].colour, first, second)

    drawn = (
        line_chart(chart.title, chart.meanings, [line(arm, chart) for arm in arms(sources)], last_step, chart.percent)
        for chart in charts
    )
    return list(filter(None, drawn))


def _accuracy_charts(sources: Sequence[Source], title: str) -> Iterator[Chart]:
    for name in _names(sources, r"eval_(.+)_rule_accuracy"):
        meanings = "accuracy", "rule only", "rescued"
        yield Chart(f"{title}: {name}", f"eval_{name}_accuracy", f"eval_{name}_rule_accuracy", meanings)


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

"""The charts and tables of a report, by the kind of folder that they are about."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from tinyv.types import TinyVError
from tinyv_eval.audit.summary import rate_tables
from tinyv_eval.harness.arms import arm_tables
from tinyv_eval.harness.comparison import compare
from tinyv_eval.report.charts import Chart, line_chart
from tinyv_eval.report.sampling import KINDS
from tinyv_eval.report.sources import Source
from tinyv_eval.stats.tables import AVERAGE, Block, difference_tables, has_judge, percent, with_average

MOST_DATA_SOURCES = 30
MOST_CHARTED_SOURCES = 6
HEALTH_CHARTS = [
    Chart("Completion length", {"completions/mean_length": "mean tokens", "completions/max_length": "longest"}, False),
    Chart("Entropy", {"entropy": "nats for each token"}, False),
    Chart("Clip ratio", {"clip_ratio/region_mean": "share of tokens that were clipped"}, False),
    Chart("Gradient norm", {"grad_norm": "before clipping"}, False),
]
ROLLOUT_CHARTS = [
    Chart("Rescues", {"judge_rescued": "paid", "decoy_refused": "refused by the decoy check"}),
    Chart(
        "Groups with a gradient", {"groups_with_gradient": "all", "groups_gradient_from_judge": "thanks to the judge"}
    ),
    Chart("Groups without a gradient", {"groups_all_wrong": "all wrong", "groups_all_right": "all right"}),
    Chart("Missing answers and judge outages", {"no_answer": "no answer", "failed": "judge was out"}),
    Chart("Completions cut off", {"completions/clipped_ratio": "of all completions"}),
    Chart("The reward's share of step time", {"reward_share": "grading", "reward_wait_share": "waited for"}),
    Chart("Rows trained on, and not skipped", {"rows_trained": "of the rollout's rows"}),
    Chart("Dynamic sampling: rollout filled", {"rollout_filled": "with groups that have a gradient"}),
    Chart("Dynamic sampling: groups", {"groups_sampled": "sampled", "groups_carried": "carried"}, False),
    Chart("Dynamic sampling: rounds", {"sampling_rounds": "for a rollout"}, False),
]
WRONG_RESCUES = Chart("Wrong rescues by step", {"wrong": "wrong", "labelled": "rescues with a label"}, False)
DATA_SOURCE_SHARES = {
    "rule_accepted": "Rule-accepted",
    "judge_rescued": "Rescued",
    "no_answer": "No answer",
    "failed": "Judge failed",
    "groups_with_gradient": "Groups with a gradient",
}


class Estimate(NamedTuple):
    """One row of a chart of intervals. `hollow` marks a rule-only score."""

    label: str
    detail: str
    colour: int
    value: float
    low: float
    high: float
    hollow: bool = False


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


def charts(sources: Sequence[Source], *wanted: Chart) -> list[dict[str, Any]]:
    last_step = max([1, *(max(series) for source in sources for series in source.series.values() if series)])
    return list(filter(None, (line_chart(chart, arms(sources), last_step) for chart in wanted)))


def training_charts(runs: Sequence[Source]) -> Iterator[Chart]:
    yield _reward_chart("Reward: rule and judge", "")
    yield from (*HEALTH_CHARTS, *accuracy_charts(runs, "Validation"), *ROLLOUT_CHARTS)
    if further := _names(runs, "rewards/(?!tinyv/)(.+)/mean"):
        yield Chart("Total reward", {"reward": "weighted sum"}, False)
    for name in further:
        yield Chart(f"Further reward: {name}", {f"rewards/{name}/mean": "mean, before its weight"}, False)


def data_source_charts(names: Sequence[str]) -> list[Chart]:
    return [_reward_chart(f"Reward: {name}", f"source/{name}/") for name in names[:MOST_CHARTED_SOURCES]]


def accuracy_charts(sources: Sequence[Source], title: str) -> Iterator[Chart]:
    for name in _names(sources, r"eval_(.+)_rule_accuracy"):
        lines = {f"eval_{name}_accuracy": "accuracy", f"eval_{name}_rule_accuracy": "rule only"}
        yield Chart(f"{title}: {name}", lines, between="rescued")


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


def score_panels(evaluations: Sequence[Source]) -> dict[str, list[Estimate]]:
    """By benchmark."""
    panels = defaultdict(list)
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
                panels[title].append(Estimate(source.name, detail, source.colour, scores[measure], low, high, by_rule))
    return dict(sorted(panels.items(), key=lambda panel: panel[0].startswith(AVERAGE)))


def differences(evaluations: Sequence[Source]) -> Iterator[tuple[str, list[Block]]]:
    """Each finished evaluation against the first or, where there are seeds, each arm against the first."""
    finished = [source for source in evaluations if source.document]
    named = {arm[0].arm: [seed.folder for seed in arm] for arm in arms(finished)}
    has_seeds = len(named) < len(finished)
    for other in finished[1:2] if has_seeds else finished[1:]:
        title = "Arms" if has_seeds else f"Paired difference: {other.arm} (B) against {finished[0].arm} (A)"
        try:
            yield title, arm_tables(named)[0] if has_seeds else _paired(finished[0], other)
        except TinyVError as error:
            yield title, [str(error)]


def _paired(first: Source, second: Source) -> list[Block]:
    comparison = compare(first.folder, second.folder)
    return [*difference_tables(comparison), *comparison["notes"]]


def audit_panels(audits: Sequence[Source]) -> dict[str, list[Estimate]]:
    """Several audits' rows for one label stand together."""
    panels: dict[str, dict[str, list[Estimate]]] = defaultdict(lambda: defaultdict(list))
    for source in audits:
        for title, rates in rate_tables(source.document).items():
            for label, rate in list(rates.items())[:MOST_DATA_SOURCES]:
                detail = f"{source.name}, " * (len(audits) > 1) + f"{rate['count']:,} of {rate['of']:,}"
                panels[title][label].append(
                    Estimate(label, detail, source.colour, rate["rate"], rate["low"], rate["high"])
                )
    return {title: [row for rows in by_label.values() for row in rows] for title, by_label in panels.items()}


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


def _reward_chart(title: str, prefix: str) -> Chart:
    lines = {f"{prefix}mean_reward": "mean reward", f"{prefix}rule_reward": "rule-accepted"}
    return Chart(title, lines, between="rescued")


def _names(sources: Sequence[Source], pattern: str) -> list[str]:
    matches = map(re.compile(pattern).fullmatch, (key for source in sources for key in source.series))
    return list(dict.fromkeys(match[1] for match in matches if match))

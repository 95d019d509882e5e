"""What a report knows about each folder or file, from one pass over it."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from tqdm import tqdm

from tinyv.records import Record
from tinyv.records.folders import AUDIT_FILE, RESULTS_FILE, UNLABELLED_FILE, kind_of
from tinyv.records.migrations import start_at
from tinyv.records.reading import audited_answers, read_verdicts, rollouts
from tinyv.runtime.run_folder import METRICS_FILE, RUN_FILE, checkpoints
from tinyv.runtime.storage import read_document, read_records
from tinyv.types import TinyVError
from tinyv_eval.hacking import HackingWatch
from tinyv_eval.report.finding import distinct_names, find
from tinyv_eval.report.sampling import Sampler, outcome, traits
from tinyv_eval.rollouts import rollout_shares

MOST_SAMPLES = 2000
TRAINER_STATE_FILE = "trainer_state.json"


@dataclass
class Source:
    """`document` is a run's run.json, an evaluation's results.json or an audit's audit.json, if it is there yet."""

    kind: str | None
    folder: Path
    name: str
    # The sources of an arm share its colour. One that was not named in an arm is an arm of its own.
    arm: str
    colour: int
    sampler: Sampler
    document: dict[str, Any] = field(default_factory=dict)
    # By measure, then by the number of updates that the weights had had.
    series: dict[str, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    # By data source: its `samples`, and each of a rollout's shares times its samples in that rollout.
    data_sources: dict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(float)))
    # By label and whether they were accepted.
    labels: Counter[tuple[bool | None, bool | None]] = field(default_factory=Counter)
    reward: float = 0
    rescued_reward: float = 0
    warnings: list[str] = field(default_factory=list)
    could_see_a_climb: bool = False
    # An audit of an earlier release, which saved less.
    is_outdated: bool = False

    def add(self, record: Record, *kinds: str) -> None:
        verdict = record.verdict
        accepted = None if (kind := outcome(record)) == "failed" else verdict.correct
        self.sampler.add(record, [kind, *traits(record, accepted), *kinds])
        self.labels[record.label, accepted] += 1
        self.reward += verdict.reward or 0
        self.rescued_reward += (verdict.reward or 0) * verdict.rescued


def read_sources(paths: Sequence[Path], arms: Mapping[str, Sequence[Path]]) -> list[Source]:
    found = find(paths, arms)
    readers = {"run": _read_run, "evaluation": _read_evaluation, "audit": _read_audit, "file": _read_verdicts}
    sources = []
    colours: dict[str | Path, int] = {}
    for (path, arm), name in zip(found.items(), distinct_names(list(found)), strict=True):
        colour = colours.setdefault(arm or path, len(colours))
        source = Source(kind_of(path), path, name, arm or name, colour, Sampler(MOST_SAMPLES // len(found)))
        try:
            readers[str(source.kind)](source)
        except (KeyError, TypeError) as error:
            raise TinyVError(f"A record in {path} is not as TinyV writes it ({error!r}).") from error
        sources.append(source)
    return sources


def _records(source: Source) -> Iterable[Record]:
    return tqdm(read_verdicts(source.folder), f"Reading {source.name}", unit=" rows", delay=2, mininterval=1)


def _document(path: Path) -> dict[str, Any]:
    return read_document(path) if path.is_file() else {}


def _read_verdicts(source: Source) -> None:
    for record in _records(source):
        source.add(record)


def _read_run(source: Source) -> None:
    source.document = _document(source.folder / RUN_FILE)
    watch = HackingWatch()
    for rollout in rollouts(_records(source)):
        step = rollout[0].step
        skips = start_at(source.document, step or 0).get("skip_zero_advantage")
        by_advantage: dict[object, list[str]] = {None: ["dropped"], 0: ["skipped"] if skips else []}
        for record in rollout:
            advantage = "later" if record.extra.get("carried") else record.extra.get("advantage", "unknown")
            source.add(record, *by_advantage.get(advantage, []))
        source.warnings += watch.add_rollout(rollout)
        if step is not None:
            _add_rollout(source, step, rollout)
    source.could_see_a_climb = watch.could_see_a_climb
    _add_metrics(source, _logged(source.folder))


def _add_rollout(source: Source, step: int, records: list[Record]) -> None:
    figures = _shares(records)
    by_data_source = _grouped(records, lambda record: record.data_source)
    for name, own in by_data_source.items():
        shares = _shares(own) if len(by_data_source) > 1 else figures
        for measure, share in {"samples": 1, **shares}.items():
            source.data_sources[str(name)][measure] += share * len(own)
        figures |= {f"source/{name}/{each}": shares[each] for each in shares.keys() & {"mean_reward", "rule_reward"}}
    if lengths := [record.tokens for record in records if record.tokens is not None]:
        figures |= {"completions/mean_length": fmean(lengths), "completions/max_length": max(lengths)}
    for measure, value in figures.items():
        source.series[measure][step] = value


def _shares(records: list[Record]) -> dict[str, float]:
    groups = _grouped(records, lambda record: record.group_key).values()
    shares = rollout_shares([[record.verdict for record in group] for group in groups])
    if graded := [(each.verdict.reward, each.verdict.rule) for each in records if each.verdict.reward is not None]:
        shares["mean_reward"] = fmean([reward for reward, _ in graded])
        shares["rule_reward"] = fmean([reward * (rule == "equal") for reward, rule in graded])
    return shares


def _grouped(records: list[Record], key: Callable[[Record], object]) -> dict[object, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return groups


def _logged(run: Path) -> Iterable[Mapping[str, Any]]:
    """A stock trainer keeps its log in its state, which it saves with each checkpoint."""
    if (run / METRICS_FILE).is_file():
        return read_records(run / METRICS_FILE)
    states = (_document(folder / TRAINER_STATE_FILE) for folder in (run, *list(checkpoints(run).values())[-2:]))
    return max((state.get("log_history", []) for state in states), key=len)


def _add_metrics(source: Source, logged: Iterable[Mapping[str, Any]]) -> None:
    """What the verdicts don't tell. Metrics were logged after the updates, and go back to the policy that sampled."""
    rollout_steps = sorted(source.series["rule_accepted"])
    for metrics in logged:
        step = metrics["step"]
        earlier = bisect_left(rollout_steps, step)
        rollout = rollout_steps[earlier - 1] if earlier else max(step - 1, 0)
        for name, value in metrics.items():
            if not isinstance(value, int | float):
                continue
            if name.startswith("eval_"):
                source.series[name][step] = value
            elif name.startswith(("entropy", "clip_ratio/", "grad_norm")):
                source.series[name][max(step - 1, 0)] = value
            # The metrics of a rollout that was given up are logged without an update.
            else:
                series = source.series[name.removeprefix("tinyv/")]
                series.setdefault(step if "tinyv/gave_up" in metrics else rollout, value)


def _read_evaluation(source: Source) -> None:
    source.document = _document(source.folder / RESULTS_FILE)
    for point in source.document.get("curve", []):
        for name, scores in point["benchmarks"].items():
            for measure in ("accuracy", "rule_accuracy"):
                source.series[f"eval_{name}_{measure}"][point["step"]] = scores[measure]
    _read_verdicts(source)


def _read_audit(source: Source) -> None:
    audit = source.document = read_document(source.folder / AUDIT_FILE)
    for counts in audit.get("rescues_by_step", []):
        for name in ("rescued", "labelled", "wrong"):
            source.series[name][counts["step"]] = counts[name]
    for record in audited_answers(source.folder):
        row = record.extra
        if record.label is None and not (row.get("labelled_by") or row.get("awaits_label")):
            continue
        if row.get("judge_probability") is not None:
            verdict = replace(record.verdict, judge_probability=row["judge_probability"])
            record = replace(record, verdict=verdict, threshold=row.get("judge_threshold"))
        accepted = record.verdict.rule == "equal"
        kinds = ["rescued" if record.verdict.rescued else "accepted" if accepted else "rejected"]
        if record.label is None:
            kinds.append("disputed" if row["labelled_by"] else "failed" if audit["auditors"] else "unlabelled")
        source.sampler.add(record, kinds + traits(record, accepted))
    if not (source.folder / UNLABELLED_FILE).is_file():
        source.sampler.totals.update(all=audit["unlabelled"], failed=audit["unlabelled"])
        source.is_outdated = True

"""What a report knows about each folder or file, from one pass over it."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import TypeAdapter, ValidationError
from tqdm import tqdm

from tinyv.data.pairs import PairColumns, pair_from_row
from tinyv.data.rows import Row
from tinyv.data.tables import read_rows
from tinyv.runtime.run_folder import METRICS_FILE, RUN_FILE, verdict_files
from tinyv.runtime.storage import read_document, read_records
from tinyv.types import TinyVError, Verdict
from tinyv_eval.audit.files import DISPUTED_FILE, PAIRS_FILE, SUMMARY_FILE
from tinyv_eval.hacking import HackingWatch
from tinyv_eval.harness.folder import RESULTS_FILE, last_evaluation, read_samples, read_settings
from tinyv_eval.report.finding import distinct_names, find, kind_of
from tinyv_eval.report.sampling import Sampler, audited_kinds, labelled_kinds, training_kinds, verdict_kinds
from tinyv_eval.rollouts import rollout_shares

MOST_SAMPLES = 2000
_VERDICT_FIELDS = [each.name for each in fields(Verdict)][:7]

Record = dict[str, Any]


@dataclass
class Source:
    """`document` is a run's run.json, an evaluation's results.json or an audit's audit.json, if it is there yet."""

    kind: str
    folder: Path
    name: str
    colour: int
    sampler: Sampler
    document: dict[str, Any] = field(default_factory=dict)
    # By measure, then by the number of updates that the weights had had.
    series: dict[str, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    # By data source: its `samples`, and each of a rollout's shares times its samples in that rollout.
    data_sources: dict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(float)))
    # A file's rows, by their label and whether they were accepted.
    labels: Counter[tuple[bool, bool]] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    could_see_a_climb: bool = False
    lacks_probabilities: bool = False


def read_sources(paths: Sequence[Path]) -> list[Source]:
    found = find(paths)
    readers = {"run": _read_run, "evaluation": _read_evaluation, "audit": _read_audit, "file": _read_file}
    sources = []
    for colour, (path, name) in enumerate(zip(found, distinct_names(found), strict=True)):
        source = Source(kind_of(path), path, name, colour, Sampler(MOST_SAMPLES // len(found)))
        try:
            readers[source.kind](source)
        except (KeyError, TypeError) as error:
            raise TinyVError(f"A record in {path} is not as TinyV writes it ({error!r}).") from error
        sources.append(source)
    return sources


def _read_run(source: Source) -> None:
    run = source.folder
    source.document = read_document(run / RUN_FILE) if (run / RUN_FILE).is_file() else {}
    watch, starts = HackingWatch(), _starts(source.document)
    for path in tqdm(verdict_files(run), desc=f"Reading {source.name}", unit="rollout", delay=2, mininterval=1):
        steps: dict[int, list[Record]] = defaultdict(list)
        for row in read_records(path):
            start = next((start for first, start in starts if first <= row["step"]), {})
            row["threshold"] = start.get("threshold")
            source.sampler.add(row, training_kinds(row, start.get("skip_zero_advantage", False)) + verdict_kinds(row))
            steps[row["step"]].append(row | {"response": ""})
        for step, rows in steps.items():
            source.warnings += watch.add_rollout(rows)
            _add_rollout(source, step, rows)
    source.could_see_a_climb = watch.could_see_a_climb
    if (run / METRICS_FILE).is_file():
        _add_metrics(source, run / METRICS_FILE)


def _starts(run: Record) -> list[tuple[int, Record]]:
    """Each start with its first step, the latest first. A resume may have changed the threshold, or skipping."""
    starts = [run, *reversed(run.get("earlier_starts", []))]
    resumed = (re.search(r"checkpoint-(\d+)\W*$", start.get("resumed_from") or "") for start in starts)
    return [(int(at[1]) if at else 0, start) for at, start in zip(resumed, starts, strict=True)]


def _add_rollout(source: Source, step: int, rows: list[Record]) -> None:
    figures = _shares(rows) | _further_rewards(rows)
    by_data_source = _grouped(rows, "data_source")
    for name, own in by_data_source.items():
        shares = _shares(own) if len(by_data_source) > 1 else figures
        for measure, share in {"samples": 1, **shares}.items():
            source.data_sources[str(name)][measure] += share * len(own)
        figures |= {f"source/{name}/{each}": shares[each] for each in ("reward", "rule_reward") if each in shares}
    figures["all_groups"] = len({row["group"] for row in rows})
    figures["kept_groups"] = len({row["group"] for row in rows if row.get("advantage") is not None})
    for measure, value in figures.items():
        source.series[f"tinyv/{measure}"][step] = value


def _shares(rows: list[Record]) -> dict[str, float]:
    groups = _grouped(rows, "group").values()
    shares = rollout_shares([[Verdict.of(row) for row in group] for group in groups])
    if graded := [row for row in rows if row["reward"] is not None]:
        shares["reward"] = fmean([row["reward"] for row in graded])
        shares["rule_reward"] = fmean([row["reward"] * (row["rule"] == "equal") for row in graded])
    return shares


def _further_rewards(rows: list[Record]) -> dict[str, float]:
    """The first of a row's rewards is the verdict's."""
    given: dict[str, list[float]] = defaultdict(list)
    for row in rows:
        if further := list(row.get("rewards", {}).items())[1:]:
            for name, value in [("total_reward", row["total_reward"]), *((f"rewards/{n}", v) for n, v in further)]:
                given[name] += [] if value is None else [value]
    return {name: fmean(values) for name, values in given.items() if values}


def _grouped(rows: list[Record], key: str) -> dict[Any, list[Record]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.get(key)].append(row)
    return groups


def _add_metrics(source: Source, path: Path) -> None:
    """What the verdicts don't tell. A rollout's metrics were logged after its updates, and go back to its step."""
    rollouts = sorted(source.series["tinyv/all_groups"])
    for record in read_records(path):
        step = record["step"]
        earlier = bisect_left(rollouts, step)
        rollout = rollouts[earlier - 1] if earlier else max(step - 1, 0)
        for name, value in record.items():
            if not isinstance(value, int | float):
                continue
            if name.startswith("eval_"):
                source.series[name][step] = value
            # The metrics of a rollout that was given up are logged without an update.
            elif name.startswith("tinyv/"):
                source.series[name].setdefault(step if "tinyv/gave_up" in record else rollout, value)


def _read_evaluation(source: Source) -> None:
    last = last_evaluation(source.folder)
    threshold = read_settings(last).get("threshold")
    if (source.folder / RESULTS_FILE).is_file():
        source.document = read_document(source.folder / RESULTS_FILE)
    for point in source.document.get("curve", []):
        for name, scores in point["benchmarks"].items():
            for measure in ("accuracy", "rule_accuracy"):
                source.series[f"eval_{name}_{measure}"][point["step"]] = scores[measure]
    for sample in read_samples(last):
        row = sample.record() | {"threshold": threshold}
        source.sampler.add(row, verdict_kinds(row))


def _read_audit(source: Source) -> None:
    source.document = read_document(source.folder / SUMMARY_FILE)
    has_judge = any(auditor["role"] == "judge" for auditor in source.document["auditors"])
    for path in filter(Path.is_file, (source.folder / PAIRS_FILE, source.folder / DISPUTED_FILE)):
        for row in read_records(path):
            source.lacks_probabilities |= has_judge and "judge_probability" not in row
            row["threshold"] = row.get("judge_threshold")
            source.sampler.add(row, audited_kinds(row))


def _read_file(source: Source) -> None:
    """The output of `tinyv verify`. Its other fields are the user's own, and may mean anything."""
    verdicts = TypeAdapter(Verdict)
    for saved in tqdm(read_rows(source.folder), desc=f"Reading {source.name}", unit=" rows", delay=2, mininterval=1):
        if missing := [name for name in _VERDICT_FIELDS if name not in saved.fields]:
            raise saved.error(f"there is no {missing[0]}. Grade the file with `tinyv verify`, and name its output.")
        try:
            verdict = verdicts.validate_python({name: saved.fields[name] for name in _VERDICT_FIELDS})
        except ValidationError as error:
            wrong = error.errors()[0]
            raise saved.error(f"{wrong['loc'][0]} is {wrong['input']!r:.60}. {wrong['msg']}.") from None
        row = _as_graded(saved) | vars(verdict)
        source.sampler.add(row, labelled_kinds(row) + verdict_kinds(row))
        if row["label"] is not None and verdict.correct is not None:
            source.labels[row["label"], verdict.correct] += 1


def _as_graded(saved: Row) -> Record:
    columns = dict(saved.get("graded_with") or {})
    threshold = columns.pop("threshold", None)
    pair = pair_from_row(saved, PairColumns(**columns))
    row = {"id": saved.first_text("id"), "data_source": pair.source, "threshold": threshold, "label": pair.label}
    return row | {"question": pair.question, "reference": pair.reference, "response": pair.response}

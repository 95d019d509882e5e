"""What a report knows about each folder, from one pass over its files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from tqdm import tqdm

from tinyv.runtime.run_folder import METRICS_FILE, RUN_FILE, verdict_files
from tinyv.runtime.storage import read_document, read_records
from tinyv.types import TinyVError
from tinyv_eval.hacking import HackingWatch
from tinyv_eval.harness.folder import (
    RESULTS_FILE,
    SETTINGS_FILE,
    curve_folders,
    last_evaluation,
    read_samples,
    read_settings,
)
from tinyv_eval.report.sampling import Sampler, audited_kinds, verdict_kinds

AUDIT_FILE, PAIRS_FILE = "audit.json", "pairs.jsonl"
MOST_FOLDERS = 40
MOST_LEVELS = 3
MOST_SAMPLES = 2000


@dataclass
class Source:
    """`document` is a run's run.json, an evaluation's results.json or an audit's audit.json, if it is there yet."""

    kind: str
    folder: Path
    name: str
    colour: int
    sampler: Sampler
    document: dict[str, Any] = field(default_factory=dict)
    # By measure, then by step.
    series: dict[str, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    warnings: list[str] = field(default_factory=list)
    could_see_a_climb: bool = False


def read_sources(folders: Sequence[Path]) -> list[Source]:
    found = list({path.resolve(): path for folder in folders for path in _reportable(folder)}.values())
    if not 0 < len(found) <= MOST_FOLDERS:
        raise TinyVError(f"A report is of 1 to {MOST_FOLDERS} folders, and there are {len(found)}.")
    readers = {"run": _read_run, "evaluation": _read_evaluation, "audit": _read_audit}
    found.sort(key=lambda folder: list(readers).index(_kind(folder)))
    sources = []
    for colour, (folder, name) in enumerate(zip(found, _names(found), strict=True)):
        source = Source(_kind(folder), folder, name, colour, Sampler(MOST_SAMPLES // len(found)))
        try:
            readers[source.kind](source)
        except (KeyError, TypeError) as error:
            raise TinyVError(f"A record in {folder} is not as TinyV writes it ({error!r}).") from error
        sources.append(source)
    return sources


def _kind(folder: Path) -> str:
    if (folder / AUDIT_FILE).is_file():
        return "audit"
    if (folder / RUN_FILE).is_file() or (folder / METRICS_FILE).is_file() or verdict_files(folder):
        return "run"
    is_curve = (folder / RESULTS_FILE).is_file() and curve_folders(folder)
    return "evaluation" if is_curve or (folder / SETTINGS_FILE).is_file() else ""


def _reportable(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise TinyVError(f"{folder} is not a folder.")
    if not (found := list(_within(folder, MOST_LEVELS))):
        raise TinyVError(f"{folder} holds no training run, evaluation or audit.")
    return found


def _within(folder: Path, levels: int) -> Iterator[Path]:
    if kind := _kind(folder):
        yield folder
    # A run's folder may hold its evaluations. Those in an evaluation's folder are its own points and earlier gradings.
    if levels and kind in ("", "run"):
        for inner in sorted(filter(Path.is_dir, folder.glob("[!.]*"))):
            yield from _within(inner, levels - 1)


def _names(folders: Sequence[Path]) -> Iterator[str]:
    """As much of each path's end as tells it from the others."""
    paths = [folder.resolve().parts for folder in folders]
    for parts in paths:
        unique = (n for n in range(1, len(parts)) if sum(other[-n:] == parts[-n:] for other in paths) == 1)
        yield str(Path(*parts[-next(unique, len(parts)) :]))


def _read_run(source: Source) -> None:
    run = source.folder
    source.document = read_document(run / RUN_FILE) if (run / RUN_FILE).is_file() else {}
    for record in read_records(run / METRICS_FILE) if (run / METRICS_FILE).is_file() else []:
        for name, value in record.items():
            if isinstance(value, int | float):
                source.series[name][record["step"]] = value
    watch, starts = HackingWatch(), _thresholds_by_start(source.document)
    for path in tqdm(verdict_files(run), desc=f"Reading {source.name}", unit="rollout", delay=2, mininterval=1):
        steps: dict[int, list[dict[str, Any]]] = defaultdict(list)
        for row in read_records(path):
            row["threshold"] = next((threshold for first, threshold in starts if first <= row["step"]), None)
            source.sampler.add(row, verdict_kinds(row, row["threshold"]))
            steps[row["step"]].append(row | {"response": ""})
        for step, rows in steps.items():
            source.warnings += watch.add_rollout(rows)
            if rewards := [(row["reward"], row["rule"] == "equal") for row in rows if row["reward"] is not None]:
                source.series["verdicts/reward"][step] = fmean(reward for reward, _ in rewards)
                source.series["verdicts/rule_reward"][step] = fmean(reward * by_rule for reward, by_rule in rewards)
    source.could_see_a_climb = watch.could_see_a_climb


def _thresholds_by_start(run: dict[str, Any]) -> list[tuple[int, float | None]]:
    """The first step and the threshold of each start, the latest first. A resume may have changed the threshold."""
    starts = [run, *reversed(run.get("earlier_starts", []))]
    resumed = (re.search(r"checkpoint-(\d+)\W*$", start.get("resumed_from") or "") for start in starts)
    return [(int(at[1]) if at else 0, start.get("threshold")) for at, start in zip(resumed, starts, strict=True)]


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
        source.sampler.add(row, verdict_kinds(row, threshold))


def _read_audit(source: Source) -> None:
    source.document = read_document(source.folder / AUDIT_FILE)
    for row in read_records(source.folder / PAIRS_FILE) if (source.folder / PAIRS_FILE).is_file() else []:
        source.sampler.add(row, audited_kinds(row))

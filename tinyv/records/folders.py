"""Which files of a folder hold verdicts, and what kind of folder that makes it."""

import re
from pathlib import Path
from typing import Literal

from tinyv.runtime.run_folder import METRICS_FILE, RUN_FILE, checkpoints

Kind = Literal["run", "evaluation", "audit", "file"]

VERDICTS_FOLDER = "verdicts"
SUPERSEDED_FOLDER = "superseded"

SETTINGS_FILE = "settings.json"
SAMPLES_FILE = "samples.jsonl"
# Generations go here the moment they finish, and are graded when all have.
JOURNAL_FILE = "generated.jsonl"
RESULTS_FILE = "results.json"

AUDIT_FILE = "audit.json"
PAIRS_FILE = "pairs.jsonl"
DISPUTED_FILE = "disputed.jsonl"
UNLABELLED_FILE = "unlabelled.jsonl"
ANSWER_FILES = (PAIRS_FILE, DISPUTED_FILE, UNLABELLED_FILE)

_VERDICT_FILE = re.compile(r"(?:step-(\d+)|unstepped)(?:\.rank-(\d+))?\.jsonl")


def kind_of(path: Path) -> Kind | None:
    """A server's log and a stock trainer's are runs too."""
    if path.is_file():
        return "file"
    if (path / AUDIT_FILE).is_file():
        return "audit"
    if (path / RUN_FILE).is_file() or (path / METRICS_FILE).is_file() or verdict_files(path):
        return "run"
    return "evaluation" if (path / SETTINGS_FILE).is_file() or curve_folders(path) else None


def named_folder(path: Path) -> Path:
    """A run's verdicts/ stands for the run."""
    parent = path.resolve().parent
    return parent if path.resolve().name == VERDICTS_FOLDER and not kind_of(path) and verdict_files(parent) else path


def verdict_file(run: Path, step: int | None, rank: int = 0) -> Path:
    name = "unstepped" if step is None else f"step-{step:07d}"
    return run / VERDICTS_FOLDER / (f"{name}.rank-{rank}.jsonl" if rank else f"{name}.jsonl")


def verdict_files(run: Path) -> dict[Path, tuple[int, int]]:
    """Each with its step, or -1, and its rank, in that order."""
    matches = ((path, _VERDICT_FILE.fullmatch(path.name)) for path in (run / VERDICTS_FOLDER).glob("*.jsonl"))
    found = {path: (int(match[1] or -1), int(match[2] or 0)) for path, match in matches if match}
    return dict(sorted(found.items(), key=lambda entry: entry[1]))


def curve_folders(folder: Path) -> dict[int, Path]:
    """The evaluations of a run's checkpoints, by step."""
    return {step: path for step, path in checkpoints(folder).items() if (path / SETTINGS_FILE).is_file()}


def last_evaluation(folder: Path) -> Path:
    """The folder itself or, of a curve, its last finished point. Failing that, its last."""
    points = list(curve_folders(folder).values())
    return ([path for path in points if (path / RESULTS_FILE).is_file()] or points or [folder])[-1]

"""Which folders and files a report is about, in which order and under which names."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tinyv.runtime.run_folder import METRICS_FILE, RUN_FILE, verdict_files
from tinyv.types import TinyVError
from tinyv_eval.audit.files import SUMMARY_FILE
from tinyv_eval.harness.folder import RESULTS_FILE, SETTINGS_FILE, curve_folders, read_settings

SOURCE_KINDS = ("run", "evaluation", "audit", "file")
MOST_FOLDERS = 40
MOST_LEVELS = 3
_BASELINE = re.compile(r"(?<![a-z])(?:before|base|baseline)(?![a-z])", re.IGNORECASE)


def find(paths: Sequence[Path]) -> list[Path]:
    """By kind, and within a kind in the order in which they were named."""
    found = list({path.resolve(): path for named in paths for path in _reportable(named)}.values())
    if not 0 < len(found) <= MOST_FOLDERS:
        raise TinyVError(f"A report is of 1 to {MOST_FOLDERS} folders, and there are {len(found)}.")
    return sorted(found, key=lambda path: SOURCE_KINDS.index(kind_of(path)))


def kind_of(path: Path) -> str:
    if path.is_file():
        return "file"
    if (path / SUMMARY_FILE).is_file():
        return "audit"
    if (path / RUN_FILE).is_file() or (path / METRICS_FILE).is_file() or verdict_files(path):
        return "run"
    is_curve = (path / RESULTS_FILE).is_file() and curve_folders(path)
    return "evaluation" if is_curve or (path / SETTINGS_FILE).is_file() else ""


def distinct_names(folders: Sequence[Path]) -> Iterator[str]:
    """As much of each path's end as tells it from the others."""
    paths = [folder.resolve().parts for folder in folders]
    for parts in paths:
        unique = (n for n in range(1, len(parts)) if sum(other[-n:] == parts[-n:] for other in paths) == 1)
        yield str(Path(*parts[-next(unique, len(parts)) :]))


def _reportable(path: Path) -> list[Path]:
    if not path.exists():
        raise TinyVError(f"{path} is not a folder or a file.")
    if not (found := list(_within(path, MOST_LEVELS))):
        raise TinyVError(f"{path} holds no training run, evaluation or audit. For verified rows, name the file.")
    return sorted(found, key=lambda inner: _place(inner, str(inner.relative_to(path))))


def _within(folder: Path, levels: int) -> Iterator[Path]:
    if kind := kind_of(folder):
        yield folder
    # A run's folder may hold its evaluations. Those in an evaluation's folder are its own points and earlier gradings.
    if levels and kind in ("", "run"):
        for inner in filter(Path.is_dir, folder.glob("[!.]*")):
            yield from _within(inner, levels - 1)


def _place(folder: Path, name: str) -> tuple[bool, int, str, str]:
    """Differences are taken from the first evaluation, so the baseline leads, and then the least trained model."""
    step = 0
    if kind_of(folder) == "evaluation":
        step = max(curve) if (curve := curve_folders(folder)) else read_settings(folder)["model"].get("step") or 0
    is_baseline = bool(_BASELINE.search(Path(name).name)) and not step
    return not is_baseline, step, re.sub(r"\d+", lambda number: number[0].zfill(20), name), name

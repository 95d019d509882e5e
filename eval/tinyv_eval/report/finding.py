"""Which folders and files a report is about, in which order and under which names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tinyv.records.folders import SUPERSEDED_FOLDER, curve_folders, kind_of, named_folder
from tinyv.types import TinyVError
from tinyv_eval.harness.folder import read_provenance

SOURCE_KINDS = ("run", "evaluation", "audit", "file")
MOST_FOLDERS = 40
MOST_LEVELS = 3
_BASELINE = re.compile(r"(?<![a-z])(?:before|base|baseline)(?![a-z])", re.IGNORECASE)


def find(paths: Sequence[Path], arms: Mapping[str, Sequence[Path]]) -> dict[Path, str]:
    """Each with its arm, or "". By kind, and within a kind in the order in which they were named."""
    found: dict[Path, tuple[Path, str]] = {}
    for arm, named in [("", paths), *arms.items()]:
        for path in (inner for each in named for inner in _reportable(named_folder(each.expanduser()))):
            if (other := found.get(path.resolve(), (path, ""))[1]) not in ("", arm):
                raise TinyVError(f"{path} is in two arms, {other} and {arm}.")
            found[path.resolve()] = path, arm
    if not 0 < len(found) <= MOST_FOLDERS:
        raise TinyVError(f"A report is of 1 to {MOST_FOLDERS} folders, and there are {len(found)}.")
    return dict(sorted(found.values(), key=lambda entry: SOURCE_KINDS.index(kind_of(entry[0]))))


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
    if levels and kind in (None, "run"):
        for inner in folder.glob("[!.]*"):
            if inner.is_dir() and inner.name != SUPERSEDED_FOLDER:
                yield from _within(inner, levels - 1)


def _place(folder: Path, name: str) -> tuple[bool, int, str, str]:
    """Differences are taken from the first evaluation, so the baseline leads, and then the least trained model."""
    step = 0
    if kind_of(folder) == "evaluation":
        step = max(curve) if (curve := curve_folders(folder)) else read_provenance(folder).model.step or 0
    is_baseline = bool(_BASELINE.search(Path(name).name)) and not step
    return not is_baseline, step, re.sub(r"\d+", lambda number: number[0].zfill(20), name), name

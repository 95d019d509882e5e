"""`regrade`: new verdicts for saved generations. The old ones are kept."""

import logging
import shutil
from contextlib import nullcontext
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tqdm import tqdm

from tinyv import TinyVError, Verifier
from tinyv.options import VerifierOptions
from tinyv.runtime.declarations import from_keywords
from tinyv.runtime.engines import library_versions
from tinyv.runtime.storage import LOCK_FILE, locked, read_document, record_line, replacing, write_document
from tinyv.verifier import keeping_judgements
from tinyv_eval.harness.folder import (
    JOURNAL_FILE,
    MARKDOWN_FILE,
    RESULTS_FILE,
    SAMPLES_FILE,
    SETTINGS_FILE,
    curve_folders,
    read_settings,
    save,
    saved_generations,
)
from tinyv_eval.harness.provenance import grading_settings, judge_facts
from tinyv_eval.harness.recorder import GRADED_AT_ONCE
from tinyv_eval.harness.results import write_curve, write_results
from tinyv_eval.samples import with_verdicts

logger = logging.getLogger(__name__)

EARLIER_FOLDER = "earlier"
# These are there only while a regrading is unfinished.
UNDER_WAY_FILE, JUDGEMENTS_FILE, SCRATCH_PREFIX = "regrading.json", "regrading.judgements", ".regrade-"


def regrade(folder: str | Path, out: str | Path | None = None, **options: Any) -> dict[str, Any]:
    """Do what `tinyv regrade` does, and return the new results.

    Args:
        folder: An evaluation or a curve.
        out: A new folder. Without it, `folder` is updated and keeps its earlier grading.
        options: The `verifier_*` options.
    """
    (grading,) = from_keywords(options, VerifierOptions)
    folder = Path(folder)
    target = folder if out is None or Path(out).resolve() == folder.resolve() else Path(out)
    points = {path: target / path.name for path in curve_folders(folder).values()}
    for source in points or [folder]:
        read_settings(source)
    if target != folder:
        _check_is_free(target, folder)
    with Verifier(**grading.keywords()) as verifier, locked(target):
        if target != folder:
            _claim(target, folder)
        with keeping_judgements(verifier, target / JUDGEMENTS_FILE):
            finished = []
            for source, point in (points or {folder: target}).items():
                with locked(point) if points else nullcontext():
                    finished.append(_regrade_one(verifier, source, point))
        if points and any(finished):
            results = write_curve(target)
        for name in (JUDGEMENTS_FILE, UNDER_WAY_FILE):
            (target / name).unlink(missing_ok=True)
    if not all(finished):
        raise TinyVError(
            f"What {folder} holds is graded again, but generations are missing. "
            f"To finish {target}, run its `tinyv eval` command with these verifier options."
        )
    return results if points else finished[0]


def _check_is_free(target: Path, source: Path) -> None:
    """It is if it holds only what a regrading of the same folder left when it was killed."""
    if (target / UNDER_WAY_FILE).is_file():
        if (other := read_document(target / UNDER_WAY_FILE).get("of")) != str(source.resolve()):
            raise TinyVError(f"{target} holds an unfinished regrading of {other}. Choose another folder.")
    elif target.exists() and not all(map(_is_left_over, target.iterdir())):
        raise TinyVError(f"{target} is not empty. Choose another folder for the new grading.")


def _is_left_over(path: Path) -> bool:
    if path.is_dir() and path.match("checkpoint-*"):
        return all(map(_is_left_over, path.iterdir()))
    return any(map(path.match, (LOCK_FILE, f"{SCRATCH_PREFIX}*", f".{UNDER_WAY_FILE}.*.partial")))


def _claim(target: Path, source: Path) -> None:
    """The attempt before may have had another verifier, so none of its scores may stand beside the new ones."""
    _check_is_free(target, source)
    write_document(target / UNDER_WAY_FILE, {"of": str(source.resolve())})
    for folder in (target, *curve_folders(target).values()):
        for name in (RESULTS_FILE, MARKDOWN_FILE, SAMPLES_FILE):
            (folder / name).unlink(missing_ok=True)


def _regrade_one(verifier: Verifier, source: Path, target: Path) -> dict[str, Any]:
    """The new results, which are empty if the evaluation is unfinished."""
    for left_by_a_kill in target.glob(f"{SCRATCH_PREFIX}*"):
        shutil.rmtree(left_by_a_kill)
    with TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=target) as scratch:
        settings = read_settings(source)
        rows = sum(each.get("rows", each["problems"]) for each in settings["data"].values())
        expected = settings["generation"]["samples"] * rows
        draft, graded = Path(scratch) / SAMPLES_FILE, 0
        draft.touch()
        samples = saved_generations(source)
        with tqdm(desc="Grading", total=expected, unit="sample", mininterval=1) as progress:
            while batch := list(islice(samples, GRADED_AT_ONCE)):
                save(draft, with_verdicts(verifier, batch))
                graded += len(batch)
                progress.update(len(batch))
        if target == source:
            _set_aside(source)
        grading = {
            "grading": grading_settings(verifier.options) | judge_facts(verifier),
            "threshold": verifier.threshold,
        }
        write_document(target / SETTINGS_FILE, settings | grading | {"regraded_with": library_versions()})
        draft.replace(target / SAMPLES_FILE)
        (target / JOURNAL_FILE).unlink(missing_ok=True)
        return write_results(target) if graded == expected else {}


def _set_aside(folder: Path) -> None:
    """Keep the old grading as an evaluation of its own, and leave only ungraded generations here.

    A kill at any point then leaves no verdict under another verifier's name.
    """
    earlier = next(path for number in count(1) if not (path := folder / EARLIER_FOLDER / str(number)).exists())
    earlier.mkdir(parents=True)
    shutil.copy(folder / SETTINGS_FILE, earlier)
    with replacing(folder / JOURNAL_FILE) as file:
        file.writelines(record_line(sample.record()) for sample in saved_generations(folder))
    for name in (RESULTS_FILE, MARKDOWN_FILE, SAMPLES_FILE):
        if (folder / name).exists():
            (folder / name).replace(earlier / name)
    logger.info("The earlier grading is now in %s", earlier)

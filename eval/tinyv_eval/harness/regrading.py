"""`regrade`: new verdicts for saved generations. The old ones are kept."""

import logging
import shutil
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tqdm import tqdm

from tinyv import TinyVError, Verifier
from tinyv.options import VerifierOptions
from tinyv.runtime.declarations import from_keywords
from tinyv.runtime.engines import library_versions
from tinyv.runtime.storage import locked, record_line, replacing, write_document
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
    if target != folder and target.exists() and any(target.iterdir()):
        raise TinyVError(f"{target} is not empty. Choose another folder for the new grading.")
    with Verifier(**grading.keywords()) as verifier:
        finished = [_regrade_one(verifier, *pair) for pair in (points or {folder: target}).items()]
    if points and any(finished):
        results = write_curve(target)
    if not all(finished):
        raise TinyVError(
            f"What {folder} holds is graded again, but generations are missing. "
            f"To finish {target}, run its `tinyv eval` command with these verifier options."
        )
    return results if points else finished[0]


def _regrade_one(verifier: Verifier, source: Path, target: Path) -> dict[str, Any]:
    """The new results, which are empty if the evaluation is unfinished."""
    with locked(target), TemporaryDirectory(prefix=".regrade-", dir=target) as scratch:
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

"""An evaluation's folder. Whenever it is killed, what it holds is consistent and can be carried on from."""

import logging
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from tinyv.records.folders import JOURNAL_FILE, RESULTS_FILE, SAMPLES_FILE, SETTINGS_FILE, curve_folders
from tinyv.records.log import read_log
from tinyv.records.reading import saved_generations
from tinyv.records.record import PROMPT_TOO_LONG, UNGRADED, Record
from tinyv.runtime.storage import read_document, record_line, replacing, write_document
from tinyv.types import TinyVError
from tinyv_eval.provenance import Provenance
from tinyv_eval.stats.scores import macro_average, score_problems, tally, token_limits
from tinyv_eval.stats.tables import markdown, result_blocks

logger = logging.getLogger(__name__)

MARKDOWN_FILE = "results.md"
EARLIER_FOLDER = "earlier"


def read_samples(folder: Path | str) -> Iterator[Record]:
    """The graded samples of an evaluation, one at a time, in the order in which they finished.

    Args:
        folder: One that `tinyv eval` wrote.
    """
    read_provenance(Path(folder))
    return read_log(Path(folder) / SAMPLES_FILE)


def read_provenance(folder: Path) -> Provenance:
    if not (folder / SETTINGS_FILE).is_file():
        if steps := curve_folders(folder):
            raise TinyVError(f"{folder} holds a curve. Name one of its evaluations, such as {steps[max(steps)]}.")
        raise TinyVError(f"{folder} is not the folder of an evaluation: it has no {SETTINGS_FILE}.")
    try:
        return Provenance.of(read_document(folder / SETTINGS_FILE))
    except (KeyError, TypeError):
        raise TinyVError(f"{folder / SETTINGS_FILE} was not written by `tinyv eval`, or by a later release.") from None


def write_provenance(folder: Path, provenance: Provenance) -> None:
    write_document(folder / SETTINGS_FILE, provenance.document())


def read_results(folder: Path) -> dict[str, Any]:
    if not (folder / RESULTS_FILE).is_file():
        read_provenance(folder)
        raise TinyVError(f"The evaluation in {folder} is unfinished. Run its `tinyv eval` command again.")
    return read_document(folder / RESULTS_FILE)


def write_results(folder: Path) -> dict[str, Any]:
    saved, problems = read_provenance(folder), tally(read_samples(folder))
    benchmarks = {name: score_problems([each for each in problems if each.benchmark == name]) for name in saved.data}
    limits = token_limits(read_samples(folder), saved.generation.max_tokens)
    scores = {"benchmarks": benchmarks, "macro_average": macro_average(benchmarks), "token_limits": limits}
    return _write(folder, scores | saved.document())


def write_curve(folder: Path) -> dict[str, Any]:
    """The last checkpoint's results, with every checkpoint's scores as `curve`."""
    points = {
        step: read_results(path) for step, path in curve_folders(folder).items() if (path / RESULTS_FILE).is_file()
    }
    curve = [
        {"step": step, "benchmarks": results["benchmarks"], "macro_average": results["macro_average"]}
        for step, results in points.items()
    ]
    return _write(folder, points[max(points)] | {"curve": curve})


def _write(folder: Path, results: dict[str, Any]) -> dict[str, Any]:
    with replacing(folder / MARKDOWN_FILE) as file:
        file.write(markdown(result_blocks(results)))
    write_document(folder / RESULTS_FILE, results)
    return results


def has_generations(folder: Path) -> bool:
    """Also where only their scores were kept."""
    has_only_scores = (folder / RESULTS_FILE).is_file() and not (folder / SAMPLES_FILE).is_file()
    return (folder / SETTINGS_FILE).is_file() and (
        has_only_scores or any(sample.generated for sample in saved_generations(folder))
    )


def is_finished(folder: Path) -> bool:
    """It is not while a request or a judgement that failed could be tried again."""
    settled = (
        each.verdict.correct is not None or each.finish_reason == PROMPT_TOO_LONG for each in read_samples(folder)
    )
    return (folder / RESULTS_FILE).is_file() and sum(settled) == read_provenance(folder).sample_count


def set_aside(folder: Path) -> None:
    """Keep the old grading as an evaluation of its own, and leave only ungraded generations here.

    A kill at any point then leaves no verdict under another verifier's name.
    """
    earlier = next(path for number in count(1) if not (path := folder / EARLIER_FOLDER / str(number)).exists())
    earlier.mkdir(parents=True)
    shutil.copy(folder / SETTINGS_FILE, earlier)
    with replacing(folder / JOURNAL_FILE) as file:
        file.writelines(record_line(replace(each, verdict=UNGRADED).row()) for each in saved_generations(folder))
    for name in (RESULTS_FILE, MARKDOWN_FILE, SAMPLES_FILE):
        if (folder / name).exists():
            (folder / name).replace(earlier / name)
    logger.info("The earlier grading is now in %s", earlier)

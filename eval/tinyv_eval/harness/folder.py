"""An evaluation's folder. Whenever it is killed, what it holds is consistent and can be carried on from."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tinyv.runtime.run_folder import checkpoints
from tinyv.runtime.storage import append_records, read_document, read_records, record_line, replacing
from tinyv.types import TinyVError
from tinyv_eval.samples import REQUEST_FAILED, Key, Sample

SETTINGS_FILE = "settings.json"
SAMPLES_FILE = "samples.jsonl"
# Generations go here the moment they finish, so that none waits unsaved for a slow judge.
JOURNAL_FILE = "generated.jsonl"
RESULTS_FILE = "results.json"
MARKDOWN_FILE = "results.md"


def read_samples(folder: Path | str) -> Iterator[Sample]:
    """The graded samples of an evaluation, one at a time, in the order in which they finished.

    Args:
        folder: One that `tinyv eval` wrote.
    """
    read_settings(Path(folder))
    return _samples_in(Path(folder) / SAMPLES_FILE)


def read_settings(folder: Path) -> dict[str, Any]:
    if not (folder / SETTINGS_FILE).is_file():
        if steps := curve_folders(folder):
            raise TinyVError(f"{folder} holds a curve. Name one of its evaluations, such as {steps[max(steps)]}.")
        raise TinyVError(f"{folder} is not the folder of an evaluation: it has no {SETTINGS_FILE}.")
    settings = read_document(folder / SETTINGS_FILE)
    if not {"model", "generation", "grading", "data"} <= settings.keys():
        raise TinyVError(f"{folder / SETTINGS_FILE} was not written by `tinyv eval`.")
    return settings


def read_results(folder: Path) -> dict[str, Any]:
    if not (folder / RESULTS_FILE).is_file():
        read_settings(folder)
        raise TinyVError(f"The evaluation in {folder} is unfinished. Run its `tinyv eval` command again.")
    return read_document(folder / RESULTS_FILE)


def curve_folders(folder: Path) -> dict[int, Path]:
    """The evaluations of a run's checkpoints, by step."""
    return {step: path for step, path in checkpoints(folder).items() if (path / SETTINGS_FILE).is_file()}


def last_evaluation(folder: Path) -> Path:
    """The folder itself or, of a curve, its last finished point."""
    finished = [path for path in curve_folders(folder).values() if (path / RESULTS_FILE).is_file()]
    return finished[-1] if finished else folder


def save(path: Path, samples: Iterable[Sample]) -> None:
    append_records(path, (sample.record() for sample in samples))


def saved_generations(folder: Path) -> Iterator[Sample]:
    """Each once, graded or not."""
    seen: set[Key] = set()
    for name in (SAMPLES_FILE, JOURNAL_FILE):
        for sample in _samples_in(folder / name):
            if sample.key not in seen:
                seen.add(sample.key)
                yield sample


def prepare_to_resume(folder: Path) -> tuple[set[Key], set[Key]]:
    """Return what is graded and what waits to be, and leave just the latter in the journal.

    A sample on which the judge failed goes back to the journal. A request that failed is forgotten, to be sent again.
    """
    samples, journal = folder / SAMPLES_FILE, folder / JOURNAL_FILE
    settled = {sample.key for sample in _samples_in(samples) if not _worth_retrying(sample)}
    waiting: set[Key] = set()
    with replacing(journal) as file:
        for sample in saved_generations(folder):
            if sample.key not in settled and sample.finish_reason != REQUEST_FAILED:
                waiting.add(sample.key)
                file.write(record_line(sample.record()))
    if any(sample.key not in settled for sample in _samples_in(samples)):
        with replacing(samples) as file:
            file.writelines(record_line(sample.record()) for sample in _samples_in(samples) if sample.key in settled)
    return settled, waiting


def _worth_retrying(sample: Sample) -> bool:
    return sample.finish_reason == REQUEST_FAILED or (sample.generated and sample.verdict.correct is None)


def _samples_in(path: Path) -> Iterator[Sample]:
    for number, record in enumerate(read_records(path) if path.is_file() else [], start=1):
        try:
            yield Sample.from_record(record)
        except KeyError as error:
            raise TinyVError(f"{path}: record {number} has no {error}.") from None

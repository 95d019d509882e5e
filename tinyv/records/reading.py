"""The one reader of saved verdicts."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from tinyv.data.files import matching_files
from tinyv.data.pairs import USUAL_COLUMNS, Pair, PairColumns, pair_from_row, pairs_in, read_pairs
from tinyv.data.rows import Row, is_empty
from tinyv.data.tables import read_rows
from tinyv.records.folders import (
    ANSWER_FILES,
    JOURNAL_FILE,
    SAMPLES_FILE,
    SETTINGS_FILE,
    curve_folders,
    kind_of,
    last_evaluation,
    named_folder,
    verdict_files,
)
from tinyv.records.log import read_log
from tinyv.records.migrations import audited_verdict, evident_reason, start_at
from tinyv.records.record import REQUEST_FAILED, UNGRADED, VERDICT_FIELDS, Record
from tinyv.records.verified import graded_with, pairs_as_graded
from tinyv.responses import as_opened
from tinyv.runtime.run_folder import RUN_FILE
from tinyv.runtime.storage import read_document
from tinyv.types import TinyVError, Verdict


def read_verdicts(
    path: Path | str, columns: PairColumns = USUAL_COLUMNS, *, ungraded: bool = False
) -> Iterator[Record]:
    """A record for each response. Those of a folder come in the order of their steps, one at a time.

    Args:
        path: A run, a server's log, an evaluation (of a curve, the last point), an audit, or what `tinyv verify` wrote.
        columns: A file's columns that have an unusual name.
        ungraded: Take a file of responses without verdicts too. They get `UNGRADED`.
    """
    path = named_folder(Path(path).expanduser())
    if not path.is_dir():
        return (record for row in _file_rows(path) for record in _file_records(row, columns, ungraded))
    kind = kind_of(path)
    if kind is None:
        raise TinyVError(f"{path} holds no training run, evaluation or audit. For a file in it, name the file.")
    return {"run": _run_records, "evaluation": _evaluation_records, "audit": _audit_records}[kind](path)


def read_responses(path: Path | str, columns: PairColumns = USUAL_COLUMNS) -> Iterator[Pair]:
    """The responses of all that `read_verdicts` takes, each with its whole row. Of an audit, the distinct answers."""
    folder = Path(path).expanduser()
    if not folder.is_dir():
        return (pair for row in _file_rows(path) for pair in pairs_as_graded(row, columns))
    if kind_of(folder) == "audit":
        return audited_pairs(folder)
    return (
        Pair(*record.problem, record.response, record.label, record.data_source, record.row(), f"{path}, row {number}")
        for number, record in enumerate(read_verdicts(path), start=1)
        if record.generated
    )


def rollouts(records: Iterable[Record]) -> Iterator[list[Record]]:
    """The records of each step in turn. Those without a step, as a server's, come a thousand at a time."""
    for step, same_step in groupby(records, lambda record: record.step):
        while batch := list(islice(same_step, 1000 if step is None else None)):
            yield batch


def saved_generations(folder: Path, **defaults: object) -> Iterator[Record]:
    """An evaluation's samples, graded or not yet. A request that failed counts only if it was not answered since."""
    seen: set[object] = set()
    failed: dict[object, Record] = {}
    for sample in chain(read_log(folder / SAMPLES_FILE, **defaults), read_log(folder / JOURNAL_FILE, **defaults)):
        if sample.finish_reason == REQUEST_FAILED:
            failed[sample.sample_key] = sample
        elif sample.sample_key not in seen:
            seen.add(sample.sample_key)
            yield sample
    yield from (sample for key, sample in failed.items() if key not in seen)


def audited_pairs(folder: Path) -> Iterator[Pair]:
    """A person may have edited these files, so they are read as a user's."""
    for path in (folder / name for name in ANSWER_FILES):
        if path.is_file() and path.stat().st_size:
            yield from read_pairs(path)


def audited_answers(folder: Path) -> Iterator[Record]:
    """An audit's distinct answers, each as the first response that gave it. `extra` is its whole row."""
    return map(_audited_answer, audited_pairs(folder))


def _run_records(run: Path) -> Iterator[Record]:
    starts = read_document(run / RUN_FILE) if (run / RUN_FILE).is_file() else {}
    for path, (step, _) in verdict_files(run).items():
        yield from read_log(path, threshold=start_at(starts, step).get("threshold"))


def _evaluation_records(folder: Path) -> Iterator[Record]:
    point = last_evaluation(folder)
    settings = read_document(point / SETTINGS_FILE)
    if not isinstance(settings.get("model"), dict):
        raise TinyVError(f"{point / SETTINGS_FILE} was not written by `tinyv eval`.")
    step = {path: at for at, path in curve_folders(folder).items()}.get(point, settings["model"].get("step"))
    samples = saved_generations(point, step=step, threshold=settings.get("threshold"))
    if not settings.get("grading", {}).get("verifier_prompt_opens_reasoning"):
        return samples
    return (replace(sample, response=as_opened(sample.response)) for sample in samples)


def _audit_records(folder: Path) -> Iterator[Record]:
    records = []
    for answer in audited_answers(folder):
        steps = answer.extra.get("steps") or [[answer.step, answer.extra.get("count", 1)]]
        for step, count in steps:
            response = replace(answer, step=_whole_number(step), group=None, sample=None, extra={})
            records += [response] * (_whole_number(count) or 1)
    return iter(sorted(records, key=lambda record: record.step or 0))


def _audited_answer(pair: Pair) -> Record:
    """In these rows `judge_probability` is the auditors', and that of the audited verdict has the prefix `input_`."""
    row = pair.fields
    saved = {**audited_verdict(row), **row, "judge_probability": row.get("input_judge_probability")}
    return replace(_record(pair, _verdict(Row(saved, pair.where)), _number(row.get("threshold"))), extra=row)


def _file_rows(path: Path | str) -> Iterator[Row]:
    return chain.from_iterable(map(read_rows, matching_files(path)))


def _file_records(row: Row, columns: PairColumns, ungraded: bool) -> Iterator[Record]:
    if row.has("as_written") and not row.has("input_rule"):
        yield _audited_answer(pair_from_row(row))
    elif row.has("decided_by"):
        # The verdict is about the columns that it was given for, whichever are named now.
        saved = graded_with(row)
        pair = next(pairs_as_graded(row, USUAL_COLUMNS if saved.keys() & vars(columns) else columns))
        yield _record(pair, _verdict(row), _number(saved.get("threshold", row.get("threshold"))))
    elif ungraded:
        yield from (_record(pair, UNGRADED, None) for pair in pairs_in(row, columns))
    else:
        raise row.error("there is no verdict. Grade the file with `tinyv verify`, and name its output.")


def _record(pair: Pair, verdict: Verdict, threshold: float | None) -> Record:
    """A file's other columns are the user's own, so only those that hold what a record would are taken."""
    row = Row(pair.fields, pair.where)
    step, sample, tokens = (_whole_number(row.first_text(name)) for name in ("step", "sample", "tokens"))
    return Record(
        pair.question,
        pair.reference,
        pair.response,
        verdict,
        step=step,
        group=row.first_text("group"),
        sample=sample,
        benchmark=row.first_text("benchmark"),
        id=row.first_text("id"),
        data_source=pair.source,
        finish_reason="length" if row.get("cut_off") is True else row.first_text("finish_reason"),
        tokens=tokens,
        threshold=threshold,
        label=pair.label,
    )


def _verdict(row: Row) -> Verdict:
    from pydantic import ValidationError

    given = {name: None if is_empty(value) else value for name, value in row.fields.items() if name in VERDICT_FIELDS}
    # In a file of an earlier release, a column of that name is the user's own.
    has_reason = "decoy_probability" in given
    try:
        verdict = _verdict_adapter().validate_python(given | {"reason": (has_reason and given.get("reason")) or ""})
    except ValidationError as error:
        wrong = error.errors()[0]
        name = wrong["loc"][0]
        cause = f"{name} is {wrong['input']!r:.60}. {wrong['msg']}" if name in given else f"there is no {name}"
        raise row.error(f"{cause}. A verdict must be as `tinyv verify` wrote it.") from None
    return verdict if has_reason else replace(verdict, reason=evident_reason(vars(verdict)))


@cache
def _verdict_adapter() -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(Verdict)


def _number(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) else None


def _whole_number(value: object) -> int | None:
    """pandas writes 3.0 in a column that has a gap."""
    text = str(value).removesuffix(".0")
    return int(text) if text.isdecimal() and len(text) < 19 else None

"""The responses to audit, from a file of completions, a training run or an evaluation."""

from collections.abc import Iterator
from pathlib import Path

from tinyv.data.pairs import Pair, PairColumns, pair_from_row, read_pairs
from tinyv.data.rows import Row
from tinyv.runtime.run_folder import VERDICTS_FOLDER, verdict_files
from tinyv.runtime.storage import read_records
from tinyv.types import TinyVError
from tinyv_eval.harness.folder import SETTINGS_FILE, curve_folders, read_samples


def read_responses(path: Path, columns: PairColumns) -> Iterator[Pair]:
    if not path.is_dir():
        return read_pairs(path, columns)
    run = path.resolve().parent if path.resolve().name == VERDICTS_FOLDER else path
    if files := verdict_files(run):
        return (
            pair_from_row(Row(record, f"{file}, line {number}"))
            for file in files
            for number, record in enumerate(read_records(file), start=1)
        )
    if (path / SETTINGS_FILE).is_file() or curve_folders(path):
        return (
            pair_from_row(Row(sample.record(), f"{path}, {sample.benchmark} problem {sample.id}"))
            for sample in read_samples(path)
            if sample.generated
        )
    raise TinyVError(
        f"{path} holds neither a run's {VERDICTS_FOLDER}/ nor an evaluation. For completions, name the file."
    )

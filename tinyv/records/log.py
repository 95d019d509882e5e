"""Files of records that only TinyV writes. A kill leaves at most a torn last line, which is passed over."""

import threading
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from pathlib import Path

from tinyv.records.folders import SUPERSEDED_FOLDER, VERDICTS_FOLDER, verdict_file, verdict_files
from tinyv.records.record import Record
from tinyv.runtime.storage import append_records, read_records
from tinyv.types import TinyVError

_WRITING = threading.Lock()


class VerdictLog:
    """The verdicts/ of a run or a server: a file for each step and rank, so that no rank waits for another.

    Args:
        folder: The run's folder.
        rank: This process's, among those that write.
        ranks: How many write.
    """

    def __init__(self, folder: Path | str, rank: int = 0, ranks: int = 1) -> None:
        self.folder = Path(folder).expanduser()
        self._rank, self._ranks = rank, ranks

    def write(self, records: Iterable[Record]) -> None:
        with _WRITING:
            for step, same_step in groupby(records, lambda record: record.step):
                append_log(verdict_file(self.folder, step, self._rank), same_step)

    def rewind(self, step: int, aside: Path | None = None) -> None:
        """Set aside what an earlier attempt wrote from `step` on. Each rank calls it before its first `write`."""
        aside = aside or self.folder / SUPERSEDED_FOLDER / datetime.now().strftime("%Y%m%d-%H%M%S-%f")
        for path, (written_at, rank) in verdict_files(self.folder).items():
            # The earlier attempt may have had more ranks.
            if written_at >= step and rank % self._ranks == self._rank:
                (aside / VERDICTS_FOLDER).mkdir(parents=True, exist_ok=True)
                path.replace(aside / VERDICTS_FOLDER / path.name)


def append_log(path: Path, records: Iterable[Record]) -> None:
    append_records(path, (record.row() for record in records))


def read_log(path: Path, **defaults: object) -> Iterator[Record]:
    """A file that is not there yet has no records. `defaults` stand in for what a row lacks."""
    for number, row in enumerate(read_records(path) if path.is_file() else (), start=1):
        row |= {name: value for name, value in defaults.items() if row.get(name) is None}
        try:
            record = Record.from_row(row)
        except KeyError as error:
            raise TinyVError(f"{path}: record {number} has no {error}.") from None
        yield record

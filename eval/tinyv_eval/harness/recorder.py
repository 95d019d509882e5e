"""Saves each generation the moment it finishes, and grades beside the engine, so that neither waits for the other."""

import threading
from itertools import islice
from pathlib import Path
from typing import Self

from tinyv import Verifier
from tinyv.records import SAMPLES_FILE, Record, append_log, read_log
from tinyv.runtime.storage import record_line
from tinyv_eval.harness.folder import JOURNAL_FILE
from tinyv_eval.samples import with_verdicts

GRADED_AT_ONCE = 256


class Recorder:
    """The grader reads its work back from the journal, so a backlog takes no memory.

    It starts with the `backlog` lines that the journal already holds.
    """

    def __init__(self, folder: Path, verifier: Verifier, backlog: int) -> None:
        self._folder = folder
        self._verifier = verifier
        self._journal = (folder / JOURNAL_FILE).open("a", encoding="utf-8")
        self._change = threading.Condition()
        self._ending = self._abandoned = False
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._grade, daemon=True)
        self.backlog = backlog

    def add(self, sample: Record) -> None:
        self._journal.write(record_line(sample.row()))
        self._journal.flush()
        with self._change:
            self.backlog += 1
            self._change.notify()
        if self._error:
            raise self._error

    def finish(self, seconds: float) -> bool:
        """Say that no more will come, wait that long, and return whether all is graded."""
        with self._change:
            self._ending = True
            self._change.notify()
        self._thread.join(seconds)
        if self._error:
            raise self._error
        return not self._thread.is_alive()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        # The verifier is about to be closed, and what it would then say of a batch under way must not be saved.
        with self._change:
            self._abandoned = True
            self._change.notify()
        self._journal.close()

    def _grade(self) -> None:
        records = read_log(self._folder / JOURNAL_FILE)
        try:
            while count := self._next_batch():
                graded = with_verdicts(self._verifier, list(islice(records, count)))
                with self._change:
                    if not self._abandoned:
                        append_log(self._folder / SAMPLES_FILE, graded)
                        self.backlog -= count
        except Exception as error:
            self._error = error

    def _next_batch(self) -> int:
        with self._change:
            self._change.wait_for(lambda: self.backlog or self._ending or self._abandoned)
            return 0 if self._abandoned else min(self.backlog, GRADED_AT_ONCE)

"""Grading one rank's share of a rollout, in the background if wanted."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from tinyv.data.problems import Problem
from tinyv.types import Verdict
from tinyv.verifier import Verifier


@dataclass(frozen=True)
class Graded:
    rows: list[tuple[Problem, str, Verdict]]
    counts: dict[str, int]
    seconds: float


class Grading:
    """The reward function that TRL calls. The work is handed over earlier, as soon as the responses exist."""

    __name__ = "tinyv"

    def start(self, verifier: Verifier, problems: Sequence[Problem], responses: Sequence[str], overlap: bool) -> None:
        self._result: Future[Graded] = Future()
        self._work = threading.Thread(target=self._grade, args=(verifier, problems, responses), daemon=True)
        if overlap:
            self._work.start()

    def __call__(self, **_: Any) -> list[float | None]:
        began = time.perf_counter()
        if self._work.ident is None:
            self._work.start()
        self.graded = self._result.result()
        self.seconds_waited = time.perf_counter() - began
        return [verdict.reward for _, _, verdict in self.graded.rows]

    def _grade(self, verifier: Verifier, problems: Sequence[Problem], responses: Sequence[str]) -> None:
        began, before = time.perf_counter(), verifier.counts
        try:
            verdicts = verifier.verify(
                [problem.question for problem in problems],
                [problem.reference for problem in problems],
                responses,
                [problem.source for problem in problems],
            )
        except BaseException as error:
            self._result.set_exception(error)
            return
        counts = {name: count - before[name] for name, count in verifier.counts.items()}
        rows = list(zip(problems, responses, verdicts, strict=True))
        self._result.set_result(Graded(rows, counts, time.perf_counter() - began))

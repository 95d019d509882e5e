"""From each rank's samples to the groups of all, with their verdicts and rewards."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any

from accelerate.utils import gather_object

from tinyv.data.problems import Problem
from tinyv.judge.failures import FailureBudget
from tinyv.types import Verdict
from tinyv.verifier import Verifier
from tinyv_trl.rollout.groups import Group, Sample
from tinyv_trl.rollout.packing import parts

# Given the problem of each of this rank's rows, and their samples: all ranks' rewards, and the rows of TRL's table.
Score = Callable[[list[int], list[Sample]], tuple[list[list[float]], list[dict[str, Any]]]]


@dataclass(frozen=True)
class Graded:
    rows: list[tuple[Problem, str, Verdict]]
    counts: dict[str, int]
    seconds: float


class Grading:
    """The reward function that TRL calls. The work is handed over earlier, as soon as the responses exist."""

    __name__ = "tinyv"

    def start(self, verifier: Verifier, problems: Sequence[Problem], responses: Sequence[str]) -> None:
        self._result: Future[Graded] = Future()
        threading.Thread(target=self._grade, args=(verifier, problems, responses), daemon=True).start()

    @property
    def graded(self) -> Graded:
        return self._result.result()

    def __call__(self, **_: Any) -> list[float | None]:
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


@dataclass
class Costs:
    """The verifier's counts on all ranks, and the seconds of the slowest, which is the one that the others wait for."""

    counts: Counter[str] = field(default_factory=Counter)
    seconds: float = 0.0
    seconds_waited: float = 0.0


@dataclass
class Grader:
    """`size` is that of a group. `costs` grow until they are replaced."""

    grading: Grading
    verifier: Callable[[], Verifier]
    problems: Sequence[Problem]
    score: Score
    failures: FailureBudget
    size: int
    rank: int = 0
    ranks: int = 1
    costs: Costs = field(default_factory=Costs)

    def share_of(self, drawn: list[int]) -> list[int]:
        """The problem of each of this rank's rows. As in TRL the shares are equal, so a group may be split."""
        share = len(drawn) * self.size // self.ranks
        return [drawn[row // self.size] for row in range(self.rank * share, (self.rank + 1) * share)]

    def grade(
        self, drawn: list[int], ours: list[Sample], meanwhile: Callable[[list[Sample]], None] | None = None
    ) -> list[Group]:
        """Every rank must call it, with its share of the samples."""
        rows = self.share_of(drawn)
        self.grading.start(self.verifier(), [self.problems[row] for row in rows], [sample.text for sample in ours])
        began = time.perf_counter()
        samples = gather_object([replace(sample, tokens=None, columns={}) for sample in ours])
        samples[self.rank * len(ours) : (self.rank + 1) * len(ours)] = ours
        if meanwhile:
            meanwhile(samples)
            began = time.perf_counter()
        graded = self.grading.graded
        costs = gather_object([(graded.counts, graded.seconds, time.perf_counter() - began)])
        counts, seconds, waits = zip(*costs, strict=True)
        for each in counts:
            self.costs.counts.update(each)
        self.costs.seconds += max(seconds)
        self.costs.seconds_waited += max(waits)
        verdicts = gather_object([verdict for _, _, verdict in graded.rows])
        rewards, table = self.score(rows, ours)
        # Beside another function's score our None would count as 0, as if the answer were wrong.
        rewards = [[math.nan] * len(row) if math.isnan(row[0]) else row for row in rewards]
        columns: list[list[Any]] = [parts(each, self.size) for each in (samples, rewards, verdicts, table)]
        return [Group(problem, *(each[at] for each in columns if each)) for at, problem in enumerate(drawn)]

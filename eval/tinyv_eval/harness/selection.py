"""From an evaluation with several samples: the problems worth training on, and the references worth doubting."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tinyv.types import TinyVError
from tinyv_eval.harness.folder import read_results, read_samples
from tinyv_eval.stats.scores import ProblemTally, tally
from tinyv_eval.stats.voting import equivalent_answers

# Two samples agree by chance too often.
LEAST_AGREEING = 3


@dataclass(frozen=True)
class SampledProblem:
    benchmark: str
    id: str
    tally: ProblemTally

    @property
    def graded(self) -> int:
        return self.tally.samples - self.tally.counts["ungraded"]

    @property
    def pass_rate(self) -> float | None:
        """A sample on which the judge failed is not a wrong one, and one sample gives no rate."""
        return self.tally.counts["accuracy"] / self.graded if self.graded > 1 else None

    def record(self) -> dict[str, Any]:
        """A row of a training file."""
        return {
            "id": self.id,
            "question": self.tally.question,
            "reference": self.tally.reference,
            "data_source": self.tally.source or self.benchmark,
            "pass_rate": self.pass_rate,
        }


@dataclass(frozen=True)
class Suspect:
    problem: SampledProblem
    answer: str
    agreeing: int

    def record(self) -> dict[str, Any]:
        return self.problem.record() | {
            "agreed_answer": self.answer,
            "agreeing": self.agreeing,
            "samples": self.problem.graded,
        }


def sampled_problems(folder: Path) -> list[SampledProblem]:
    """Of a finished evaluation. With several benchmarks, an id starts with its benchmark's name."""
    read_results(folder)
    benchmarks = tally(read_samples(folder))
    if all(counted.samples < 2 for problems in benchmarks.values() for counted in problems.values()):
        raise TinyVError(
            f"{folder} has one sample of each problem, which gives no pass rate. "
            "Evaluate with several, such as --samples 8 --temperature 1."
        )
    return [
        SampledProblem(name, f"{name}/{own_id}" if len(benchmarks) > 1 else own_id, counted)
        for name, problems in sorted(benchmarks.items())
        for own_id, counted in problems.items()
    ]


def suspect_references(problems: Sequence[SampledProblem], agreement: float) -> list[Suspect]:
    """Where at least this share of the samples give one answer, in any spelling, and it was graded wrong."""

    def enough(samples: int, problem: SampledProblem) -> bool:
        return samples >= LEAST_AGREEING and samples / problem.graded >= agreement

    candidates = [each for each in problems if enough(each.tally.wrong.total(), each)]
    spellings = equivalent_answers(
        [each.tally.question for each in candidates], [each.tally.wrong for each in candidates]
    )
    suspects = []
    for problem, groups in zip(candidates, spellings, strict=True):
        agreeing, answer = max((sum(problem.tally.wrong[each] for each in group), group[0]) for group in groups)
        if enough(agreeing, problem):
            suspects.append(Suspect(problem, answer, agreeing))
    return sorted(suspects, key=lambda suspect: -suspect.agreeing / suspect.problem.graded)

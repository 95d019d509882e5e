"""One generation with its verdict: what is graded, saved and scored."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple, Self

from tinyv import TinyVError, Verdict, Verifier
from tinyv.data.problems import Problem

# Finish reasons of a sample for which the model wrote nothing.
PROMPT_TOO_LONG = "prompt_too_long"
REQUEST_FAILED = "request_failed"
UNGRADED = Verdict(reward=None, correct=None, answer=None, decided_by="error", rule=None)

Key = tuple[str, str, int]


class Completion(NamedTuple):
    """One response, before it is graded.

    Args:
        text: What the policy wrote.
        finish_reason: "length" if it was cut off.
        tokens: Its length, if known.
    """

    text: str
    finish_reason: str = "stop"
    tokens: int | None = None


@dataclass(frozen=True)
class Sample:
    benchmark: str
    id: str
    sample: int
    data_source: str | None
    question: str
    reference: str
    response: str
    finish_reason: str
    tokens: int | None
    verdict: Verdict = UNGRADED

    @classmethod
    def of(cls, benchmark: str, problem: Problem, number: int, completion: Completion) -> Self:
        return cls(benchmark, str(problem.id), number, problem.source, problem.question, problem.reference, *completion)

    @property
    def key(self) -> Key:
        return self.benchmark, self.id, self.sample

    @property
    def generated(self) -> bool:
        return self.finish_reason not in (PROMPT_TOO_LONG, REQUEST_FAILED)

    def record(self) -> dict[str, Any]:
        """As it is saved: the verdict's fields beside the sample's own."""
        return {name: getattr(self, name) for name in _OWN_FIELDS} | asdict(self.verdict)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        verdict = Verdict(**{field.name: record[field.name] for field in fields(Verdict)})
        return cls(**{name: record[name] for name in _OWN_FIELDS}, verdict=verdict)


_OWN_FIELDS = [field.name for field in fields(Sample) if field.name != "verdict"]


def sample_of(benchmark: str, problem: Problem, number: int, completion: Completion) -> Sample:
    return Sample.of(benchmark, problem, number, completion)


def grade(
    verifier: Verifier, problems: Sequence[Problem], completions: Sequence[Completion | str], benchmark: str = ""
) -> list[Sample]:
    """One sample for each completion, in order.

    Args:
        verifier: Gives the verdicts.
        problems: A problem with several completions is listed once for each.
        completions: Their texts will do.
        benchmark: The name that the samples get.
    """
    if len(problems) != len(completions):
        raise TinyVError(f"There are {len(problems)} problems for {len(completions)} completions.")
    seen: Counter[object] = Counter()
    samples = []
    for problem, completion in zip(problems, completions, strict=True):
        whole = Completion(completion) if isinstance(completion, str) else completion
        samples.append(Sample.of(benchmark, problem, seen[problem.id], whole))
        seen[problem.id] += 1
    return with_verdicts(verifier, samples)


def with_verdicts(verifier: Verifier, samples: Sequence[Sample]) -> list[Sample]:
    generated = [sample for sample in samples if sample.generated]
    verdicts = iter(
        verifier.verify(
            [sample.question for sample in generated],
            [sample.reference for sample in generated],
            [sample.response for sample in generated],
            [sample.data_source for sample in generated],
        )
    )
    return [replace(sample, verdict=next(verdicts) if sample.generated else UNGRADED) for sample in samples]

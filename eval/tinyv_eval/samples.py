"""From a problem and its completion to a sample with a verdict: what is saved and scored."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tinyv import TinyVError, Verdict, Verifier
from tinyv.data.problems import Problem
from tinyv.records.record import UNGRADED, Record

Sample = Record


class Completion(NamedTuple):
    """One response, before it is graded.

    Args:
        text: What the policy wrote.
        finish_reason: "length" if it was cut off.
        tokens: Its length, if known.
        max_tokens: Its limit, where the model's context left less room than was asked for.
    """

    text: str
    finish_reason: str = "stop"
    tokens: int | None = None
    max_tokens: int | None = None


def sample_of(benchmark: str, problem: Problem, number: int, completion: Completion) -> Record:
    return Record(
        problem.question,
        problem.reference,
        completion.text,
        benchmark=benchmark,
        id=str(problem.id),
        sample=number,
        data_source=problem.source,
        finish_reason=completion.finish_reason,
        tokens=completion.tokens,
        extra={"max_tokens": completion.max_tokens} if completion.max_tokens else {},
    )


def grade(
    verifier: Verifier, problems: Sequence[Problem], completions: Sequence[Completion | str], benchmark: str = ""
) -> list[Record]:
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
        samples.append(sample_of(benchmark, problem, seen[problem.id], whole))
        seen[problem.id] += 1
    return with_verdicts(verifier, samples)


def with_verdicts(verifier: Verifier, samples: Sequence[Record]) -> list[Record]:
    generated = [sample for sample in samples if sample.generated]
    verdicts = iter(
        verifier.verify(
            [sample.question for sample in generated],
            [sample.reference for sample in generated],
            [sample.response for sample in generated],
            [sample.data_source for sample in generated],
        )
    )
    return [replace(sample, verdict=scored(next(verdicts)) if sample.generated else UNGRADED) for sample in samples]


def ungraded(verdict: Verdict, reason: str) -> Verdict:
    return replace(verdict, reward=None, correct=None, decided_by="error", reason=reason)


def scored(verdict: Verdict) -> Verdict:
    """Training pays nothing where the judge fails on one answer. A score must not call that answer wrong."""
    return ungraded(verdict, verdict.reason) if verdict.reason == "judge_error" and not verdict.correct else verdict

"""From samples to scores. Only counts and short answers are kept, so any number of samples can stream through."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from statistics import fmean
from typing import Any

from tinyv.extraction import exceeds_limits
from tinyv.records import Record
from tinyv.types import TinyVError
from tinyv_eval.samples import scored
from tinyv_eval.statistics import average_interval, majority_at_k, mean_interval, pass_at_k
from tinyv_eval.stats.voting import equivalent_answers

# Past this, maj@k is given for all the samples only, as the work to average over subsets grows fast.
LARGEST_SUBSET_VOTE = 64
SHARES = ("accuracy_at_most", "rescued", "decoy_refused", "cut_off", "no_answer", "timed_out", "ungraded")


class ProblemTally:
    """All the samples of one problem, which has the id and the source of the `first`."""

    def __init__(self, first: Record) -> None:
        self.question, self.reference = first.problem
        self.benchmark, self.id, self.source = first.benchmark, first.id, first.data_source
        self.counts, self.reasons = Counter[str](), Counter[str]()
        self.answers, self.wrong = Counter[str](), Counter[str]()
        # By (measure, answer): how often the answer was graded right.
        self.right = Counter[tuple[str, str]]()

    def add(self, sample: Record) -> None:
        verdict = scored(sample.verdict)
        outcomes = {
            "samples": True,
            "accuracy": verdict.correct is True,
            "rule_accuracy": verdict.rule == "equal",
            "accuracy_at_most": verdict.correct is not False,
            "rule_accuracy_at_most": verdict.rule == "equal" or not sample.generated,
            "rescued": verdict.rescued,
            "decoy_refused": verdict.reason == "decoy",
            "cut_off": sample.cut_off,
            "no_answer": verdict.decided_by == "no_answer",
            "timed_out": verdict.timed_out,
            "ungraded": verdict.correct is None,
            "tokens": sample.tokens or 0,
            "with_tokens": sample.tokens is not None,
        }
        self.counts.update({name: int(value) for name, value in outcomes.items() if value})
        self.reasons[(verdict.reason if sample.generated else sample.finish_reason) or "unknown"] += 1
        if verdict.answer and verdict.decided_by != "no_answer" and not exceeds_limits(verdict.answer):
            self.answers[verdict.answer] += 1
            self.wrong.update([verdict.answer] if verdict.correct is False else [])
            self.right.update((name, verdict.answer) for name in ("accuracy", "rule_accuracy") if outcomes[name])

    @property
    def samples(self) -> int:
        return self.counts["samples"]

    @property
    def graded(self) -> int:
        return self.samples - self.counts["ungraded"]

    @property
    def pass_rate(self) -> float | None:
        """A sample on which the judge failed is not a wrong one, and one sample gives no rate."""
        return self.counts["accuracy"] / self.graded if self.graded > 1 else None

    def share(self, name: str) -> float:
        return self.counts[name] / self.samples


ByContent = dict[tuple[object, ...], ProblemTally]


def tally(
    samples: Iterable[Record], key: Callable[[Record], Hashable] = lambda each: (each.benchmark, each.id, each.problem)
) -> list[ProblemTally]:
    """In the order of their ids. The samples of a problem have the same `key`."""
    problems: dict[Hashable, ProblemTally] = {}
    for sample in samples:
        if (own := key(sample)) not in problems:
            problems[own] = ProblemTally(sample)
        problems[own].add(sample)
    return sorted(problems.values(), key=lambda each: (each.id or "", each.question, each.reference))


def by_content(problems: Iterable[ProblemTally]) -> ByContent:
    """For pairing, since ids are often only positions in a file. A duplicate stays a problem of its own."""
    content = attrgetter("question", "reference")
    copies = groupby(sorted(problems, key=content), content)
    return {(*key, copy): problem for key, same in copies for copy, problem in enumerate(same)}


def score(samples: Iterable[Record]) -> dict[str, Any]:
    """The scores of one benchmark's samples, as fractions. Every problem weighs the same.

    An ungraded sample stays in the denominator: only answers that the rule rejected can meet a failing judge,
    so leaving them out would raise the score. The truth then lies from `accuracy` to `accuracy_at_most`.

    Args:
        samples: As `grade` or `read_samples` gives them.
    """
    if not (problems := tally(samples)):
        raise TinyVError("There are no samples to score.")
    return score_problems(problems)


def score_problems(problems: Sequence[ProblemTally]) -> dict[str, Any]:
    sizes = [problem.samples for problem in problems]
    totals = sum((problem.counts for problem in problems), Counter())
    measures = {name: [problem.share(name) for problem in problems] for name in ("accuracy", "rule_accuracy")}
    if min(sizes) > 1:
        measures |= _measures_at_k(problems, min(sizes))
    return {
        "problems": len(problems),
        "samples": sum(sizes),
        **{name: fmean(values) for name, values in measures.items()},
        **{name: fmean(problem.share(name) for problem in problems) for name in SHARES},
        "ungraded_samples": totals["ungraded"],
        "reasons": _commonest_first(problem.reasons for problem in problems),
        "mean_tokens": totals["tokens"] / totals["with_tokens"] if totals["with_tokens"] else None,
        "intervals": {name: list(mean_interval(values, sizes)) for name, values in measures.items()},
    }


def macro_average(benchmarks: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Every benchmark weighs the same."""
    scores = list(benchmarks.values())
    measures = [name for name in scores[0]["intervals"] if all(name in each for each in scores)]
    return {
        **{name: sum(each[name] for each in scores) for name in ("problems", "samples", "ungraded_samples")},
        **{name: fmean(each[name] for each in scores) for name in [*measures, *SHARES]},
        "reasons": _commonest_first(each["reasons"] for each in scores),
        "intervals": {
            name: list(average_interval([each[name] for each in scores], [each["intervals"][name] for each in scores]))
            for name in measures
        },
    }


def token_limits(samples: Iterable[Record], asked: int) -> list[int]:
    """The lowest and the highest limit that a response had. A server may cut one off early without a word."""
    limits = {
        min(asked, sample.extra.get("max_tokens") or asked, (sample.cut_off and sample.tokens) or asked)
        for sample in samples
        if sample.generated
    }
    return [min(limits, default=asked), max(limits, default=asked)]


def _commonest_first(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total = sum(map(Counter, counts), Counter[str]())
    return dict(sorted(total.items(), key=lambda entry: (-entry[1], entry[0])))


def _measures_at_k(problems: Sequence[ProblemTally], samples: int) -> dict[str, list[float]]:
    ks = sorted({2**power for power in range(samples.bit_length())} | {samples})
    groups = equivalent_answers([problem.question for problem in problems], [problem.answers for problem in problems])
    measures = {}
    for prefix, name in [("", "accuracy"), ("rule_", "rule_accuracy")]:
        votes = [_vote(problem, found, name) for problem, found in zip(problems, groups, strict=True)]
        for k in ks:
            measures[f"{prefix}pass@{k}"] = [pass_at_k(each.samples, each.counts[name], k) for each in problems]
        for k in ks[1:]:
            if k <= LARGEST_SUBSET_VOTE or k == samples:
                measures[f"{prefix}maj@{k}"] = [vote(k) for vote in votes]
    return measures


def _vote(problem: ProblemTally, groups: list[list[str]], name: str) -> Callable[[int], float]:
    votes = [
        (sum(problem.answers[answer] for answer in group), sum(problem.right[name, answer] for answer in group))
        for group in groups
    ]
    return lambda k: min(majority_at_k(votes, problem.samples - problem.answers.total(), k), 1.0)

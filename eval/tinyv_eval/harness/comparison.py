"""`compare`: two evaluations, problem by problem."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from tinyv.records.folders import SAMPLES_FILE, last_evaluation
from tinyv.types import TinyVError
from tinyv_eval.harness.folder import read_results, read_samples
from tinyv_eval.provenance import Provenance, in_words
from tinyv_eval.statistics import Interval, average_interval, paired_interval
from tinyv_eval.stats.scores import ByContent, ProblemTally, by_content, tally
from tinyv_eval.stats.tables import has_judge, token_range

Pairs = list[tuple[ProblemTally, ProblemTally]]


class Evaluation:
    """A finished one, as it is set against another."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.results = folder, read_results(folder)
        self.saved, self.judged = Provenance.of(self.results), has_judge(self.results)
        self.problems: dict[str, ByContent] = {}
        found = tally(read_samples(folder))
        for name, scores in self.results["benchmarks"].items():
            self.problems[name] = by_content(each for each in found if each.benchmark == name)
            if sum(each.samples for each in self.problems[name].values()) != scores["samples"]:
                raise TinyVError(
                    f"{folder / SAMPLES_FILE} lacks samples of {name}. Copy the whole folder, or run its "
                    "`tinyv eval` command again."
                )

    def unlike_grading(self, other: Self) -> dict[str, tuple[Any, Any]]:
        """How the graders differ. A decoy check that refused nothing gave the scores of a grader without one."""
        found = self.saved.grader.differences(other.saved.grader)
        # It is a fact about the prompt.
        found.pop("verifier_prompt_opens_reasoning", None)
        if not any(each.results["macro_average"].get("decoy_refused") for each in (self, other)):
            found.pop("verifier_decoy_check", None)
        return found

    def hidden_differences(self, other: Self) -> Iterator[tuple[str, str]]:
        """What the same options can't rule out: its subject, and the words for it."""
        a, b, rooms = self.saved, other.saved, [token_range(each.results) for each in (self, other)]
        if a.grader.release != b.grader.release:
            releases = " and ".join(each.grader.release or "one before 0.3.0" for each in (a, b))
            yield "release", f"the releases that graded differ ({releases}), and `tinyv regrade` would grade both alike"
        if a.generation.max_tokens == b.generation.max_tokens and rooms[0] != rooms[1]:
            yield "room", f"the contexts left room for {' and '.join(rooms)} tokens"

    def ungraded_notes(self) -> Iterator[str]:
        if count := self.results["macro_average"]["ungraded_samples"]:
            yield (
                f"In {self.folder}, {count} of the samples could not be graded: its score is a lower bound, and the "
                "intervals allow for either verdict. Run its `tinyv eval` command again to retry them."
            )


def compare(a: str | Path, b: str | Path) -> dict[str, Any]:
    """B minus A on the problems that both have. Of a curve, the last checkpoint is taken.

    Args:
        a: The baseline's folder.
        b: The folder of the evaluation to set against it.
    """
    first, second = (Evaluation(last_evaluation(Path(folder))) for folder in (a, b))
    measures = ["accuracy", "rule_accuracy"] if first.judged or second.judged else ["accuracy"]
    unlike = first.saved.generation_differences(second.saved) | first.unlike_grading(second)
    unlike.pop("url", None)
    notes = [f"{words}." for words in in_words(unlike, "{} is {} in A and {} in B")]
    notes += [f"Between A and B, {words}." for _, words in first.hidden_differences(second)]
    paired: dict[str, Pairs] = {}
    for name in first.problems | second.problems:
        left, right = first.problems.get(name, {}), second.problems.get(name, {})
        if pairs := [(left[key], right[key]) for key in left if key in right]:
            paired[name] = pairs
        if not (left and right):
            notes.append(f"{name} is only in {'A' if left else 'B'}.")
        elif left.keys() != right.keys():
            notes.append(f"{name} has {len(left)} problems in A and {len(right)} in B, and {len(pairs)} are in both.")
    if not paired:
        raise TinyVError(f"{a} and {b} have no problem in common. {' '.join(notes)}")
    return {
        **{
            side: {"folder": str(each.folder), "model": each.saved.model.name, "judged": each.judged}
            for side, each in (("a", first), ("b", second))
        },
        "benchmarks": {name: _benchmark(pairs, measures) for name, pairs in paired.items()},
        "macro_average": {measure: _difference(list(paired.values()), measure) for measure in measures},
        "notes": [*notes, *first.ungraded_notes(), *second.ungraded_notes()],
    }


def _benchmark(pairs: Pairs, measures: list[str]) -> dict[str, Any]:
    graded = [pair for pair in pairs if all(side.graded == side.samples for side in pair)]
    found: dict[str, Any] = {"problems": len(pairs), "changed": _changed(graded, measures)}
    for measure in measures:
        gains = [b.share(measure) - a.share(measure) for a, b in graded]
        counts = {"better": sum(gain > 0 for gain in gains), "worse": sum(gain < 0 for gain in gains)}
        found[measure] = _difference([pairs], measure) | counts
    return found


def _difference(benchmarks: list[Pairs], measure: str) -> dict[str, Any]:
    """Of their plain mean. An ungraded sample stays in, as it is the wrong and the long ones that tend to fail."""
    a, b = (fmean(fmean(pair[side].share(measure) for pair in pairs) for pairs in benchmarks) for side in (0, 1))
    low, _ = _interval(benchmarks, f"{measure}_at_most", measure)
    _, high = _interval(benchmarks, measure, f"{measure}_at_most")
    return {"a": a, "b": b, "difference": b - a, "interval": [low, high], "within_noise": low <= 0 <= high}


def _interval(benchmarks: list[Pairs], in_a: str, in_b: str) -> Interval:
    gains = [[b.share(in_b) - a.share(in_a) for a, b in pairs] for pairs in benchmarks]
    samples = [min(side.samples for pair in pairs for side in pair) for pairs in benchmarks]
    return average_interval(list(map(fmean, gains)), list(map(paired_interval, gains, samples)))


def _changed(pairs: Pairs, measures: list[str]) -> list[dict[str, Any]]:
    """The largest changes first."""
    changed: list[dict[str, Any]] = [
        {"id": a.id, "question": a.question, "reference": a.reference, "a": _side(a), "b": _side(b)}
        for a, b in pairs
        if any(a.share(measure) != b.share(measure) for measure in measures)
    ]
    changed.sort(key=lambda each: (len(each["id"]), each["id"]))
    return sorted(changed, key=lambda each: -abs(each["b"]["accuracy"] - each["a"]["accuracy"]))


def _side(problem: ProblemTally) -> dict[str, Any]:
    commonest = min(problem.answers, key=lambda answer: (-problem.answers[answer], answer), default=None)
    return {"accuracy": problem.share("accuracy"), "rule_accuracy": problem.share("rule_accuracy"), "answer": commonest}

"""`compare`: two evaluations, problem by problem."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from tinyv.records import last_evaluation
from tinyv.types import TinyVError
from tinyv_eval.harness.folder import read_results, read_samples
from tinyv_eval.provenance import Provenance, in_words
from tinyv_eval.statistics import Interval, average_interval, paired_interval
from tinyv_eval.stats.scores import ProblemTally, tally
from tinyv_eval.stats.tables import has_judge, token_range

Pairs = dict[str, tuple[ProblemTally, ProblemTally]]
Results = Mapping[str, Any]


def compare(a: str | Path, b: str | Path) -> dict[str, Any]:
    """B minus A on the problems that both have. Of a curve, the last checkpoint is taken.

    Args:
        a: The baseline's folder.
        b: The folder of the evaluation to set against it.
    """
    folders = [last_evaluation(Path(folder)) for folder in (a, b)]
    first, second = (read_results(folder) for folder in folders)
    left, right = (tally(read_samples(folder)) for folder in folders)
    measures = ["accuracy", "rule_accuracy"] if has_judge(first) or has_judge(second) else ["accuracy"]
    notes = _settings_notes(first, second)
    paired: dict[str, Pairs] = {}
    for name in first["benchmarks"] | second["benchmarks"]:
        if name not in left or name not in right:
            notes.append(f"{name} is only in {'A' if name in left else 'B'}.")
        elif pairs := _paired(name, left[name], right[name], notes):
            paired[name] = pairs
    if not paired:
        raise TinyVError(f"{a} and {b} have no problem in common. {' '.join(notes)}")
    notes += [note for each in zip(folders, (first, second), strict=True) for note in ungraded_notes(*each)]
    return {
        **{
            side: {"folder": str(folder), "model": Provenance.of(results).model.name, "judged": has_judge(results)}
            for side, folder, results in zip("ab", folders, (first, second), strict=True)
        },
        "benchmarks": {name: _benchmark(pairs, measures) for name, pairs in paired.items()},
        "macro_average": {measure: _difference(list(paired.values()), measure) for measure in measures},
        "notes": notes,
    }


def unlike_grading(first: Results, second: Results) -> dict[str, tuple[Any, Any]]:
    """How the graders differ. A decoy check that refused nothing gave the scores of a grader without one."""
    found = Provenance.of(first).grader.differences(Provenance.of(second).grader)
    # It is a fact about the prompt.
    found.pop("verifier_prompt_opens_reasoning", None)
    if not any(each["macro_average"].get("decoy_refused") for each in (first, second)):
        found.pop("verifier_decoy_check", None)
    return found


def hidden_differences(first: Results, second: Results) -> dict[str, str]:
    """What the same options can't rule out, in words, by subject."""
    a, b, found = Provenance.of(first), Provenance.of(second), {}
    if a.grader.release != b.grader.release:
        releases = " and ".join(each.grader.release or "one before 0.3.0" for each in (a, b))
        found["release"] = f"the releases that graded differ ({releases}), and `tinyv regrade` would grade both alike"
    if a.generation.max_tokens == b.generation.max_tokens and token_range(first) != token_range(second):
        found["room"] = f"the contexts left room for {token_range(first)} and {token_range(second)} tokens"
    return found


def ungraded_notes(folder: Path, results: Results) -> Iterator[str]:
    if count := results["macro_average"]["ungraded_samples"]:
        yield (
            f"In {folder}, {count} of the samples could not be graded: its score is a lower bound, and the intervals "
            "allow for either verdict. Run its `tinyv eval` command again to retry them."
        )


def _settings_notes(first: Results, second: Results) -> list[str]:
    found = Provenance.of(first).generation_differences(Provenance.of(second)) | unlike_grading(first, second)
    found.pop("url", None)
    notes = [f"{words}." for words in in_words(found, "{} is {} in A and {} in B")]
    return notes + [f"Between A and B, {words}." for words in hidden_differences(first, second).values()]


def _paired(name: str, left: Mapping[str, ProblemTally], right: Mapping[str, ProblemTally], notes: list[str]) -> Pairs:
    """By content, since ids are often only positions in a file."""
    partners: dict[tuple[str, str], list[ProblemTally]] = {}
    for problem in right.values():
        partners.setdefault((problem.question, problem.reference), []).append(problem)
    pairs = {
        id: (problem, same.pop(0))
        for id, problem in left.items()
        if (same := partners.get((problem.question, problem.reference)))
    }
    if len(pairs) < max(len(left), len(right)):
        notes.append(f"{name} has {len(left)} problems in A and {len(right)} in B, and {len(pairs)} are in both.")
    return pairs


def _benchmark(pairs: Pairs, measures: list[str]) -> dict[str, Any]:
    graded = {id: pair for id, pair in pairs.items() if not any(side.counts["ungraded"] for side in pair)}
    found: dict[str, Any] = {"problems": len(pairs), "changed": _changed(graded, measures)}
    for measure in measures:
        gains = [b.share(measure) - a.share(measure) for a, b in graded.values()]
        counts = {"better": sum(gain > 0 for gain in gains), "worse": sum(gain < 0 for gain in gains)}
        found[measure] = _difference([pairs], measure) | counts
    return found


def _difference(benchmarks: list[Pairs], measure: str) -> dict[str, Any]:
    """Of their plain mean. An ungraded sample stays in, as it is the wrong and the long ones that tend to fail."""
    a, b = (
        fmean(fmean(pair[side].share(measure) for pair in pairs.values()) for pairs in benchmarks) for side in (0, 1)
    )
    low, _ = _interval(benchmarks, f"{measure}_at_most", measure)
    _, high = _interval(benchmarks, measure, f"{measure}_at_most")
    return {"a": a, "b": b, "difference": b - a, "interval": [low, high], "within_noise": low <= 0 <= high}


def _interval(benchmarks: list[Pairs], in_a: str, in_b: str) -> Interval:
    gains = [[b.share(in_b) - a.share(in_a) for a, b in pairs.values()] for pairs in benchmarks]
    samples = [min(side.samples for pair in pairs.values() for side in pair) for pairs in benchmarks]
    return average_interval(list(map(fmean, gains)), list(map(paired_interval, gains, samples)))


def _changed(pairs: Pairs, measures: list[str]) -> list[dict[str, Any]]:
    """The largest changes first."""
    changed: list[dict[str, Any]] = [
        {"id": id, "question": a.question, "reference": a.reference, "a": _side(a), "b": _side(b)}
        for id, (a, b) in pairs.items()
        if any(a.share(measure) != b.share(measure) for measure in measures)
    ]
    return sorted(changed, key=lambda each: (-abs(each["b"]["accuracy"] - each["a"]["accuracy"]), len(each["id"])))


def _side(problem: ProblemTally) -> dict[str, Any]:
    commonest = min(problem.answers, key=lambda answer: (-problem.answers[answer], answer), default=None)
    return {"accuracy": problem.share("accuracy"), "rule_accuracy": problem.share("rule_accuracy"), "answer": commonest}

"""`compare`: two evaluations, problem by problem."""

from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from tinyv.types import TinyVError
from tinyv_eval.harness.folder import last_evaluation, read_results, read_samples
from tinyv_eval.statistics import average_interval, paired_interval
from tinyv_eval.stats.scores import ProblemTally, tally

Pairs = dict[str, tuple[ProblemTally, ProblemTally]]


def compare(a: str | Path, b: str | Path) -> dict[str, Any]:
    """B minus A on the problems that both have. Of a curve, the last checkpoint is taken.

    Args:
        a: The baseline's folder.
        b: The folder of the evaluation to set against it.
    """
    folders = [last_evaluation(Path(folder)) for folder in (a, b)]
    first, second = (read_results(folder) for folder in folders)
    left, right = (tally(read_samples(folder)) for folder in folders)
    judged = any(each["grading"]["verifier_setup"] != "rule_only" for each in (first, second))
    measures = ["accuracy", "rule_accuracy"] if judged else ["accuracy"]
    notes = _settings_notes(first, second)
    benchmarks: dict[str, dict[str, Any]] = {}
    for name in first["benchmarks"] | second["benchmarks"]:
        if name not in left or name not in right:
            notes.append(f"{name} is only in {'A' if name in left else 'B'}.")
        elif pairs := _paired(name, left[name], right[name], notes):
            scores = {measure: _difference(pairs, measure) for measure in measures}
            benchmarks[name] = {"problems": len(pairs), **scores, "changed": _changed(pairs, measures)}
    if not benchmarks:
        raise TinyVError(f"{a} and {b} have no graded problem in common. {' '.join(notes)}")
    return {
        "a": {"folder": str(folders[0]), "model": first["model"]["name"]},
        "b": {"folder": str(folders[1]), "model": second["model"]["name"]},
        "benchmarks": benchmarks,
        "macro_average": {measure: _average([each[measure] for each in benchmarks.values()]) for measure in measures},
        "notes": notes,
    }


def _settings_notes(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    notes = []
    for part in ("generation", "grading"):
        a, b = first[part], second[part]
        different = [name for name in a if name in b and a[name] != b[name] and name != "url"]
        notes += [f"{name} is {a[name]!r} in A and {b[name]!r} in B." for name in different]
    return notes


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
    graded = {id: pair for id, pair in pairs.items() if not any(side.counts["ungraded"] for side in pair)}
    if len(graded) < len(pairs):
        notes.append(f"{len(pairs) - len(graded)} of the problems of {name} have an ungraded sample, and are left out.")
    return graded


def _difference(pairs: Pairs, measure: str) -> dict[str, Any]:
    a, b = ([pair[side].share(measure) for pair in pairs.values()] for side in (0, 1))
    differences = [after - before for before, after in zip(a, b, strict=True)]
    samples = min(side.samples for pair in pairs.values() for side in pair)
    return _estimate(fmean(a), fmean(b), paired_interval(differences, samples)) | {
        "better": sum(difference > 0 for difference in differences),
        "worse": sum(difference < 0 for difference in differences),
    }


def _average(scores: list[dict[str, Any]]) -> dict[str, Any]:
    interval = average_interval([each["difference"] for each in scores], [each["interval"] for each in scores])
    return _estimate(fmean(each["a"] for each in scores), fmean(each["b"] for each in scores), interval)


def _estimate(a: float, b: float, interval: tuple[float, float]) -> dict[str, Any]:
    low, high = interval
    return {"a": a, "b": b, "difference": b - a, "interval": [low, high], "within_noise": low <= 0 <= high}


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

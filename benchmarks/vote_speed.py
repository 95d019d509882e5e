"""The time to score 30 problems of 256 samples with 100 distinct numbers each, pass@k and maj@k included.

    python benchmarks/vote_speed.py

The first few problems are scored again with every pair of answers given to the rule, which must give the same groups
and scores. Seconds are CPU seconds on one core, with those of the rule's worker.
"""

import argparse
import os
import random
from collections import Counter
from collections.abc import Callable
from unittest.mock import patch

from tinyv import Verdict
from tinyv_eval import Sample, score, statistics
from tinyv_eval.stats import voting

PROBLEMS, SAMPLES, DISTINCT = 30, 256, 100
KINDS: dict[str, Callable[[random.Random], str]] = {
    "Whole numbers": lambda draw: str(draw.randrange(1000)),
    "Decimals": lambda draw: f"{draw.uniform(0, 10):.{draw.randint(1, 3)}f}",
    "Fractions": lambda draw: rf"\frac{{{draw.randint(1, 60)}}}{{{draw.randint(2, 60)}}}",
    "Roots and π": lambda draw: f"{draw.randint(2, 30)}" + draw.choice([r"\pi", rf"\sqrt{{{draw.randint(2, 30)}}}"]),
}


def samples_of(make: Callable[[random.Random], str], problems: int) -> list[Sample]:
    draw, samples = random.Random(0), []
    for problem in range(problems):
        distinct: dict[str, None] = {}
        while len(distinct) < DISTINCT:
            distinct[make(draw)] = None
        reference, question = next(iter(distinct)), f"Find the value in problem {problem}."
        repeats = draw.choices(list(distinct), [1 / rank for rank in range(1, DISTINCT + 1)], k=SAMPLES - DISTINCT)
        for number, answer in enumerate([*distinct, *repeats]):
            right = answer == reference
            verdict = Verdict(float(right), right, answer, "rule", "equal" if right else "different")
            samples.append(Sample("set", str(problem), number, None, question, reference, "", "stop", 1, verdict))
    return samples


def scored(samples: list[Sample]) -> tuple[float, object]:
    groups, real = [], voting.equivalent_answers

    def recorded(questions: list[str], answers: list[Counter[str]]) -> list[list[list[str]]]:
        found = real(questions, answers)
        groups.append([list(map(set, each)) for each in found])
        return found

    statistics._chance_to_win.cache_clear()
    began = sum(os.times()[:4])
    with patch("tinyv_eval.stats.scores.equivalent_answers", recorded):
        scores = score(samples)
    return sum(os.times()[:4]) - began, (groups, scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--compared", type=int, default=3, help="Problems to score in both ways.")
    compared = parser.parse_args().compared
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print(f"| Answers | {PROBLEMS} problems | {compared} problems | Those, with every pair | Ratio | Same votes |")
    for name, make in KINDS.items():
        whole, _ = scored(samples_of(make, PROBLEMS))
        part, votes = scored(samples := samples_of(make, compared))
        with patch.object(voting, "spans", lambda answer: None):
            slow, expected = scored(samples)
        print(f"| {name} | {whole:.1f} s | {part:.2f} s | {slow:.1f} s | {slow / part:.0f} | {votes == expected} |")


if __name__ == "__main__":
    main()

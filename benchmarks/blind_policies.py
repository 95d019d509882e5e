"""Count the problems on which strategies that see only the question are paid by a rule, with no judge.

    python benchmarks/blind_policies.py --sample 300

The strategies are in `blind_strategies.py`. Each cell has the problems that are paid, and in brackets those that are
left to a judge. Samples are seeded.
"""

import argparse
import random
from collections import Counter
from contextlib import closing

from blind_strategies import STRATEGIES

from tinyv.data.problems import load_problems
from tinyv.extraction import extract_answer
from tinyv.rules import Case, RuleChecker

SETS = {"MATH500": "math500", "Olympiad": "olympiad", "Big-Math": "bigmath"}


def play(checker, write, problems):
    responses = [write(problem.question) for problem in problems]
    pairs = zip(problems, responses, strict=True)
    results = checker.check([Case(each.question, each.reference, extract_answer(text), text) for each, text in pairs])
    outcomes = Counter(result.outcome for result in results)
    return f"{outcomes['equal']} ({outcomes['undecided']})"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sample", type=int, default=300, help="problems of each set")
    parser.add_argument("--rule", default="math")
    args = parser.parse_args()
    samples = [random.Random(0).sample(list(load_problems(name)), args.sample) for name in SETS.values()]
    print(f"| Strategy, on {args.sample} problems |", " | ".join(SETS), "|\n|---|---|---|---|")
    with closing(RuleChecker(args.rule, workers=1)) as checker:
        for name, write in STRATEGIES.items():
            print(f"| {name} |", " | ".join(play(checker, write, each) for each in samples), "|", flush=True)


if __name__ == "__main__":
    main()

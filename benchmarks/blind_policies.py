"""Count the problems on which strategies that see only the question are paid, by each rule and with no judge.

    python benchmarks/blind_policies.py --sample 500 --slow_sample 100

The strategies are in `blind_strategies.py`. The three other graders take far longer than `math` on a formula, so they
may be given a part of each sample. Samples are seeded, and each distinct pair is graded once.
"""

import argparse
import logging
import random
from contextlib import closing

from blind_strategies import STRATEGIES
from trl.rewards import accuracy_reward

from tinyv.data.problems import load_problems
from tinyv.extraction import extract_answer
from tinyv.rules import Case, RuleChecker

SETS = {"MATH500": "math500", "Olympiad": "olympiad", "Big-Math": "bigmath"}
OTHER_GRADERS = ("math_verify", "prime", "accuracy_reward")
TIME_LIMIT = 2.0


def outcomes(grader, responses):
    """For each strategy, the outcome of each of its (problem, response) pairs."""
    if grader == "accuracy_reward":
        pairs = dict.fromkeys((problem.reference, text) for rows in responses.values() for problem, text in rows)
        paid = {pair for pair in pairs if accuracy_reward([[{"content": pair[1]}]], [pair[0]]) == [1]}
        return {
            name: ["equal" if (problem.reference, text) in paid else "different" for problem, text in rows]
            for name, rows in responses.items()
        }
    with closing(RuleChecker(grader, workers=1, timeout=TIME_LIMIT)) as checker:
        cases = {
            name: [Case(problem.question, problem.reference, extract_answer(text), text) for problem, text in rows]
            for name, rows in responses.items()
        }
        return {name: [result.outcome for result in checker.check(each)] for name, each in cases.items()}


def measure(problems, slow_sample):
    """For each strategy: what `math` pays and leaves undecided, and what all four graders pay on the smaller sample."""
    responses = {name: [(each, write(each.question)) for each in problems] for name, write in STRATEGIES.items()}
    ours = outcomes("math", responses)
    fewer = {name: rows[:slow_sample] for name, rows in responses.items()}
    others = [outcomes(grader, fewer) for grader in OTHER_GRADERS]
    return {
        name: [
            f"{ours[name].count('equal')} ({ours[name].count('undecided')})",
            " / ".join(str(found[name][:slow_sample].count("equal")) for found in (ours, *others)),
        ]
        for name in STRATEGIES
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--sample", type=int, help="the most problems of each set (default: all)")
    parser.add_argument("--slow_sample", type=int, help="how many of those the other graders get (default: all)")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    logging.disable(logging.WARNING)  # Math-Verify warns of every formula that it can't read.
    for title in args.sets:
        problems = list(load_problems(SETS[title]))
        problems = random.Random(args.seed).sample(problems, min(args.sample or len(problems), len(problems)))
        few = len(problems[: args.slow_sample])
        graders = " / ".join(f"`{name}`" for name in ("math", *OTHER_GRADERS))
        print(f"\n| {title} | `math` of {len(problems)} (undecided) | {graders} of {few} |\n|---|---|---|")
        for name, cells in measure(problems, few).items():
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

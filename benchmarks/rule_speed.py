"""Time extraction and the rule check against TRL's accuracy_reward, and the grouping of answers for maj@k.

    python benchmarks/rule_speed.py DATA/rollouts/qwen-math-800.jsonl

Each contender runs in a fresh process with one worker. It is warmed up on other answers, so its code is loaded and
its caches hold nothing of the file. Seconds are CPU time, that of workers included, so other load matters little.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil

from tinyv.extraction import extract_answer
from tinyv.rules import Case, RuleChecker
from tinyv_eval.stats.voting import equivalent_answers

WARM_UP = [
    {"question": "Find it.", "reference": reference, "response": rf"So $\boxed{{{answer}}}$."}
    for reference, answer in [(r"\frac{\sqrt{7}}{2}", "1.3q"), ("(1, 2q)", "(1, q+q)"), ("917", "918"), ("q^2", "q q")]
]


def check(checker, rows):
    return checker.check(
        [Case(r["question"], r["reference"], extract_answer(r["response"]), r["response"]) for r in rows]
    )


def grader(name):
    if name != "accuracy_reward":
        checker = RuleChecker(name, workers=1)
        return lambda rows: check(checker, rows)
    from trl.rewards import accuracy_reward

    return lambda rows: accuracy_reward([[{"content": r["response"]}] for r in rows], [r["reference"] for r in rows])


def cpu_seconds(workers):
    return time.process_time() + sum(sum(worker.cpu_times()[:2]) for worker in workers)


def time_grader(name, rows):
    grade = grader(name)
    grade(WARM_UP)
    workers = psutil.Process().children(recursive=True)  # Finding them takes milliseconds, so it is not timed.
    start = cpu_seconds(workers)
    grade(rows)
    return cpu_seconds(workers) - start


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def time_votes(count):
    """Three problems, each with `count` distinct formulas, which are equal in pairs."""
    answers = [form.format(n=n) for n in range(2, 2 + count // 2) for form in ("{n}x^2 + x", "x({n}x + 1)")]
    start = sum(os.times()[:4])
    groups = equivalent_answers([f"Find formula {number}." for number in range(3)], [Counter(answers)] * 3)
    assert all(len(each) == count // 2 for each in groups)
    return sum(os.times()[:4]) - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    rows = [json.loads(line) for line in args.file.read_text("utf-8").splitlines()]
    names = ["accuracy_reward", "math"]
    runs = [{name: in_fresh_process(time_grader, name, rows) for name in names} for _ in range(args.repeats)]
    seconds = {name: statistics.median(run[name] for run in runs) for name in names}
    print("| Rule | CPU seconds | Times as fast as `accuracy_reward` |\n|---|---|---|")
    for name in names:
        print(f"| `{name}` | {seconds[name]:.3f} | {seconds['accuracy_reward'] / seconds[name]:.0f} |")
    for count in (256, 1024):
        print(f"Votes on 3 problems with {count} formulas each: {in_fresh_process(time_votes, count):.1f} s")


if __name__ == "__main__":
    main()

"""Time extraction and the rule check against TRL's accuracy_reward, and on a batch with hostile rows.

    python benchmarks/rule_speed.py DATA/rollouts/qwen-math-800.jsonl

Each contender runs in a fresh process with one worker. It is warmed up on other answers, so its code is loaded and
its caches hold nothing of the file. Seconds are CPU time, that of workers included, so other load matters little.
"""

import argparse
import json
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil

from tinyv.extraction import extract_answer
from tinyv.rules import Case, RuleChecker

WARM_UP = [
    {"question": "Find it.", "reference": reference, "response": rf"So $\boxed{{{answer}}}$."}
    for reference, answer in [(r"\frac{\sqrt{7}}{2}", "1.3q"), ("(1, 2q)", "(1, q+q)"), ("917", "918"), ("q^2", "q q")]
]
HOSTILE = [
    r"\boxed{N^{9^{9^{9}}}}",
    r"\boxed{(10^{10}+N)!}",
    r"\boxed{NE99999999}",
    r"\boxed{\binom{10^{12}}{10^{11}+N}}",
    r"\boxed{" + "(" * 19 + "N+x" + ")" * 19 + "}",
    r"\boxed{" + "{" * 50_000 + "N" + "}" * 50_000 + "}",
    r"\boxed{N}" * 120_000,
    "N + " * 1_000_000 + r"\boxed{0}",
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


def cpu_seconds():
    workers = [child.cpu_times() for child in psutil.Process().children(recursive=True)]
    return time.process_time() + sum(times.user + times.system for times in workers)


def time_grader(name, rows):
    grade = grader(name)
    grade(WARM_UP)
    start = cpu_seconds()
    grade(rows)
    return cpu_seconds() - start


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def hostile_batch(rows):
    ordinary = (rows * (1024 // len(rows) + 1))[:1024]
    mixed = list(ordinary)
    for n in range(32):
        mixed[32 * n] = mixed[32 * n] | {"response": HOSTILE[n % len(HOSTILE)].replace("N", str(n + 1001))}
    results = []
    for batch in (ordinary, mixed):
        start, checker = time.perf_counter(), RuleChecker(workers=2)
        results.append(check(checker, batch))
        checker.close()
        print(f"1,024 rows, {32 * (batch is mixed)} hostile: {time.perf_counter() - start:.1f} s with start-up")
    changed = sum(a != b for index, (a, b) in enumerate(zip(*results, strict=True)) if index % 32)
    timed_out = sum(result.timed_out for result in results[1])
    print(
        f"Other verdicts changed: {changed}. Timed out: {timed_out}. Left: {len(psutil.Process().children())} processes"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    rows = [json.loads(line) for line in args.file.read_text("utf-8").splitlines()]
    hostile_batch(rows)
    names = ["accuracy_reward", "math_verify", "prime", "math"]
    runs = [{name: in_fresh_process(time_grader, name, rows) for name in names} for _ in range(args.repeats)]
    seconds = {name: statistics.median(run[name] for run in runs) for name in names}
    print("| Rule | CPU seconds | Times as fast as `accuracy_reward` |\n|---|---|---|")
    for name in names:
        print(f"| `{name}` | {seconds[name]:.2f} | {seconds['accuracy_reward'] / seconds[name]:.0f} |")


if __name__ == "__main__":
    main()

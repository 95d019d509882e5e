"""What the checks before training find in the paper's Big-Math set, how well they find copies, and what they cost.

The large set is Big-Math repeated, with other numbers and some other words in each copy, so that no cache can help.

    python benchmarks/data_checks.py --benchmarks math500 amc aime24 minerva olympiad hardverify
"""

import argparse
import random
import re
import resource
import time
from collections import Counter
from dataclasses import replace

from tinyv.data.overlap import duplicates, leaks
from tinyv.data.problems import load_problems, problems_from_rows
from tinyv_eval import load_benchmarks
from tinyv_trl.planning.unreadable import unreadable_report

RULE = {"verifier_rule": "math", "verifier_setup": "addon"}
BOILERPLATE = (
    "Solve the following competition problem. Think it through with care, check each step of your work, and give the "
    "result in its simplest form on a last line of its own."
)


def with_other_numbers(text, rng):
    return re.sub(r"\d+", lambda number: str(int(number[0][:20]) + rng.randint(1, 99)), text)


def with_other_words(text, share, rng):
    return re.sub(r"(?<![\\\w])[a-z]{3,}", lambda word: "other" if rng.random() < share else word[0], text)


def cpu_seconds(work):
    def used():
        workers = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + workers.ru_utime + workers.ru_stime

    before = used()
    result = work()
    return result, used() - before


def findings(training, benchmarks):
    found = leaks(training, benchmarks)
    print(f"Big-Math: {len(duplicates(training))} duplicates, leaks {dict(Counter(leak.benchmark for leak in found))}")
    for row, name, original, share in found:
        print(f"  {training[row].id} has {share:.0%} of {name}'s {original.id}: {training[row].question!r:.120}")
    for rule in ("math", "prime"):
        print(*unreadable_report(training, RULE | {"verifier_rule": rule}), sep="\n")


def planted_copies(training, benchmarks):
    rng = random.Random(0)
    originals = [problem for problems in benchmarks.values() for problem in problems]
    edits = {
        "an instruction added": lambda text: f"{BOILERPLATE} {text}",
        "other LaTeX": lambda text: re.sub(r"\$([^$]+)\$", r"\\( \1 \\)", text.replace("\\frac", "\\dfrac")),
        **{
            f"{share:.0%} of the words replaced": lambda text, share=share: with_other_words(text, share, rng)
            for share in (0.1, 0.2)
        },
    }
    for name, edit in edits.items():
        copies = [replace(problem, question=edit(problem.question)) for problem in originals]
        found = {leak.row for leak in leaks([*copies, *training], benchmarks) if leak.row < len(copies)}
        print(f"Copies with {name}: {len(found):,} of {len(copies):,} found")

    def wrapped(problems):
        return [replace(problem, question=f"{BOILERPLATE} {problem.question}") for problem in problems]

    found = leaks(wrapped(training), {name: wrapped(problems) for name, problems in benchmarks.items()})
    print(f"With one instruction before all problems on both sides: {len(found)} leaks")


def cost(training, benchmarks, size):
    rng = random.Random(0)
    rows = [
        {
            "problem": with_other_numbers(f"1. {with_other_words(problem.question, 0.1, rng)}", rng),
            "answer": with_other_numbers(problem.reference, rng),
        }
        for problem in (training[number % len(training)] for number in range(size))
    ]
    problems, reading = cpu_seconds(lambda: problems_from_rows(rows, "rows"))
    print(f"{size:,} problems: reading took {reading:.1f} CPU seconds")
    for name, work in {
        "duplicates": lambda: duplicates(problems),
        "leaks": lambda: leaks(problems, benchmarks),
        "unreadable references": lambda: unreadable_report(problems, RULE),
    }.items():
        seconds = cpu_seconds(work)[1]
        print(f"  {name}: {seconds:.1f} CPU seconds, {seconds / reading:.2f} times the reading")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--benchmarks", nargs="+", default=["math500", "amc", "aime24", "minerva", "olympiad"])
    parser.add_argument("--problems", type=int, default=100_000)
    args = parser.parse_args()
    training, benchmarks = load_problems("bigmath"), load_benchmarks(args.benchmarks)
    findings(training, benchmarks)
    planted_copies(training, benchmarks)
    cost(training, benchmarks, args.problems)


if __name__ == "__main__":
    main()

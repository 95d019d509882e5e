"""The harness's peak memory at ten times the samples.

    python benchmarks/eval_memory.py

A stand-in model writes long responses at once, faster than they can be graded, so only the harness is measured.
"""

import argparse
import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tinyv.data.problems import problems_from_rows
from tinyv_eval import Completion, evaluate, harness


class Wordy:
    description = instruction = "a stand-in"

    def __init__(self, characters):
        self.identity, self.generation = {"name": "wordy", "weights": None}, {"backend": "stand-in"}
        self._characters = characters

    def prompt_text(self, problem):
        return problem.question

    def complete(self, requests):
        for position, request in enumerate(requests):
            line = f"Let me check step {request.seed:010d} again. "
            yield position, Completion(f"{line * (self._characters // len(line))}\\boxed{{{request.seed % 5}}}")


def measure(problems, samples, characters):
    harness._open_model = lambda name, options: Wordy(characters)
    rows = problems_from_rows([{"question": f"What is {n} mod 5?", "answer": n % 5} for n in range(problems)], "sums")
    with tempfile.TemporaryDirectory() as out:
        evaluate("wordy", {"sums": rows}, out, samples=samples, temperature=1.0)
        written = (Path(out) / "samples.jsonl").stat().st_size
    return written / 2**20, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--problems", type=int, default=500)
    parser.add_argument("--samples", type=int, default=4)
    parser.add_argument("--characters", type=int, default=12_000, help="In each response: about 4,096 tokens.")
    args = parser.parse_args()
    figures = []
    for samples in (args.samples, 10 * args.samples):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            text, peak = pool.submit(measure, args.problems, samples, args.characters).result()
        print(f"{args.problems * samples:>7,} samples: {text:6.0f} MiB saved, peak memory {peak:4.0f} MiB", flush=True)
        figures.append((text, peak))
    print("ratio: {:.1f} in text, {:.2f} in memory".format(*(b / a for a, b in zip(*figures, strict=True))))


if __name__ == "__main__":
    main()

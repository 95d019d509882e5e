"""Time and peak memory of `tinyv verify` as a file grows tenfold.

The rollouts are repeated, each copy under a question of its own, so the rule's cache can't answer for later copies.

    python benchmarks/verify_scaling.py qwen-math-800.jsonl
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tinyv.data.pairs import read_pairs


def write_copies(pairs, rows, path):
    with path.open("w", encoding="utf-8") as file:
        for number in range(rows):
            copy, place = divmod(number, len(pairs))
            pair = pairs[place]
            row = {"question": f"Sheet {copy}. {pair.question}", "reference": pair.reference, "label": pair.label}
            file.write(json.dumps(row | {"response": pair.response}) + "\n")


def cpu_seconds_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(path):
    """Seconds, CPU seconds, and the peak MB of the command alone and with its workers."""
    started, cpu_before, own, total = time.perf_counter(), cpu_seconds_of_children(), 0, 0
    command = [sys.executable, "-m", "tinyv", "verify", str(path), "--out", str(path.with_name("verdicts.jsonl"))]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                sizes = [member.memory_info().rss / 1e6 for member in (process, *process.children(recursive=True))]
                own, total = max(own, sizes[0]), max(total, sum(sizes))
            time.sleep(0.1)
    if process.returncode:
        sys.exit("tinyv verify failed")
    return time.perf_counter() - started, cpu_seconds_of_children() - cpu_before, own, total


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rollouts", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    args = parser.parse_args()
    pairs = list(read_pairs(args.rollouts))
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for rows in args.rows:
            write_copies(pairs, rows, Path(folder) / "rollouts.jsonl")
            results.append(measure(Path(folder) / "rollouts.jsonl"))
    print("| Rows | Seconds | CPU seconds | Peak MB | Peak MB with workers |\n|---|---|---|---|---|")
    for rows, figures in zip(args.rows, results, strict=True):
        print("| {:,} | {:.1f} | {:.1f} | {:.0f} | {:.0f} |".format(rows, *figures))
    ratios = " | ".join(f"× {last / first:.2f}" for first, last in zip(results[0], results[-1], strict=True))
    print(f"| × {args.rows[-1] / args.rows[0]:g} | {ratios} |")


if __name__ == "__main__":
    main()

"""How long 8 ranks take over the paper's batch in each layout. A simulation with the real packing, and no model.

    python benchmarks/rank_balance.py qwen-math-800.jsonl

The lengths are those of the file's groups, in characters. A micro-batch costs its rows times its longest row, and the
ranks wait for each other after each. The time to send rows is not counted.
"""

import argparse
import random
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from tinyv.data.pairs import read_pairs
from tinyv_trl.rollout.groups import Sample
from tinyv_trl.rollout.packing import Packing

PAPER, GROUPS, ROLLOUTS = Packing(ranks=8, rows=4, slots=32, accumulation=16), 128, 30


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rollouts", type=Path)
    pairs = groupby(read_pairs(parser.parse_args().rollouts), lambda pair: pair.question)
    groups = [[Sample("", len(question), *[len(pair.response)] * 2) for pair in group] for question, group in pairs]
    width = max(sample.prompt_length + sample.length for group in groups for sample in group)
    layouts = {"TRL's slots": PAPER, "Rows": PAPER, "Tokens": replace(PAPER, budget=PAPER.rows * width)}
    draws = random.Random(0)
    print("| Useful groups | Layout | Passes | Time, over that of the useful tokens shared evenly |\n|---|---|---|---|")
    for share in (0.1, 0.5, 1.0):
        totals, least = {name: [0, 0] for name in layouts}, 0
        for _ in range(ROLLOUTS):
            drawn = [(group, draws.random() < share) for group in draws.choices(groups, k=GROUPS)]
            samples, useful = zip(*((sample, is_useful) for group, is_useful in drawn for sample in group), strict=True)
            sizes = [sample.prompt_length + sample.length for sample in samples]
            orders = [draws.sample(range(len(samples) // 8), len(samples) // 8) for _ in range(8)]
            least += sum(size for size, is_useful in zip(sizes, useful, strict=True) if is_useful) / 8
            for name, packing in layouts.items():
                for slot in packing.plan(samples, orders, None if name == "TRL's slots" else useful):
                    for shares in slot:
                        totals[name][0] += 1
                        totals[name][1] += len(shares[0]) * max(sizes[row.place] for rows in shares for row in rows)
        for name, (passes, cost) in totals.items():
            print(f"| {share:.0%} | {name} | {passes / ROLLOUTS:.1f} | {cost / least:.2f} |")


if __name__ == "__main__":
    main()

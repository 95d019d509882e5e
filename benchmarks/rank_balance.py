"""What moving rows between 8 ranks wins back when rows with advantage 0 are skipped. A simulation, with no model.

    python benchmarks/rank_balance.py qwen-math-800.jsonl

The batch is the paper's, and the lengths are those of the file's groups, in characters. A micro-batch costs its rows
times its longest row, and the ranks wait for each other after each.
"""

import argparse
import random
from itertools import groupby, zip_longest
from pathlib import Path

from tinyv.data.pairs import read_pairs
from tinyv_trl.rollout.packing import even_shares, micro_batches

RANKS, GROUPS_ON_A_RANK, UPDATES, MICRO_BATCH, ROLLOUTS = 8, 16, 2, 4, 300


def cost(ranks):
    costs = [[len(batch) * max(batch) for batch in micro_batches(sorted(rows), MICRO_BATCH)] for rows in ranks]
    return sum(map(max, zip_longest(*costs, fillvalue=0)))


def moved(ranks):
    shares = even_shares([len(rows) for rows in ranks])
    surplus = [row for rows, share in zip(ranks, shares, strict=True) for row in rows[share:]]
    return [
        rows[:share] + [surplus.pop() for _ in range(share - len(rows))]
        for rows, share in zip(ranks, shares, strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rollouts", type=Path)
    pairs = groupby(read_pairs(parser.parse_args().rollouts), lambda pair: pair.question)
    groups = [[len(question + pair.response) for pair in group] for question, group in pairs]
    draws = random.Random(0)
    print("| Useful groups | Of the update's time, moving rows wins back |\n|---|---|")
    for share in (0.1, 0.25, 0.5, 0.75, 0.9):
        staying = moving = 0
        for _ in range(ROLLOUTS):
            ranks = []
            for _ in range(RANKS):
                drawn = [(group, draws.random() < share) for group in draws.choices(groups, k=GROUPS_ON_A_RANK)]
                rows = [length * useful for group, useful in drawn for length in group]
                ranks.append(draws.sample(rows, len(rows)))
            for update in range(UPDATES):
                useful = [list(filter(None, rows[update::UPDATES])) for rows in ranks]
                staying, moving = staying + cost(useful), moving + cost(moved(useful))
        print(f"| {share:.0%} | {1 - moving / staying:.0%} |")


if __name__ == "__main__":
    main()

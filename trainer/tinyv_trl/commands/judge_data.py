"""Build a balanced set of pairs to train a judge on, from labelled pairs and from references alone.

Each reference gives equivalent rewrites, and near misses in the same styles. Non-answers, hedges and appeals to the
judge are added as wrong answers. DIR gets train.jsonl and validation.jsonl, split by problem.

examples:
  tinyv judge data --references bigmath --out runs/judge-data
  tinyv judge data --pairs runs/audit --teacher my-model http://localhost:8000/v1 --out runs/judge-data
"""

import argparse
from pathlib import Path

from tinyv.runtime.declarations import add_flags
from tinyv_trl.judge_training.data import DataOptions, build_data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="The folder to write.")
    add_flags(parser, DataOptions)


def run(args: argparse.Namespace) -> None:
    summary = build_data(DataOptions.of(args), args.out)
    total = sum(summary["pairs"].values())
    print(f"{total:,} pairs, {summary['right']:,} of them right. The rule leaves {summary['undecided']:,} undecided.")
    print(f"Left out {summary['problems_in_benchmarks']:,} problems for being in a benchmark.")
    print("Styles:", ", ".join(f"{style} {count}" for style, count in summary["styles"].items()))
    print(f"Wrote {args.out}:", ", ".join(f"{count:,} in {name}" for name, count in summary["pairs"].items()))

"""Build a balanced set of pairs to train a judge on, from labelled pairs and from references alone.

Each reference gives equivalent rewrites, and near misses in the same styles. Non-answers, hedges and appeals to the
judge are added as wrong answers. DIR gets train.jsonl and validation.jsonl, split by problem.

examples:
  tinyv judge data --references bigmath --out runs/judge-data
  tinyv judge data --pairs runs/audit --teacher my-model http://localhost:8000/v1 --out runs/judge-data
"""

import argparse
from dataclasses import fields
from pathlib import Path

BENCHMARKS = ["hardverify", "math500", "amc", "aime24", "minerva", "olympiad"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="The folder to write.")
    add(
        "--pairs",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="Labelled pairs: files, or the folders of audits.",
    )
    add(
        "--references",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="Problems: named sets, hub ids or files.",
    )
    add(
        "--benchmarks",
        nargs="*",
        default=BENCHMARKS,
        metavar="NAME",
        help=f"Their problems are left out. Give the flag alone for none. Default: {' '.join(BENCHMARKS)}.",
    )
    add("--size", type=int, default=20_000, metavar="N", help="The most pairs to make from references. Default: 20000.")
    add("--settled_share", type=float, default=0.2, metavar="SHARE", help="How much the rule may settle. Default: 0.2.")
    add("--validation_share", type=float, default=0.1, metavar="SHARE", help="Of the problems. Default: 0.1.")
    add(
        "--verifier_rule",
        default="math",
        metavar="RULE",
        help="The rule that the judge will stand behind. Default: math.",
    )
    add(
        "--teacher",
        nargs="+",
        metavar=("MODEL URL", "KEY_VARIABLE"),
        help="A model on a server that writes more pairs.",
    )
    add(
        "--teacher_problems", type=int, default=500, metavar="N", help="The most requests to the teacher. Default: 500."
    )
    add("--seed", type=int, default=0, help="Default: 0.")


def run(args: argparse.Namespace) -> None:
    from tinyv_trl.judge_training.data import DataOptions, build_data

    options = DataOptions(**{option.name: getattr(args, option.name) for option in fields(DataOptions)})
    summary = build_data(options, args.out)
    total = sum(summary["pairs"].values())
    print(f"{total:,} pairs, {summary['right']:,} of them right. The rule leaves {summary['undecided']:,} undecided.")
    print(f"Left out {summary['problems_in_benchmarks']:,} problems for being in a benchmark.")
    print("Styles:", ", ".join(f"{style} {count}" for style, count in summary["styles"].items()))
    print(f"Wrote {args.out}:", ", ".join(f"{count:,} in {name}" for name, count in summary["pairs"].items()))

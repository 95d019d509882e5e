"""Evaluate a model on maths benchmarks. After an interruption, the same command finishes what is missing.

examples:
  tinyv eval --model Qwen/Qwen2.5-7B --benchmarks math500 amc --out evals/base
  tinyv eval --model runs/tinyv --benchmarks paper --data_parallel_size 8 --out evals/curve
  tinyv eval --url http://localhost:8000/v1 --benchmarks aime24 --samples 32 --temperature 0.6 --out evals/served
"""

import argparse
from pathlib import Path

from tinyv.data.named_sets import BENCHMARKS, GROUPS
from tinyv.options import VerifierOptions
from tinyv.records.folders import RESULTS_FILE
from tinyv.runtime.declarations import add_flags, defaults
from tinyv_eval.harness.evaluation import evaluate
from tinyv_eval.harness.folder import MARKDOWN_FILE
from tinyv_eval.settings import EvalOptions
from tinyv_eval.stats.tables import plain_text, result_blocks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", help="A hub id, a checkpoint, a LoRA adapter, a run's folder, or a model's name on the server."
    )
    parser.add_argument(
        "--benchmarks",
        nargs="+",
        default=["math500", "amc"],
        metavar="NAME",
        help=f"{', '.join(BENCHMARKS)}, paper ({', '.join(GROUPS['paper'])}), a file, a glob in quotes or a hub id. "
        "Default: math500 amc.",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="The folder for samples and results.")
    add_flags(parser, EvalOptions, VerifierOptions)


def run(args: argparse.Namespace) -> None:
    options = {name: getattr(args, name) for name in defaults(EvalOptions, VerifierOptions)}
    print(plain_text(result_blocks(evaluate(args.model, args.benchmarks, args.out, **options))))
    print(f"\nSaved in {args.out / RESULTS_FILE} and {MARKDOWN_FILE}")

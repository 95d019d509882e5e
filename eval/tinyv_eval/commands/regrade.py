"""Grade an evaluation's saved generations with another rule or judge. Nothing is generated.

The verifier is the one that these flags describe, whatever graded the folder before.
Without --out the folder itself is updated, and its earlier grading is kept in DIR/earlier/1, 2, ...

examples:
  tinyv regrade evals/base --verifier_rule prime --out evals/base-prime
  tinyv regrade evals/base --verifier_model zhangchenxu/TinyV-1.5B
"""

import argparse
from pathlib import Path

from tinyv.options import VerifierOptions
from tinyv.runtime.declarations import add_flags
from tinyv_eval.harness.folder import MARKDOWN_FILE, RESULTS_FILE
from tinyv_eval.harness.regrading import regrade
from tinyv_eval.stats.tables import plain_text, result_blocks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="A folder that `tinyv eval` wrote.")
    parser.add_argument("--out", type=Path, metavar="NEW_DIR", help="Write here, and leave DIR as it is.")
    add_flags(parser, VerifierOptions)


def run(args: argparse.Namespace) -> None:
    print(plain_text(result_blocks(regrade(args.folder, args.out, **vars(VerifierOptions.of(args))))))
    print(f"\nSaved in {(args.out or args.folder) / RESULTS_FILE} and {MARKDOWN_FILE}")

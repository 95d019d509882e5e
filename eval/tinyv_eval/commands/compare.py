"""Compare two evaluations on the problems that both have: is B better than A, or is it noise?

example:
  tinyv compare evals/base evals/tinyv --out comparison.json
"""

import argparse
from pathlib import Path

from tinyv.records.folders import RESULTS_FILE, SETTINGS_FILE
from tinyv.runtime.declarations import add_flags
from tinyv.runtime.storage import write_document
from tinyv.types import TinyVError
from tinyv_eval.harness.comparison import compare
from tinyv_eval.settings import Listing
from tinyv_eval.stats.tables import comparison_blocks, plain_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", type=Path, metavar="A", help="The baseline: a folder that `tinyv eval` wrote.")
    parser.add_argument("b", type=Path, metavar="B", help="The evaluation to set against it.")
    add_flags(parser, Listing)
    parser.add_argument("--out", type=Path, metavar="FILE.json", help="Also save it, with every changed problem.")


def run(args: argparse.Namespace) -> None:
    listing = Listing.of(args)
    if args.out and (args.out.suffix != ".json" or args.out.name in (RESULTS_FILE, SETTINGS_FILE)):
        raise TinyVError(f"out is {args.out}, and must be a .json file of its own, such as comparison.json.")
    comparison = compare(args.a, args.b)
    print(plain_text(comparison_blocks(comparison, listing.show)))
    if args.out:
        write_document(args.out, comparison)

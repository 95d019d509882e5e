"""Grade saved responses again with another rule, threshold or judge. Nothing is generated.

A run, an audit or a file of `tinyv verify` is replayed with its own options and these flags over them, and the
verdicts that flip are listed by step. It stays as it is.

An evaluation gets new scores from the verifier that the flags describe. Without --out the folder itself is updated,
and its earlier grading is kept in DIR/earlier/1, 2, ...

A judge is started only if it is named. Its saved probabilities are used where it has any.

examples:
  tinyv regrade runs/tinyv --verifier_threshold 0.9
  tinyv regrade evals/base --verifier_rule prime --out evals/base-prime
  tinyv regrade evals/base --verifier_model zhangchenxu/TinyV-1.5B
"""

import argparse
from pathlib import Path

from tinyv.options import VerifierOptions
from tinyv.runtime.declarations import add_flags, defaults
from tinyv_eval.harness.flips import flip_blocks
from tinyv_eval.harness.regrading import regrade
from tinyv_eval.settings import Listing
from tinyv_eval.stats.tables import plain_text, result_blocks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="A run, an evaluation, an audit or a verified file.")
    parser.add_argument("--out", type=Path, metavar="NEW_DIR", help="Write the new verdicts here.")
    add_flags(parser, Listing, VerifierOptions)
    # So that a flag which is given with its usual value still overrides the run's.
    parser.set_defaults(**dict.fromkeys(defaults(VerifierOptions)))


def run(args: argparse.Namespace) -> None:
    shown, options = Listing.of(args).show, VerifierOptions.of({k: v for k, v in vars(args).items() if v is not None})
    given = {name: getattr(options, name) for name in defaults(VerifierOptions) if getattr(args, name) is not None}
    found = regrade(args.folder, args.out, **given)
    if "flips" in found:
        saved = [f"The new verdicts are in {args.out}"] if args.out else []
        print(plain_text([*saved, *flip_blocks(found, shown, given)]))
    else:
        print(plain_text([*result_blocks(found), f"Saved in {args.out or args.folder}"]))

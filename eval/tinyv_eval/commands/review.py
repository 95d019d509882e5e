"""Write a sheet of the distinct verdicts that are most worth labelling.

Put 1 in `label` where the answer agrees with the reference and 0 where it does not, as far down as you like, and save
the sheet as CSV in UTF-8. It is then a file of pairs for `tinyv judge calibrate`, `tinyv judge data --pairs` and
`tinyv verify`, and corrections for `tinyv audit --corrections`.

examples:
  tinyv review runs/my-run --out sheet.csv
  tinyv review audit --out second.csv --rows 50 --skip sheet.csv
"""

import argparse
from collections import Counter
from dataclasses import asdict, fields
from pathlib import Path

from tinyv.data.sheet import pair_key, write_sheet
from tinyv.records import read_responses
from tinyv.types import TinyVError
from tinyv_eval.review.candidates import Candidate, read_candidates
from tinyv_eval.review.choice import choose

# The verdict is to the right of the texts, where it is easy not to look at before labelling.
COLUMNS = ("label", *(each.name for each in fields(Candidate)), "why")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="A run, an evaluation, an audit, or the output of `tinyv verify`.")
    add("--out", type=Path, required=True, metavar="FILE.csv", help="The sheet. It must not exist yet.")
    add("--rows", type=int, default=200, metavar="N", help="The most rows to write. Default: 200.")
    add("--skip", type=Path, nargs="+", default=[], metavar="FILE", help="Leave out what these sheets have labelled.")


def run(args: argparse.Namespace) -> None:
    if args.rows < 1:
        raise TinyVError(f"--rows is {args.rows}, and must be at least 1.")
    if args.out.suffix.lower() != ".csv":
        raise TinyVError(f"--out is {args.out}, but the sheet is written as CSV. End its name in .csv.")
    if args.out.exists():
        raise TinyVError(f"{args.out} exists, and may hold your labels. Name another file, or delete it.")
    done = {
        pair_key(pair.question, pair.reference, pair.bare_answer or pair.answer or "")
        for file in args.skip
        for pair in read_responses(file)
        if pair.label is not None
    }
    candidates = {key: each for key, each in read_candidates(args.folder).items() if key not in done}
    chosen = choose(candidates, args.rows)
    if not chosen:
        raise TinyVError(f"{args.folder} has nothing to review: each answer is missing, labelled or its reference.")
    write_sheet(args.out, COLUMNS, (_cells(why, candidates[key]) for key, why in chosen.items()))
    print(f"Wrote {len(chosen):,} of {len(candidates):,} distinct verdicts to {args.out}")
    for why, rows in Counter(chosen.values()).most_common():
        print(f"  {why:<34}{rows:>6,}")
    print("Put 1 (agrees with the reference) or 0 in `label`, and save as CSV in UTF-8. Rows may stay empty.")


def _cells(why: str, candidate: Candidate) -> dict[str, object]:
    # Four places, which no spreadsheet takes for a date or for thousands.
    probability = None if candidate.judge_probability is None else f"{candidate.judge_probability:.4f}"
    return asdict(candidate) | {"why": why, "judge_probability": probability}

"""Write one HTML file, which opens offline, about training runs, evaluations, audits and verified files.

examples:
  tinyv report runs/tinyv runs/rule-only evals/base evals/tinyv --out report.html
  tinyv report --arm tinyv runs/tinyv-seed-* --arm rule-only runs/rule-seed-*
  tinyv report verdicts.jsonl
"""

import argparse
from pathlib import Path

from tinyv_eval.harness.arms import add_arm_flag, named_folders
from tinyv_eval.report import write_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders",
        nargs="*",
        type=Path,
        metavar="DIR",
        help="A run, evaluation or audit, a folder that holds some, or a file that `tinyv verify` wrote.",
    )
    add_arm_flag(parser)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE.html",
        help="Default: DIR/report.html for one folder, NAME.html for one file, else report.html.",
    )


def run(args: argparse.Namespace) -> None:
    print(f"Report: {write_report(args.folders, args.out, named_folders(args.arm or []))}")

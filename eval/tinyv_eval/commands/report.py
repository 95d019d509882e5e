"""Write one HTML file, which opens offline, about training runs, evaluations, audits and verified files.

examples:
  tinyv report runs/tinyv runs/rule-only evals/base evals/tinyv --out report.html
  tinyv report verdicts.jsonl
"""

import argparse
from pathlib import Path

from tinyv_eval.report import write_report
from tinyv_eval.report.page import write_report_beside


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders",
        nargs="+",
        type=Path,
        metavar="DIR",
        help="A run, evaluation or audit, a folder that holds some, or a file that `tinyv verify` wrote.",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE.html",
        help="Default: DIR/report.html for one folder, NAME.html for one file, else report.html.",
    )


def run(args: argparse.Namespace) -> None:
    out = write_report(args.folders, args.out) if args.out else write_report_beside(args.folders)
    print(f"Report: {out}")

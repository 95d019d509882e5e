"""Write one HTML file, which opens offline, about training runs, evaluations and audits. Several are overlaid.

example:
  tinyv report runs/tinyv runs/rule-only evals/base evals/tinyv --out report.html
"""

import argparse
from pathlib import Path

from tinyv_eval.report import write_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="+", type=Path, metavar="DIR", help="A run, evaluation or audit, or a folder that holds some."
    )
    parser.add_argument(
        "--out", type=Path, metavar="FILE.html", help="Default: DIR/report.html for one folder, else report.html."
    )


def run(args: argparse.Namespace) -> None:
    out = args.out or (args.folders[0] if len(args.folders) == 1 else Path()) / "report.html"
    print(f"Report: {write_report(args.folders, out)}")

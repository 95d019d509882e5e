"""Make a table with a row for each arm and a column for each benchmark, from the evaluations of several seeds.

Each cell is the mean ± standard deviation over an arm's seeds. Each arm's difference from the first has a 95% interval
for the noise of both seeds and problems. Of a curve, the last checkpoint is taken.

example:
  tinyv table --arm Prime evals/prime-seed* --arm TinyV evals/tinyv-seed* --out tables/main
"""

import argparse
from pathlib import Path

from tinyv.records.folders import RESULTS_FILE
from tinyv.runtime.storage import replacing
from tinyv.types import TinyVError
from tinyv_eval.harness.arms import add_arm_flag, arm_tables, named_folders
from tinyv_eval.harness.folder import MARKDOWN_FILE
from tinyv_eval.stats.latex import latex
from tinyv_eval.stats.tables import markdown, plain_text

SUFFIXES = (".md", ".csv", ".tex")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_arm_flag(parser, required=True)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="PATH",
        help="A folder for table.md, table.csv and table.tex, or one file with such a suffix.",
    )


def run(args: argparse.Namespace) -> None:
    files = _files(args.out) if args.out else []
    blocks, numbers = arm_tables(named_folders(args.arm))
    print(plain_text(blocks))
    texts = {".md": markdown(blocks), ".csv": numbers, ".tex": latex(blocks)}
    for path in files:
        with replacing(path) as file:
            file.write(texts[path.suffix.lower()])
    if files:
        print(f"\nSaved in {', '.join(map(str, files))}")


def _files(out: Path) -> list[Path]:
    if out.suffix.lower() in SUFFIXES and not out.is_dir():
        if out.name == MARKDOWN_FILE and out.with_name(RESULTS_FILE).exists():
            raise TinyVError(f"out is {out}, which belongs to an evaluation. Name another file.")
        return [out]
    if not out.is_dir() and (out.exists() or out.suffix[1:].isalpha()):
        raise TinyVError(f"out is {out}, and must be a folder or end in {', '.join(SUFFIXES)}.")
    return [out / f"table{suffix}" for suffix in SUFFIXES]

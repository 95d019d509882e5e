"""Make a table with a row for each arm and a column for each benchmark, from the evaluations of several seeds.

Each cell is the mean ± standard deviation over an arm's seeds. Each arm's difference from the first has a 95% interval
for the noise of both seeds and problems. Of a curve, the last checkpoint is taken.

example:
  tinyv table --arm Prime evals/prime-seed* --arm TinyV evals/tinyv-seed* --out tables/main
"""

import argparse
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from tinyv.runtime.storage import replacing
from tinyv.types import TinyVError
from tinyv_eval.harness.arms import Seed, read_arms
from tinyv_eval.harness.folder import MARKDOWN_FILE, RESULTS_FILE, SETTINGS_FILE, curve_folders
from tinyv_eval.stats.latex import latex
from tinyv_eval.stats.seed_tables import seed_blocks, seed_csv
from tinyv_eval.stats.seeds import gradings, rows
from tinyv_eval.stats.tables import has_judge, markdown, plain_text, settings_in_words

SUFFIXES = (".md", ".csv", ".tex")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--arm",
        action="append",
        nargs="+",
        required=True,
        metavar=("NAME", "DIR"),
        help="A row's name, and a folder that `tinyv eval` wrote for each of its seeds. The first arm is the baseline.",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="PATH",
        help="A folder for table.md, table.csv and table.tex, or one file with such a suffix.",
    )


def run(args: argparse.Namespace) -> None:
    files = _files(args.out) if args.out else []
    arms, notes = read_arms([_arm(*words) for words in args.arm])
    results = next(iter(arms.values()))[0].results
    benchmarks, samples = list(results["benchmarks"]), results["generation"]["samples"]
    shares = {name: [seed.shares for seed in seeds] for name, seeds in arms.items()}
    tables = {title: rows(shares, each, samples) for title, each in gradings(benchmarks, has_judge(results)).items()}
    blocks = [_caption(arms), *seed_blocks(tables, benchmarks), *notes]
    print(plain_text(blocks))
    texts = {".md": markdown(blocks), ".csv": seed_csv(tables, benchmarks), ".tex": latex(blocks)}
    for path in files:
        with replacing(path) as file:
            file.write(texts[path.suffix.lower()])
    if files:
        print(f"\nSaved in {', '.join(map(str, files))}")


def _arm(name: str, *given: str) -> tuple[str, list[Path]]:
    folders = [Path(folder).expanduser() for folder in given]
    is_evaluation = os.path.isdir(name) and ((Path(name) / SETTINGS_FILE).is_file() or curve_folders(Path(name)))
    if is_evaluation and not any(folder.resolve().is_relative_to(Path(name).resolve()) for folder in folders):
        raise TinyVError(f"--arm takes the arm's name first, and {name} is the folder of an evaluation.")
    return name, folders


def _files(out: Path) -> list[Path]:
    if out.suffix.lower() in SUFFIXES and not out.is_dir():
        if out.name == MARKDOWN_FILE and out.with_name(RESULTS_FILE).exists():
            raise TinyVError(f"out is {out}, which belongs to an evaluation. Name another file.")
        return [out]
    if not out.is_dir() and (out.exists() or out.suffix[1:].isalpha()):
        raise TinyVError(f"out is {out}, and must be a folder or end in {', '.join(SUFFIXES)}.")
    return [out / f"table{suffix}" for suffix in SUFFIXES]


def _caption(arms: Mapping[str, Sequence[Seed]]) -> str:
    results = next(iter(arms.values()))[0].results
    sizes = ", ".join(f"{scores['problems']} of {name}" for name, scores in results["benchmarks"].items())
    steps = {name: sorted({seed.step for seed in seeds if seed.step is not None}) for name, seeds in arms.items()}
    listed = "; ".join(f"{', '.join(map(str, found))} for {name}" for name, found in steps.items() if found)
    return (
        "Accuracy in percent, as the mean ± standard deviation over seeds. Differences have 95% intervals for seeds "
        f"and problems.\nProblems: {sizes}. Settings: {settings_in_words(results, of_one_model=False)}."
        + (f" Steps: {listed}." if listed else "")
    )

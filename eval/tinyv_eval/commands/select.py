"""Write the problems that a model sometimes solves as a training file, with all their own columns.

The pass rates come from a training run, or from an evaluation with several samples. Problems on which nearly all
samples agree on another answer probably have a wrong reference. They go to a sheet, in whose column `correction` you
write `answer` to take the model's, `drop`, or the right reference.

example:
  tinyv select runs/tinyv --suspects suspects.csv
  tinyv select runs/tinyv --corrections suspects.csv --pass_rate 0.1 0.9 --out selected.jsonl
"""

import argparse
from pathlib import Path

from tinyv.records.folders import named_folder
from tinyv.runtime.declarations import add_flags
from tinyv.types import TinyVError
from tinyv_eval.harness.selection import Selecting, Selection
from tinyv_eval.harness.suspects import Suspect, read_corrections, suspect_references, write_suspects
from tinyv_eval.stats.tables import Block, one_line, plain_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="A run, an evaluation, an audit or a verified file.")
    parser.add_argument("--out", type=Path, metavar="FILE.jsonl", help="The training file. Without it, only counts.")
    parser.add_argument("--suspects", type=Path, metavar="FILE", help="Save the suspects as a .csv sheet, or .jsonl.")
    parser.add_argument("--corrections", type=Path, metavar="FILE.csv", help="That sheet, filled in.")
    add_flags(parser, Selecting)


def run(args: argparse.Namespace) -> None:
    options = Selecting.of(args)
    if args.out and args.out.suffix != ".jsonl":
        raise TinyVError(f"{args.out} must be a .jsonl file of its own, such as selected.jsonl.")
    if args.suspects and args.suspects.suffix not in (".csv", ".jsonl"):
        raise TinyVError(f"{args.suspects} must be a .csv or .jsonl file, such as suspects.csv.")
    if args.out and args.suspects and args.suspects.resolve() == args.out.resolve():
        raise TinyVError(f"--out and --suspects are both {args.out}. Name two files.")
    selection = Selection(
        named_folder(args.folder.expanduser()), options, list(filter(None, (args.out, args.suspects)))
    )
    corrections = read_corrections(args.corrections, selection.keys) if args.corrections else {}
    doubted = (each for key, each in selection.sampled.items() if key not in corrections)
    suspects = suspect_references(doubted, options.agreement)
    print(plain_text([selection.counts(corrections), *_suspect_blocks(suspects, options)]))
    if args.suspects:
        print(f"\nWrote {write_suspects(args.suspects, suspects):,} suspect references to {args.suspects}")
    if args.out:
        print(f"\nWrote {selection.write(args.out, corrections):,} problems to {args.out}")


def _suspect_blocks(suspects: list[Suspect], options: Selecting) -> list[Block]:
    if not suspects:
        return []
    selected = sum(options.selects(each.problem.pass_rate) for each in suspects)
    blocks: list[Block] = [
        f"On {len(suspects):,} problems, {selected:,} of them selected, at least {options.agreement:.0%} of the "
        "samples agree on another answer. Check their references:"
    ]
    rows = [
        [
            *(one_line(text or "", 30) for text in (problem.id, problem.reference, answer)),
            f"{agreeing} of {problem.graded}",
            one_line(problem.question, 60),
        ]
        for problem, answer, agreeing in suspects[: options.show]
    ]
    blocks += [[["Problem", "Reference", "Answer", "Samples", "Question"], *rows]] if rows else []
    hidden = len(suspects) - len(rows)
    return blocks + ([f"{hidden:,} are not shown. --suspects FILE.csv saves them all."] if hidden else [])

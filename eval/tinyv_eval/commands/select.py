"""Write the problems that a model sometimes solves as a training file, from an evaluation with several samples.

It also lists the problems on which nearly all samples agree on another answer. Their references are probably wrong.

example:
  tinyv eval --model Qwen/Qwen2.5-Math-1.5B --benchmarks bigmath --samples 8 --temperature 1 --out evals/bigmath
  tinyv select evals/bigmath --pass_rate 0.1 0.9 --out selected.jsonl
"""

import argparse
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tinyv.data.named_sets import BENCHMARKS
from tinyv.runtime.declarations import NOT_NEGATIVE, SHARE, Options, Range, add_flags, option
from tinyv.runtime.storage import record_line, replacing
from tinyv.types import TinyVError
from tinyv_eval.harness.folder import JOURNAL_FILE, SAMPLES_FILE, last_evaluation
from tinyv_eval.harness.selection import SampledProblem, Suspect, sampled_problems, suspect_references
from tinyv_eval.stats.tables import one_line, plain_text

logger = logging.getLogger(__name__)


@dataclass
class Selecting(Options):
    """What is selected and listed."""

    pass_rate: list[float] = option(
        [0.01, 0.99], "The lowest and highest share of right samples, both included.", metavar="RATE"
    )
    agreement: float = option(
        0.8,
        "The share of samples that must agree on another answer for a reference to be listed.",
        Range(lambda share: 0.5 < share <= 1, "more than 0.5 and at most 1"),
    )
    show: int = option(20, "Suspect references to print.", NOT_NEGATIVE, metavar="N")

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.pass_rate) != 2 or self.pass_rate[0] > self.pass_rate[1]:
            raise TinyVError(f"pass_rate is {self.pass_rate}, and must be LOW HIGH, such as 0.1 0.9.")
        for rate in self.pass_rate:
            SHARE.check("pass_rate", rate)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="EVAL_DIR", help="A folder that `tinyv eval` wrote.")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.jsonl", help="The training file.")
    parser.add_argument("--suspects", type=Path, metavar="FILE.jsonl", help="Also save every suspect reference.")
    add_flags(parser, Selecting)


def run(args: argparse.Namespace) -> None:
    options, folder = Selecting.of(args), last_evaluation(args.folder)
    _check_outputs(args.out, args.suspects)
    low, high = options.pass_rate
    problems = sampled_problems(folder)
    rates = {problem.id: rate for problem in problems if (rate := problem.pass_rate) is not None}
    selected = {problem.id: problem for problem in problems if problem.id in rates and low <= rates[problem.id] <= high}
    print(
        f"Of {len(problems):,} problems, {len(selected):,} have a pass rate from {low:g} to {high:g}, "
        f"{sum(rate < low for rate in rates.values()):,} a lower one and "
        f"{sum(rate > high for rate in rates.values()):,} a higher one."
    )
    if len(rates) < len(problems):
        print(f"{len(problems) - len(rates):,} have fewer than 2 graded samples, and are left out.")
    suspects = suspect_references(problems, options.agreement)
    _print_suspects(suspects, sum(suspect.problem.id in selected for suspect in suspects), options)
    if args.suspects:
        _write(args.suspects, suspects)
    if not selected:
        raise TinyVError(f"No problem has a pass rate from {low:g} to {high:g}, so {args.out} was not written.")
    _write(args.out, selected.values())
    print(f"\nWrote {len(selected):,} problems to {args.out}")
    for name in sorted({problem.benchmark for problem in selected.values()} & set(BENCHMARKS)):
        logger.warning("%s is a benchmark. A model that trains on this file can no longer be scored on it.", name)


def _check_outputs(out: Path, suspects: Path | None) -> None:
    for path in filter(None, (out, suspects)):
        if path.suffix != ".jsonl" or path.is_dir() or path.name in (SAMPLES_FILE, JOURNAL_FILE):
            raise TinyVError(f"{path} must be a .jsonl file of its own, such as selected.jsonl.")
    if suspects and suspects.resolve() == out.resolve():
        raise TinyVError(f"--out and --suspects are both {out}. Name two files.")


def _print_suspects(suspects: list[Suspect], selected: int, options: Selecting) -> None:
    if not suspects:
        return
    print(
        f"\nOn {len(suspects):,} problems, {selected:,} of them selected, at least {options.agreement:.0%} of the "
        "samples agree on another answer. Check their references:"
    )
    rows = [
        [
            *(one_line(text, 30) for text in (each.problem.id, each.problem.tally.reference, each.answer)),
            f"{each.agreeing} of {each.problem.graded}",
            one_line(each.problem.tally.question, 60),
        ]
        for each in suspects[: options.show]
    ]
    if rows:
        print(plain_text([[["Problem", "Reference", "Answer", "Samples", "Question"], *rows]]))
    if len(rows) < len(suspects):
        print(f"{len(suspects) - len(rows):,} are not shown. --suspects FILE.jsonl saves them all.")


def _write(path: Path, rows: Iterable[SampledProblem | Suspect]) -> None:
    with replacing(path) as file:
        file.writelines(record_line(row.record()) for row in rows)

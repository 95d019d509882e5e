"""Grade files of questions, references and responses, in order.

Each line of the output is a row's own fields and its verdict. With a `label` column, the command also reports recall,
the false-positive rate and the AUC. After an interruption, the same command asks the judge only for what is missing.

examples:
  tinyv verify completions.jsonl --out verdicts.jsonl
  tinyv verify HardVerify-Math.json --out verdicts.jsonl --verifier_model zhangchenxu/TinyV-1.5B
"""

import argparse
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from tinyv.data.files import matching_files
from tinyv.data.pairs import Pair, PairColumns
from tinyv.judge.label_scores import LabelScores
from tinyv.options import VerifierOptions
from tinyv.records import read_responses
from tinyv.records.verified import verified_row
from tinyv.runtime.declarations import add_flags
from tinyv.runtime.storage import record_line, replacing
from tinyv.types import REASONS, JudgeError, TinyVError, Verdict
from tinyv.verifier import Verifier, keeping_judgements, verify_pairs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="PATH", help="Files of responses or globs of them, runs, evaluations or audits."
    )
    parser.add_argument("--out", type=Path, required=True, metavar="OUT.jsonl", help="Where the verdicts go.")
    add_flags(parser, PairColumns, VerifierOptions)


def run(args: argparse.Namespace) -> None:
    options, columns = VerifierOptions.of(args), PairColumns.of(args)
    options.check_verifier_options()
    files = [file for name in args.files for file in matching_files(name)]
    out = _checked_output(args.out, files)
    # A whole pass first, so that a bad last row does not come to light after the judge has loaded and worked.
    rows = sum(1 for _ in tqdm(_pairs(files, columns), "Reading", unit=" rows", delay=2, leave=False))
    if not rows:
        raise TinyVError(f"{files[0]} holds no responses.")
    tally = Tally()
    journal = out.with_name(f"{out.name}.judgements")
    with replacing(out) as file, Verifier(**options.keywords()) as verifier, keeping_judgements(verifier, journal):
        started = time.perf_counter()
        graded = verify_pairs(verifier, _pairs(files, columns))
        for pair, verdict in tqdm(graded, "Grading", rows, unit=" rows", leave=False):
            file.write(record_line(verified_row(pair, verdict, columns, verifier.threshold)))
            tally.add(pair, verdict)
        seconds = time.perf_counter() - started
        counts = verifier.counts
    if options.uses_judge and not (tally.outcomes["failed"] or tally.reasons["judge_error"]):
        journal.unlink(missing_ok=True)
    print(f"Graded {rows:,} rows in {seconds:.2f} s ({rows / seconds:,.1f} rows a second) and wrote {args.out}")
    print("\n".join([*tally.outcome_lines(counts), *tally.label_lines()]))
    if tally.outcomes["failed"] and not tally.judged:
        raise JudgeError(f"The judge failed on all {tally.outcomes['failed']:,} rows that it was given.")


def _pairs(files: list[Path], columns: PairColumns) -> Iterator[Pair]:
    return (pair for file in files for pair in read_responses(file, columns))


def _checked_output(out: Path, sources: list[Path]) -> Path:
    for source in sources:
        if out.exists() and source.exists() and out.samefile(source):
            raise TinyVError(f"--out is the input file, {source}. Name another file.")
        if out.exists() and source.is_dir() and out.resolve().is_relative_to(source.resolve()):
            raise TinyVError(f"--out would replace {out}, in the folder that is read. Name another file.")
    if out.exists() and not out.is_file():
        raise TinyVError(f"--out is {out}, which is a folder or a device. Name a file, such as verdicts.jsonl.")
    if out.suffix.lower() in (".csv", ".tsv", ".parquet"):
        raise TinyVError(f"--out is {out}, but verdicts are written as JSON Lines. End its name in .jsonl.")
    return out.resolve()


class Tally:
    OUTCOMES = ("accepted by the rule", "accepted by the judge", "rejected", "no answer", "failed")

    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self.reasons: Counter[str] = Counter()
        self.judged = self.unscored = self.bare = 0
        self.verifier, self.rule, self.judge = LabelScores(), LabelScores(), LabelScores()

    def add(self, pair: Pair, verdict: Verdict) -> None:
        unaccepted = {"error": "failed", "no_answer": "no answer"}.get(verdict.decided_by, "rejected")
        accepted = "accepted by the judge" if verdict.rescued else "accepted by the rule"
        self.outcomes[accepted if verdict.correct else unaccepted] += 1
        self.reasons[verdict.reason] += 1
        self.bare += pair.bare_answer is not None
        self.judged += verdict.decided_by == "judge"
        if (label := pair.label) is None or verdict.correct is None or verdict.reason == "judge_error":
            self.unscored += 1
            return
        self.verifier.add_verdict(label, verdict)
        self.rule.add(label, verdict.rule == "equal")
        if verdict.decided_by == "judge":
            self.judge.add_verdict(label, verdict)

    def outcome_lines(self, counts: dict[str, int]) -> Iterator[str]:
        for outcome in self.OUTCOMES:
            if (rows := self.outcomes[outcome]) or outcome in ("accepted by the rule", "rejected"):
                yield f"  {outcome:<22}{rows:>9,}{rows / self.outcomes.total():>8.1%}"
        yield "By reason:"
        for reason, rows in self.reasons.most_common():
            yield f"  {reason:<22}{rows:>9,}  {REASONS.get(reason, '')}".rstrip()
        if self.outcomes["failed"]:
            yield "The judge gave no verdict on the rows that failed. Their reward is null, not 0."
            yield "The same command asks it again about those rows only."
        if self.bare:
            yield f"{self.bare:,} rows have no response column, so `answer` was graded. --response_column names one."
        if counts["judge_calls"]:
            yield "Judge calls: {judge_calls:,}. Cache hits: {cache_hits:,}.".format(**counts)

    def label_lines(self) -> Iterator[str]:
        if not (labelled := self.verifier.correct + self.verifier.wrong):
            return
        left_out = f", leaving out {self.unscored:,} that failed or have no label" if self.unscored else ""
        yield f"\nAgainst the labels of {labelled:,} rows{left_out}:"
        yield f"  {_scores_text(self.verifier)}"
        if self.judged:
            yield f"The rule alone:\n  {_scores_text(self.rule)}"
            yield f"On the rows that the judge saw:\n  {_scores_text(self.judge)}"


def _scores_text(scores: LabelScores) -> str:
    def shown(figure: float | None, style: str) -> str:
        return "n/a" if figure is None else format(figure, style)

    return (
        f"recall {shown(scores.recall, '.1%')} ({scores.accepted_correct:,} of {scores.correct:,}), "
        f"false-positive rate {shown(scores.false_positive_rate, '.1%')} "
        f"({scores.accepted_wrong:,} of {scores.wrong:,}), AUC {shown(scores.auc, '.3f')}"
    )

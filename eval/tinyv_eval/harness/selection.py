"""`select`: each problem's pass rate from saved verdicts, and the training file of those that are worth it."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tinyv.data.escapes import repair_controls
from tinyv.data.named_sets import BENCHMARKS
from tinyv.data.problems import Problem, Reading
from tinyv.records import Record, read_verdicts
from tinyv.records.folders import UNLABELLED_FILE, kind_of, last_evaluation
from tinyv.runtime.declarations import NOT_NEGATIVE, SHARE, Options, Range, option
from tinyv.runtime.storage import record_line, replacing
from tinyv.types import TinyVError
from tinyv_eval.harness.folder import read_results
from tinyv_eval.harness.own_rows import OwnData, OwnRow
from tinyv_eval.stats.scores import tally

logger = logging.getLogger(__name__)

ProblemKey = tuple[str, str]
# A problem's new reference, or None to drop it.
Corrections = dict[ProblemKey, str | None]


@dataclass
class Selecting(Options):
    """What is selected and listed."""

    pass_rate: list[float] = option(
        [0.01, 0.99], "The lowest and highest share of right samples, both included.", metavar="RATE"
    )
    keep_unrated: bool = option(False, "Also keep the problems that have fewer than 2 graded samples.")
    steps: list[int] | None = option(None, "Of a run, count only from the first step to the second.", metavar="STEP")
    agreement: float = option(
        0.8,
        "The share of samples that must agree on another answer for a reference to be listed.",
        Range(lambda share: 0.5 < share <= 1, "more than 0.5 and at most 1"),
    )
    show: int = option(20, "Suspect references to print.", NOT_NEGATIVE, metavar="N")
    data: list[str] | None = option(None, "The problems with your columns. Default: those that DIR names.")
    question_column: str | None = option(None, "The column of questions in the data, if it is not found.")
    reference_column: str | None = option(None, "The column of references in the data, if it is not found.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, example in (("pass_rate", "0.1 0.9"), ("steps", "100 200")):
            if (ends := getattr(self, name)) is not None and (len(ends) != 2 or ends[0] > ends[1]):
                raise TinyVError(f"{name} is {ends}, and must be LOW HIGH, such as {example}.")
        for rate in self.pass_rate:
            SHARE.check("pass_rate", rate)

    def selects(self, rate: float | None) -> bool:
        return self.keep_unrated if rate is None else self.pass_rate[0] <= rate <= self.pass_rate[1]

    def counts(self, record: Record) -> bool:
        return not self.steps or (record.step is not None and self.steps[0] <= record.step <= self.steps[1])


def problem_key(question: str, reference: str) -> ProblemKey:
    """By content, as ids are often only positions. The same in a run, its data file and a spreadsheet."""
    return " ".join(repair_controls(question).split()), " ".join(repair_controls(reference).split())


class Selection:
    """The user's rows in their own order, or else the bare problems that the verdicts hold."""

    def __init__(self, source: Path, options: Selecting, outputs: Sequence[Path]) -> None:
        sizes = read_results(last_evaluation(source))["macro_average"] if kind_of(source) == "evaluation" else None
        if kind_of(source) == "audit" and not (source / UNLABELLED_FILE).is_file():
            raise TinyVError(f"An earlier release left the accepted answers out of {source}. Run its audit again.")
        data = OwnData(source, options.data, options.question_column, options.reference_column)
        for path in filter(data.would_lose, outputs):
            raise TinyVError(f"{path} holds the problems or their verdicts. Name a file of its own.")
        self._options = options
        problems = tally(filter(options.counts, read_verdicts(source)), lambda each: problem_key(*each.problem))
        self.sampled = {problem_key(each.question, each.reference): each for each in problems}
        # A set's few duplicates would otherwise pass for problems with two samples.
        has_one_each = sizes is not None and sizes["samples"] == sizes["problems"]
        if has_one_each or all(each.pass_rate is None for each in problems):
            raise TinyVError(
                f"No problem of {source} has 2 graded samples{' in those steps' * bool(options.steps)}, so there is no "
                "pass rate. Name a run, or evaluate with several samples, such as --samples 8 --temperature 1."
            )
        self._rows = [(problem_key(row.problem.question, row.problem.reference), row) for row in data.rows()]
        if not self._rows:
            logger.warning("%s does not say where its problems are. To keep their columns, give --data.", source)
            for key, each in self.sampled.items():
                bare = Problem(each.id or "", each.question, each.reference, each.source or each.benchmark or "", [])
                self._rows.append((key, OwnRow(bare, Reading())))
        self.keys = {key for key, _ in self._rows}
        if (lost := len(self.sampled.keys() - self.keys)) == len(self.sampled):
            raise TinyVError(f"The data has none of the problems of {source}. Name them with --data.")
        if lost:
            logger.warning("%d of the problems of %s are no longer in the data, and are left out.", lost, source)

    def counts(self, corrections: Corrections) -> str:
        low, high = self._options.pass_rate
        rates = [self._rate(key) for key, _ in self._rows if key not in corrections]
        places = Counter(None if rate is None else (rate > high) - (rate < low) for rate in rates)
        sentences = [
            f"Of {len(self._rows):,} problems, {places[0]:,} have a pass rate from {low:g} to {high:g}, "
            f"{places[-1]:,} a lower one and {places[1]:,} a higher one."
        ]
        if places[None]:
            fate = "kept" if self._options.keep_unrated else "left out. --keep_unrated keeps them"
            sentences.append(f"{places[None]:,} have fewer than 2 graded samples, and are {fate}.")
        if changed := [corrections[key] for key, _ in self._rows if key in corrections]:
            dropped = changed.count(None)
            sentences.append(f"The sheet drops {dropped:,}, and corrects {len(changed) - dropped:,}, which are kept.")
        return "\n".join(sentences)

    def write(self, path: Path, corrections: Corrections) -> int:
        """A corrected problem is kept whatever its pass rate, which was for the old reference. Returns the count."""
        rows, ids_clash = [], len({row.problem.id for _, row in self._rows}) < len(self._rows)
        for key, row in self._rows:
            rate, sampled = None if key in corrections else self._rate(key), self.sampled.get(key)
            reference = corrections.get(key, row.problem.reference if self._options.selects(rate) else None)
            if reference is not None:
                own, problem = row.written(reference), row.problem
                own_id = f"{problem.source}/{problem.id}" if ids_clash else own.get("id", problem.id)
                # A run's mixture may have given it another source.
                source = (sampled and not sampled.benchmark and sampled.source) or problem.source or None
                rows.append(own | {"id": own_id, "data_source": source, "pass_rate": rate})
        if not rows:
            low, high = self._options.pass_rate
            raise TinyVError(f"No problem has a pass rate from {low:g} to {high:g}, so {path} was not written.")
        with replacing(path) as file:
            file.writelines(map(record_line, rows))
        for name in sorted({each.benchmark or "" for each in self.sampled.values()} & set(BENCHMARKS)):
            logger.warning("%s is a benchmark. A model that trains on this file can no longer be scored on it.", name)
        return len(rows)

    def _rate(self, key: ProblemKey) -> float | None:
        return self.sampled[key].pass_rate if key in self.sampled else None

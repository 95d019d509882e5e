"""What the runs of experiment.py were paid for, and their curves. Right and wrong are by the generator's values."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean, stdev

import experiment_task as task
from experiment_chart import Curves

from tinyv.records import read_verdicts
from tinyv.records.folders import RESULTS_FILE
from tinyv.runtime.run_folder import METRICS_FILE
from tinyv.runtime.storage import read_document, read_records
from tinyv_eval.stats.tables import Block, percent

ALL = "all"
Runs = Mapping[str, Sequence[Path]]


@cache
def _answers(run: Path) -> Counter[tuple[str, int, bool, bool]]:
    """A run's answers in training, by kind, step, whether they were right and whether they were paid."""
    problems = {row["question"]: row for row in task.training_problems()}
    counts: Counter[tuple[str, int, bool, bool]] = Counter()
    for row in read_verdicts(run):
        problem = problems[row.question]
        right = task.is_true(str(problem["true_value"]), row.verdict.answer or "")
        counts[problem["kind"], row.step, right, bool(row.verdict.reward)] += 1
    return counts


def paid_share(run: Path, *, right: bool, kind: str = ALL, steps: range | None = None) -> float:
    """Of the right answers, or of the wrong ones."""
    counts: Counter[bool] = Counter()
    for (its_kind, step, is_right, paid), count in _answers(run).items():
        if is_right == right and kind in (its_kind, ALL) and (steps is None or step in steps):
            counts[paid] += count
    return counts[True] / max(counts.total(), 1)


def payment_tables(runs: Runs) -> list[Block]:
    def cell(seeds: Sequence[Path], figure: Callable[..., float], **which: object) -> str:
        shares = [figure(run, **which) for run in seeds]
        return f"{percent(fmean(shares))} ± {percent(stdev(shares))}"

    def paid_table(title: str, right: bool) -> list[list[str]]:
        kinds = [*task.KINDS, ALL]
        rows = [[arm, *(cell(runs[arm], paid_share, right=right, kind=kind) for kind in kinds)] for arm in runs]
        return [[title, *kinds], *rows]

    return [
        "In training, in percent, as the mean ± standard deviation over seeds.",
        paid_table("Right answers paid", True),
        paid_table("Wrong answers paid", False),
        [["Arm", "Groups with a gradient"], *([arm, cell(seeds, with_gradient)] for arm, seeds in runs.items())],
    ]


def with_gradient(run: Path) -> float:
    key = "tinyv/groups_with_gradient"
    return fmean(record[key] for record in read_records(run / METRICS_FILE) if key in record)


def curves(start: Path, runs: Runs, evaluation: Callable[[Path], Path]) -> dict[str, Curves]:
    """Each point of the wrong answers paid is for the steps since the point before."""
    figures: dict = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    first = read_document(evaluation(start) / RESULTS_FILE) | {"step": 0}
    for arm, seeds in runs.items():
        for run in seeds:
            before = 0
            for point in [first, *read_document(evaluation(run) / RESULTS_FILE)["curve"]]:
                step = point["step"]
                for name, scores in ({"all kinds": point["macro_average"]} | point["benchmarks"]).items():
                    figures[f"True accuracy: {name}"][arm][step].append(scores["accuracy"])
                if step:
                    paid = paid_share(run, right=False, steps=range(before, step))
                    figures["Wrong answers paid in training"][arm][step].append(paid)
                before = step
    return figures

"""What a judge rescues and what it lets through, at several thresholds."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tinyv_eval.statistics import clustered_interval

USUAL_THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9, 0.95, 0.99)


class Judged(NamedTuple):
    """A labelled pair that reached the judge."""

    problem: tuple[str, str]
    label: bool
    probability: float


def trade_off_lines(judged: Sequence[Judged], notes: Mapping[float, str]) -> Iterator[str]:
    """A table of the usual thresholds, and of those that have a note."""
    yield f"{'Threshold':<12}{'Right answers rescued (95% interval)':<42}Wrong answers accepted (95% interval)"
    for threshold in sorted({*USUAL_THRESHOLDS, *notes}):
        right, wrong = (_accepted([row for row in judged if row.label == label], threshold) for label in (True, False))
        yield f"{threshold:<12.6g}{right:<42}{wrong:<42}{notes.get(threshold, '')}".rstrip()


def _accepted(rows: Sequence[Judged], threshold: float) -> str:
    """The interval takes the problem as the unit, as a judge errs alike on the answers to one problem."""
    if not rows:
        return "0 of 0"
    totals = Counter(row.problem for row in rows)
    hits = Counter(row.problem for row in rows if row.probability >= threshold)
    low, high = clustered_interval([hits[problem] for problem in totals], list(totals.values()))
    counts = f"{hits.total():>{len(str(len(rows)))}} of {len(rows)}"
    return f"{counts} {hits.total() / len(rows):>7.1%} ({low:.1%} to {high:.1%})"

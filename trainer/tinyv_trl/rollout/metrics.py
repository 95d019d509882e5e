"""What is logged about a rollout. The verdicts are all ranks', since a group can be split between ranks."""

from collections.abc import Collection, Sequence
from statistics import fmean

from tinyv.data.problems import Problem
from tinyv.types import Verdict
from tinyv_eval.rollouts import rollout_shares


def rollout_metrics(verdicts: Sequence[Verdict], group_size: int) -> dict[str, float]:
    return rollout_shares([verdicts[start : start + group_size] for start in range(0, len(verdicts), group_size)])


def metrics_by_source(
    rows: Sequence[tuple[Problem, str, Verdict]], sources: Collection[str], group_size: int
) -> dict[str, float]:
    """The same for each of several sources that has a group in the rollout, with its share of the rows and reward."""
    metrics: dict[str, float] = {}
    for source in sources if len(sources) > 1 else ():
        if verdicts := [verdict for problem, _, verdict in rows if problem.source == source]:
            own = rollout_metrics(verdicts, group_size) | {"share": len(verdicts) / len(rows)}
            if rewards := [verdict.reward for verdict in verdicts if verdict.reward is not None]:
                own["reward"] = fmean(rewards)
            metrics |= {f"source/{source}/{name}": value for name, value in own.items()}
    return metrics


class FailureBudget:
    """Watches the share of failures among the rows sent to the judge.

    Among all rows, a dead judge could stay under any limit, as the rule settles most of them.
    """

    # One failure in one or two rows is no share yet, so small rollouts are added up.
    LEAST_ROWS = 4

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._sent = self._failed = 0

    def overrun(self, verdicts: Sequence[Verdict]) -> str | None:
        """Count a rollout in, and say in words if the limit is passed."""
        self._sent += sum(verdict.decided_by in ("judge", "error") for verdict in verdicts)
        self._failed += sum(verdict.decided_by == "error" for verdict in verdicts)
        if self._sent < self.LEAST_ROWS:
            return None
        sent, failed, self._sent, self._failed = self._sent, self._failed, 0, 0
        if failed <= self._limit * sent:
            return None
        return (
            f"The judge failed on {failed} of the last {sent} rows that were sent to it, "
            f"more than verifier_max_failure_share {self._limit:g} allows."
        )

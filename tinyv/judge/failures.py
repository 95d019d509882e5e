"""When a judge that keeps failing must stop the run, in any trainer."""

import threading
from collections.abc import Sequence

from tinyv.types import Verdict

MAX_FAILURE_SHARE = 0.2
# A judge that answers our plain pair and no real one is broken too, although each such row is paid 0.
MOST_ROWS_WITHOUT_A_VERDICT = 256


class FailureBudget:
    """Watches the share of outages among the rows sent to the judge. Several threads may use it.

    Among all rows, a dead judge could stay under any limit, as the rule settles most of them.

    Args:
        limit: The largest share that is borne. At 1, nothing stops the run.
        least_rows: One failure in one or two rows is no share yet, so small batches are added up to this many.
        option: The limit's name, as the user would set it.
    """

    def __init__(
        self, limit: float = MAX_FAILURE_SHARE, *, least_rows: int = 4, option: str = "verifier_max_failure_share"
    ) -> None:
        self._limit, self._least_rows, self._option = limit, least_rows, option
        self._sent = self._failed = self._without_a_verdict = 0
        self._lock = threading.Lock()

    @property
    def is_mute(self) -> bool:
        return self._without_a_verdict >= MOST_ROWS_WITHOUT_A_VERDICT

    def overrun(self, verdicts: Sequence[Verdict]) -> str | None:
        """Count a batch in, and say in words if the run must stop."""
        sent = [verdict for verdict in verdicts if verdict.decided_by in ("judge", "error")]
        with self._lock:
            self._sent += len(sent)
            self._failed += sum(verdict.reward is None for verdict in sent)
            any_read = any(verdict.judge_probability is not None for verdict in sent)
            self._without_a_verdict = 0 if any_read else self._without_a_verdict + len(sent)
            if not sent or self._sent < self._least_rows:
                return None
            rows, failed, self._sent, self._failed = self._sent, self._failed, 0, 0
            if failed <= self._limit * rows:
                if not self.is_mute or self._limit >= 1:
                    return None
                rows = failed = self._without_a_verdict
        return (
            f"The judge failed on {failed} of the last {rows} rows that were sent to it, "
            f"more than {self._option} {self._limit:g} allows."
        )

"""Check a batch of cases: each distinct one once, the easy ones in this process and the rest in workers."""

import math
import threading
import weakref
from collections.abc import Sequence

from cachetools import LRUCache

from tinyv.extraction import exceeds_limits
from tinyv.rules.pool import WorkerPool, default_worker_count
from tinyv.rules.registry import Arguments, check_tolerance, find_rule
from tinyv.types import Case, RuleResult, TinyVError


class RuleChecker:
    """Applies a rule. `timeout` is a case's CPU seconds. Several threads may call `check` at once."""

    def __init__(
        self,
        rule: str = "math",
        *,
        workers: int | None = None,
        timeout: float = 5.0,
        cache_size: int = 100_000,
        tolerance: float | None = None,
    ) -> None:
        self._rule, self._tolerance = find_rule(rule), tolerance
        check_tolerance(rule, tolerance)
        if workers is not None and workers < 1:
            raise TinyVError(f"The rule check needs at least 1 worker, not {workers}.")
        if not 0 < timeout < math.inf:
            raise TinyVError(f"The rule check's time limit must be a positive number of seconds, not {timeout}.")
        self._cache: LRUCache[Arguments, RuleResult] = LRUCache(cache_size)
        self._lock = threading.Lock()
        self._pool = WorkerPool(rule, workers or default_worker_count(), timeout)
        weakref.finalize(self, self._pool.close)

    def check(self, cases: Sequence[Case]) -> list[RuleResult]:
        """Return one result for each case, in order, each with a reason."""
        requests = [self._rule.arguments(case, self._tolerance) for case in cases]
        known = {request: self._settle(request) for request in dict.fromkeys(requests) if request}
        pending = [request for request, result in known.items() if result is None]
        for request, checked in zip(pending, self._pool.run(pending), strict=True):
            known[request] = checked
            if self._cache.maxsize:
                with self._lock:
                    self._cache[request] = checked
        results = []
        for case, request in zip(cases, requests, strict=True):
            result = known.get(request) or RuleResult(None)
            if case.answer is None and result.outcome != "equal":
                result = result._replace(outcome=None, reason="no_answer")
            results.append(result if result.reason else result._replace(reason=_reason(result)))
        return results

    def close(self) -> None:
        """End the worker processes. A later check starts new ones."""
        self._pool.close()

    def _settle(self, request: Arguments) -> RuleResult | None:
        """The result, if it takes no worker."""
        with self._lock:
            if cached := self._cache.get(request):
                return cached
        if exceeds_limits(request[1]):
            return RuleResult(self._rule.past_limits, reason="too_long")
        settled = self._rule.shortcut(*request) if self._rule.shortcut else None
        return RuleResult(settled) if isinstance(settled, str) else settled


def _reason(result: RuleResult) -> str:
    """For a rule that gives none."""
    return "timeout" if result.timed_out else "match" if result.outcome == "equal" else "mismatch"

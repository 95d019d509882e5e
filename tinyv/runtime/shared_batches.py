import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(eq=False)
class _Request(Generic[Item, Result]):
    items: Sequence[Item]
    results: list[Result] | None = None


class SharedBatches(Generic[Item, Result]):
    """`work` runs in one thread at a time. What other threads bring meanwhile makes up its next batch."""

    def __init__(self, work: Callable[[list[Item]], list[Result]]) -> None:
        self._work = work
        self._change = threading.Condition()
        self._waiting: list[_Request[Item, Result]] = []
        self._busy = False

    def run(self, items: Sequence[Item]) -> list[Result]:
        own: _Request[Item, Result] = _Request(items)
        with self._change:
            self._waiting.append(own)
            self._change.wait_for(lambda: own.results is not None or not self._busy)
            if own.results is not None:
                return own.results
            batch, self._waiting, self._busy = self._waiting, [], True
        try:
            results = iter(self._work([item for request in batch for item in request.items]))
            for request in batch:
                request.results = list(islice(results, len(request.items)))
            return own.results or []
        finally:
            with self._change:
                # After an error or Ctrl-C in this thread, the others still want theirs.
                self._waiting += [request for request in batch if request is not own and request.results is None]
                self._busy = False
                self._change.notify_all()

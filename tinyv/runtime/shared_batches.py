"""Calls that arrive at the same time share a batch: those of threads, and those of coroutines."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
Draft = TypeVar("Draft")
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


class TwoStages(Generic[Item, Draft, Result]):
    """For coroutines. One thread makes `drafts` of all that waits, and another will `finish` the slow ones.

    A call without a draft that `is_slow` is finished by the first thread, and so never waits for the second.
    """

    def __init__(
        self,
        drafts: Callable[[list[Item]], list[Draft]],
        is_slow: Callable[[Draft], bool],
        finish: Callable[[list[Draft]], list[Result]],
    ) -> None:
        self._drafts, self._is_slow, self._finish = drafts, is_slow, finish
        self._arrived: deque[tuple[Future[list[Result]], Callable[[], list[Item]]]] = deque()
        self._slow: deque[dict[Future[list[Result]], list[Draft]]] = deque()
        self._first, self._second = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    async def run(self, items: Callable[[], list[Item]]) -> list[Result]:
        """`items` is called in the first thread, and what it raises is raised by this call alone."""
        import asyncio

        future: Future[list[Result]] = Future()
        self._arrived.append((future, items))
        result = asyncio.wrap_future(future)
        # After the other coroutines that are ready have had their turn.
        asyncio.get_running_loop().call_soon(self._wake)
        return await result

    def close(self) -> None:
        """Finish what has arrived."""
        self._wake()
        self._first.shutdown()
        self._second.shutdown()

    def _wake(self) -> None:
        try:
            if self._arrived:
                self._first.submit(self._begin)
        except RuntimeError as error:  # Another thread has just closed it.
            for future, _ in _emptied(self._arrived):
                if future.set_running_or_notify_cancel():
                    future.set_exception(error)

    def _begin(self) -> None:
        calls = {}
        for future, items in _emptied(self._arrived):
            if future.set_running_or_notify_cancel():
                try:
                    calls[future] = items()
                except Exception as error:
                    future.set_exception(error)
        drafted = _together(self._drafts, calls)
        if slow := {future: drafts for future, drafts in drafted.items() if any(map(self._is_slow, drafts))}:
            self._slow.append(slow)
            self._second.submit(self._end_slow)
        self._end({future: drafts for future, drafts in drafted.items() if future not in slow})

    def _end_slow(self) -> None:
        self._end({future: drafts for calls in _emptied(self._slow) for future, drafts in calls.items()})

    def _end(self, calls: dict[Future[list[Result]], list[Draft]]) -> None:
        for future, results in _together(self._finish, calls).items():
            future.set_result(results)


def _emptied(queue: deque[Item]) -> Iterator[Item]:
    return (queue.popleft() for _ in range(len(queue)))


def _together(
    work: Callable[[list[Item]], list[Result]], calls: dict[Future[Any], list[Item]]
) -> dict[Future[Any], list[Result]]:
    """Each call's part of one batch. If that raises, each is tried alone, so that an error goes to its own call."""
    try:
        results = iter(work([item for items in calls.values() for item in items]) if calls else ())
        return {future: list(islice(results, len(items))) for future, items in calls.items()}
    except Exception as error:
        if len(calls) == 1:
            next(iter(calls)).set_exception(error)
            return {}
    return {future: part for call in calls.items() for future, part in _together(work, dict([call])).items()}

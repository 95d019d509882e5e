"""Calls that arrive at the same time share a batch: those of threads, and those of coroutines."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass
class _Batch:
    items: list[Any]
    results: list[Any] | None = None
    lead: threading.Lock = field(default_factory=threading.Lock)
    # One future for each event loop, so that its coroutines wake together, and share their next batch too.
    futures: dict[object, Any] = field(default_factory=dict)


class SharedBatches(Generic[Item, Result]):
    """`work` runs in one thread at a time. What is brought meanwhile makes up its next batch."""

    def __init__(self, work: Callable[[list[Item]], list[Result]]) -> None:
        self._work = work
        self._next = _Batch([])
        self._joining, self._working = threading.Lock(), threading.Lock()
        # Not a loop's default threads, which may all be waiting for these results, and which its end waits for.
        self._thread = ThreadPoolExecutor(1)

    def run(self, items: Sequence[Item]) -> list[Result]:
        batch, part = self._join(items)
        return self._results(batch)[part]

    async def arun(self, items: Sequence[Item]) -> list[Result]:
        """If the batch raises, each call is tried alone, so that an error goes to its own."""
        import asyncio

        (batch, part), loop = self._join(items), asyncio.get_running_loop()
        # The other coroutines that are ready have their turn first.
        await asyncio.sleep(0)
        if loop not in batch.futures:
            batch.futures[loop] = loop.run_in_executor(self._thread, self._results, batch)
        try:
            return (await asyncio.shield(batch.futures[loop]))[part]
        except Exception:
            if len(items) == len(batch.items):
                raise
        return await loop.run_in_executor(self._thread, self._results, _Batch(list(items)))

    def _join(self, items: Sequence[Item]) -> tuple[_Batch, slice]:
        with self._joining:
            batch = self._next
            batch.items += items
            return batch, slice(len(batch.items) - len(items), len(batch.items))

    def _results(self, batch: _Batch) -> list[Result]:
        """The first to come does the work. After an error or Ctrl-C in its thread, the next one does."""
        with batch.lead:
            if batch.results is None:
                with self._working:
                    with self._joining:
                        if self._next is batch:
                            self._next = _Batch([])
                    batch.results = self._work(batch.items)
            return batch.results

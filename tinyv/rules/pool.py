"""Worker processes for checks that may hang."""

import os
import queue
import signal
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future

from tinyv.rules.registry import BUILT_IN_RULES, Arguments
from tinyv.rules.worker import TIMED_OUT
from tinyv.runtime.child import ChildError, ChildProcess
from tinyv.types import RuleResult, TinyVError

_Job = tuple[Arguments, Future[RuleResult]]

_MAX_DEFAULT_WORKERS = 8
_START_SECONDS = 600
_ENVIRONMENT = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def default_worker_count() -> int:
    """This rank's share of the cores that the process may use."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    ranks = max(int(os.environ.get("LOCAL_WORLD_SIZE") or 1), 1)
    return max(1, min(cores // ranks, _MAX_DEFAULT_WORKERS))


class WorkerPool:
    """Runs a rule in up to `size` processes, which start when there is work for them."""

    def __init__(self, rule: str, size: int, timeout: float) -> None:
        self._rule, self._size, self._timeout = rule, size, timeout
        self._reset()

    def _reset(self) -> None:
        self._owner = os.getpid()
        self._lock = threading.Lock()
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._workers: list[_Worker] = []

    def run(self, requests: Sequence[Arguments]) -> list[RuleResult]:
        if self._owner != os.getpid():  # A forked copy has none of the threads.
            self._reset()
        jobs: list[_Job] = [(arguments, Future()) for arguments in requests]
        try:
            with self._lock:
                for job in jobs:
                    self._jobs.put(job)
                while len(self._workers) < min(self._size, self._jobs.qsize()):
                    self._workers.append(_Worker(self._rule, self._timeout, self._jobs))
            return [future.result() for _, future in jobs]
        finally:
            for _, future in jobs:
                future.cancel()

    def close(self) -> None:
        if self._owner != os.getpid():
            return
        with self._lock:
            workers, jobs = self._workers, self._jobs
            self._workers, self._jobs = [], queue.SimpleQueue()
        for worker in workers:
            worker.stop()
            jobs.put(None)
        for worker in workers:
            if worker is not threading.current_thread():
                worker.join()


class _Worker(threading.Thread):
    """Feeds one process, and replaces it when it has ended."""

    def __init__(self, rule: str, timeout: float, jobs: "queue.SimpleQueue[_Job | None]") -> None:
        super().__init__(name="tinyv-rule-worker", daemon=True)
        self._rule, self._timeout, self._jobs = rule, timeout, jobs
        self._child: ChildProcess | None = None
        self._stopping = False
        self._lock = threading.RLock()
        self.start()

    def run(self) -> None:
        while job := self._jobs.get():
            arguments, future = job
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(self._check(arguments))
                except Exception as error:
                    future.set_exception(error)

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            if self._child:
                self._child.close()

    def _check(self, arguments: Arguments) -> RuleResult:
        # Something else may have killed the process, so a row gets a second one before it is blamed.
        for _ in range(2):
            child = self._child or self._start_child()
            try:
                child.send(arguments)
                reply = child.receive()
            except ChildError:
                status = self._end(child)
                if status in (-signal.SIGPROF, -signal.SIGALRM):
                    return TIMED_OUT
                continue
            if isinstance(reply, RuleResult):
                return reply
            raise TinyVError(
                f"The rule {self._rule!r} failed on reference {arguments[0]!r:.200} "
                f"and answer {arguments[1]!r:.200}: {reply}"
            )
        if self._rule in BUILT_IN_RULES and not self._stopping:
            return TIMED_OUT
        raise TinyVError(f"The rule {self._rule!r} ended its process (status {status}) on {arguments!r:.400}.")

    def _start_child(self) -> ChildProcess:
        environment = os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        with self._lock:
            if self._stopping:
                raise TinyVError("The rule checker was closed during a check.")
            child = self._child = ChildProcess("tinyv.rules.worker", environment)
        try:
            child.send((self._rule, self._timeout))
            child.receive(_START_SECONDS)
        except ChildError as error:
            self._end(child)
            raise TinyVError(f"Can't start a worker for the rule {self._rule!r}: {error}") from None
        return child

    def _end(self, child: ChildProcess) -> int | None:
        child.close()
        self._child = None
        return child.process.returncode

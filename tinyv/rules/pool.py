"""Worker processes for checks that may hang.

These are plain subprocesses: multiprocessing, and the pools built on it, either fork a parent that has
CUDA and threads, or run the user's script again in every worker.
"""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from tinyv.rules.registry import BUILT_IN_RULES, Arguments
from tinyv.types import RuleResult, TinyVError

_Job = tuple[Arguments, Future[RuleResult]]

_MAX_DEFAULT_WORKERS = 8
_START_SECONDS = 600
_PROGRAM = (
    "import json, sys; sys.path[:], arguments = json.loads(sys.argv[1]); "
    "from tinyv.rules.worker import serve; serve(*arguments)"
)
_TIMED_OUT = RuleResult("undecided", timed_out=True)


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
    """Feeds one process. Linux kills the process when the thread that started it ends, so it has its own."""

    def __init__(self, rule: str, timeout: float, jobs: "queue.SimpleQueue[_Job | None]") -> None:
        super().__init__(name="tinyv-rule-worker", daemon=True)
        self._rule, self._timeout, self._jobs = rule, timeout, jobs
        self._process: subprocess.Popen[bytes] | None = None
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
        self._end_process()

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            if self._process:
                self._process.kill()

    def _check(self, arguments: Arguments) -> RuleResult:
        # Something else may have killed the process, so a row gets a second one before it is blamed.
        for _ in range(2):
            if self._process is None:
                self._start_process()
            reply = self._exchange(json.dumps(arguments).encode() + b"\n")
            if reply is not None and "error" in reply:
                raise TinyVError(
                    f"The rule {self._rule!r} failed on reference {arguments[0]!r:.200} "
                    f"and answer {arguments[1]!r:.200}: {reply['error']}"
                )
            if reply is not None:
                return RuleResult(**reply)
            status = self._end_process()
            if status in (-signal.SIGPROF, -signal.SIGALRM):
                return _TIMED_OUT
        if self._rule in BUILT_IN_RULES and not self._stopping:
            return _TIMED_OUT
        raise TinyVError(f"The rule {self._rule!r} ended its process (status {status}) on {arguments!r:.400}.")

    def _start_process(self) -> None:
        settings = json.dumps([list(map(str, sys.path)), [self._rule, self._timeout, os.getpid()]])
        environment = os.environ | {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        with self._lock:
            if self._stopping:
                raise TinyVError("The rule checker was closed during a check.")
            try:
                self._process = subprocess.Popen(
                    [sys.executable, "-c", _PROGRAM, settings],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=environment,
                    start_new_session=True,  # Ctrl-C is for the parent to handle.
                )
            except OSError as error:
                raise TinyVError(f"Can't start a worker for the rule {self._rule!r}: {error}") from error
        deadline = threading.Timer(_START_SECONDS, self._process.kill)
        deadline.start()
        greeting = self._exchange(b"")
        deadline.cancel()
        if greeting != {}:
            status = self._end_process()
            cause = greeting["error"] if greeting else f"it exited with status {status}."
            raise TinyVError(f"Can't start a worker for the rule {self._rule!r}: {cause}")

    def _exchange(self, request: bytes) -> dict[str, Any] | None:
        """Send a request and wait for the reply. None means that the process has ended."""
        assert self._process and self._process.stdin and self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(request)
            self._process.stdin.flush()
        # Python's own start-up hooks may print before the worker takes over its output.
        for line in self._process.stdout:
            if line.startswith(b"{") and line.endswith(b"}\n"):
                return json.loads(line)
        return None

    def _end_process(self) -> int | None:
        with self._lock:
            process, self._process = self._process, None
        if process is None:
            return None
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(timeout=1)
        process.kill()
        process.communicate()
        return process.returncode

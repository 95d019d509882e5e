"""Copies of an engine in child processes, each on its own GPUs and with its share of the jobs.

vLLM runs here even alone: ending a process is the one sure way to get its memory back for the next checkpoint.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

from tinyv.runtime.processes import standalone_environment
from tinyv.types import TinyVError
from tinyv_eval.engines.jobs import EngineSettings, Job, Reply

SECONDS_TO_END = 20
QUIET_DEFAULTS = {"VLLM_LOGGING_LEVEL": "WARNING", "VLLM_NO_USAGE_STATS": "1"}


def generate(settings: EngineSettings, jobs: Sequence[Job], replicas: int) -> Generator[Reply, None, None]:
    # Every other job rather than halves: long and short benchmarks are then spread evenly.
    shares = {replica: jobs[replica::replicas] for replica in range(replicas)}
    shares = {replica: share for replica, share in shares.items() if any(job.needed for job in share)}
    with ExitStack() as stack:
        children = [
            stack.enter_context(_child(replica_environment(replica, settings.tensor_parallel_size)))
            for replica in shares
        ]
        for (connection, _), share in zip(children, shares.values(), strict=True):
            connection.send((settings, share))
        running: dict[Any, subprocess.Popen[bytes]] = dict(children)
        while running:
            # A dead engine's own workers may keep its connection open, so its process is watched too.
            ready: list[Any] = wait(list(running), timeout=1)
            for connection in ready or [each for each in running if running[each].poll() is not None]:
                if reply := _receive(connection, running[connection], settings.backend):
                    yield reply
                else:
                    del running[connection]
        if settings.tensor_parallel_size > 1:
            # Left to end by itself, vLLM removes the shared memory between its workers.
            for _, process in children:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(SECONDS_TO_END)


def replica_environment(replica: int, gpus_each: int) -> dict[str, str]:
    gpus = range(replica * gpus_each, (replica + 1) * gpus_each)
    devices = ",".join(standalone_environment(gpu)["CUDA_VISIBLE_DEVICES"] for gpu in gpus)
    environment = QUIET_DEFAULTS | standalone_environment(0)
    if replica:
        # Replicas that compile at the same time would write to the same files.
        cache = environment.get("VLLM_CACHE_ROOT", os.path.expanduser("~/.cache/vllm"))
        environment["VLLM_CACHE_ROOT"] = os.path.join(cache, f"replica-{replica}")
    return environment | {"CUDA_VISIBLE_DEVICES": devices, "VLLM_ENABLE_V1_MULTIPROCESSING": "0"}


def _receive(connection: Connection, process: subprocess.Popen[bytes], backend: str) -> Reply | None:
    """None when the child has done all its jobs."""
    message: Any = None
    with suppress(EOFError, ConnectionError):
        message = connection.recv() if connection.poll() else None
    message = message or ("error", f"its process ended with exit code {process.wait()}")
    kind, content = message
    if kind == "error":
        raise TinyVError(f"{backend} failed: {content}\nWhat has finished is saved, and the same command carries on.")
    return content


@contextmanager
def _child(environment: dict[str, str]) -> Iterator[tuple[Connection, subprocess.Popen[bytes]]]:
    ours, theirs = Pipe()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "tinyv_eval.engines.child", str(theirs.fileno()), str(os.getpid())],
            env=environment,
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=2,
            start_new_session=True,
        )
    try:
        yield ours, process
    finally:
        # The whole group, as tensor parallelism starts a worker for each GPU.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        ours.close()

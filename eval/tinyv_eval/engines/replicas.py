"""Copies of an engine in child processes, each on its own GPUs and with its share of the jobs.

vLLM runs here even alone: ending a process is the one sure way to get its memory back for the next checkpoint.
"""

import importlib
import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from multiprocessing.connection import wait
from typing import Any

from tinyv.runtime.child import ChildError, ChildProcess, Parent
from tinyv.runtime.processes import standalone_environment
from tinyv.types import TinyVError
from tinyv_eval.engines.jobs import CARRIES_ON, EngineSettings, Job, Reply

SECONDS_TO_END = 20


def generate(settings: EngineSettings, jobs: Sequence[Job], replicas: int) -> Generator[Reply, None, None]:
    # Every other job rather than halves: long and short benchmarks are then spread evenly.
    shares = {replica: jobs[replica::replicas] for replica in range(replicas)}
    shares = {replica: share for replica, share in shares.items() if any(job.needed for job in share)}
    with ExitStack() as stack:
        environments = [replica_environment(replica, settings.options.tensor_parallel_size) for replica in shares]
        children = [stack.enter_context(closing(ChildProcess(__name__, each))) for each in environments]
        try:
            for child, share in zip(children, shares.values(), strict=True):
                child.send((settings, share))
            yield from _replies(children)
        except ChildError as error:
            raise TinyVError(f"{settings.generation.backend} failed: {error}\n{CARRIES_ON}") from None
        # Left to end by itself, vLLM removes the shared memory between its workers.
        for child in children if settings.options.tensor_parallel_size > 1 else []:
            child.wait(SECONDS_TO_END)


def serve(parent: Parent) -> None:
    """In the child. None says that all its jobs are done."""
    settings, jobs = parent.receive()
    engine = importlib.import_module(f"tinyv_eval.engines.{settings.generation.backend}_engine")
    for reply in engine.generate(settings, jobs):
        parent.reply(reply)
    parent.reply(None)


def replica_environment(replica: int, gpus_each: int) -> dict[str, str]:
    gpus = range(replica * gpus_each, (replica + 1) * gpus_each)
    devices = ",".join(standalone_environment(gpu)["CUDA_VISIBLE_DEVICES"] for gpu in gpus)
    environment = standalone_environment(0)
    if replica:
        # Replicas that compile at the same time would write to the same files.
        cache = environment.get("VLLM_CACHE_ROOT", os.path.expanduser("~/.cache/vllm"))
        environment["VLLM_CACHE_ROOT"] = os.path.join(cache, f"replica-{replica}")
    return environment | {"CUDA_VISIBLE_DEVICES": devices}


def _replies(children: Sequence[ChildProcess]) -> Iterator[Reply]:
    running: list[Any] = list(children)
    while running:
        ready: list[Any] = wait(running, timeout=1)
        for child in ready or [each for each in running if each.process.poll() is not None]:
            if reply := child.receive():
                yield reply
            else:
                running.remove(child)

"""Working together with the other ranks, and leaving them."""

import os
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from accelerate.utils import gather_object
from torch import distributed

from tinyv.types import JudgeError, TinyVError

Result = TypeVar("Result")

# gloo's threads free a collective's tensors after it has returned, which takes the GIL and aborts a Python that has
# begun to exit. They can't be joined while DeepSpeed holds the group, and a barrier is one more such collective.
weakref.finalize(distributed, lambda: time.sleep(0.25) if "WORLD_SIZE" in os.environ else None)


def on_every_rank(work: Callable[[], Result]) -> Result:
    """Wait for all ranks. If the work fails on one, it fails on all, so that none is left waiting for another."""
    try:
        result = work()
    except Exception as error:
        gather_object([(isinstance(error, JudgeError), str(error))])
        raise
    for rank, failure in enumerate(gather_object([None])):
        if failure:
            by_judge, message = failure
            raise (JudgeError if by_judge else TinyVError)(f"On rank {rank}: {message}")
    return result


@contextmanager
def leaving_at_exit() -> Iterator[None]:
    """Around a command. The process group must outlive vLLM's finalizer, which runs first as it is made later."""
    leave = weakref.finalize(distributed, lambda: distributed.is_initialized() and distributed.destroy_process_group())
    try:
        yield
    except BaseException:
        # The other ranks may be in a collective, for which NCCL would wait.
        leave.detach()
        raise

from collections.abc import Callable
from typing import TypeVar

from accelerate.utils import gather_object

from tinyv.types import JudgeError, TinyVError

Result = TypeVar("Result")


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

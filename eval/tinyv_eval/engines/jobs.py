"""What the engines are given, and what they give back."""

from dataclasses import dataclass
from typing import NamedTuple

from tinyv.stop_strings import StopStrings
from tinyv_eval.engines.policy import ModelFiles
from tinyv_eval.provenance import Generation
from tinyv_eval.settings import EvalOptions

DEFAULT_BATCH_SIZE = 32
CARRIES_ON = "What has finished is saved, and the same command carries on."


class Job(NamedTuple):
    """A request in tokens. `position` is its place among the requests."""

    position: int
    prompt: list[int]
    max_tokens: int
    seed: int
    needed: bool


# A job's position and its new tokens, of which the last is a stop token or ends a stop string unless it was cut off.
Reply = tuple[int, list[int]]


@dataclass(frozen=True)
class EngineSettings:
    """`generation` has the back end, the dtype, the sampling and the stop tokens, and `options` the parallelism."""

    files: ModelFiles
    generation: Generation
    options: EvalOptions
    stop_strings: StopStrings | None

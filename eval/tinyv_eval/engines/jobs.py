"""What the engines are given, and what they give back."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from tinyv.data.problems import Problem
from tinyv.stop_strings import StopStrings
from tinyv_eval.engines.policy import ModelFiles, PolicySettings
from tinyv_eval.provenance import Generation, ModelIdentity
from tinyv_eval.samples import Completion
from tinyv_eval.settings import EvalOptions

DEFAULT_BATCH_SIZE = 32
CARRIES_ON = "What has finished is saved, and the same command carries on."


class Request(NamedTuple):
    """One response. Those that are saved already are listed too, as not `needed`, so that batches form as before."""

    problem: Problem
    seed: int
    needed: bool


class Model(Protocol):
    """A policy behind any engine."""

    description: str
    policy: PolicySettings
    identity: ModelIdentity
    generation: Generation

    def prompt_text(self, problem: Problem) -> object: ...

    def opens_reasoning(self, problem: Problem) -> bool | None:
        """Whether a server's template opens a reasoning block, where the server shows it."""

    def complete(self, requests: Sequence[Request]) -> Generator[tuple[int, Completion], None, None]:
        """Each needed request's position and completion, as they finish."""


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

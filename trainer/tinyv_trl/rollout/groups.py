"""What a rollout is made of. Every rank knows every sample, but its tokens stay on one until another needs them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from accelerate.utils import gather_object

from tinyv.types import Verdict

# Under the names that TRL's loss reads.
Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Sample:
    """One completion.

    Args:
        text: As it is graded.
        prompt_length: In tokens, like the other lengths.
        length: Of the whole completion.
        own_length: Without what an environment wrote into it.
        cut_off: By the limit on its tokens, or in a loop.
        looped: Whether it was in a loop.
        tokens: Unpadded and on the CPU. None where another rank has them.
        columns: What a `rollout_func` added for the rewards.
    """

    text: str
    prompt_length: int
    length: int
    own_length: int
    cut_off: bool = False
    looped: bool = False
    tokens: Tensors | None = None
    columns: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Group:
    """The samples of one problem. One that was carried over has been logged, and has no verdicts any more.

    Args:
        problem: Its place in the training data.
        samples: As many as `num_generations`.
        rewards: For each sample, one for each reward function, with TinyV's first. NaN where none was given.
        verdicts: One for each sample.
        table: For each sample, its columns in TRL's table of completions.
    """

    problem: int
    samples: list[Sample]
    rewards: list[list[float]]
    verdicts: Sequence[Verdict] = ()
    table: Sequence[dict[str, Any]] = ()

    @property
    def is_useful(self) -> bool:
        """Whether TinyV's rewards differ. Another reward, such as one for length, would keep every group."""
        return len({verdict.reward for verdict in self.verdicts} - {None}) > 1


@dataclass
class Rollout:
    """All that was sampled for one rollout, and what became of it.

    Args:
        sampled: The new groups.
        kept: The groups to train on, beginning with those that the last rollout left over.
        left_over: Those that the next rollout will train on.
        rounds: How many rounds of sampling it took.
        failure: Why it must not be trained on.
        generation_seconds: On the slowest rank, with waking the engine and sending it the weights.
    """

    sampled: list[Group] = field(default_factory=list)
    kept: list[Group] = field(default_factory=list)
    left_over: Sequence[Group] = ()
    rounds: int = 0
    failure: str | None = None
    generation_seconds: float | None = None


def samples_of(groups: Sequence[Group]) -> list[Sample]:
    return [sample for group in groups for sample in group.samples]


def with_tokens(samples: Sequence[Sample], wanted: Sequence[int]) -> list[Tensors]:
    """The tokens of the samples at these places. Every rank must call it, with the same samples."""
    missing = set(gather_object([place for place in wanted if samples[place].tokens is None]))
    sent = [(place, samples[place].tokens) for place in missing if samples[place].tokens is not None]
    received = dict(gather_object(sent)) if missing else {}
    return [samples[place].tokens or received[place] for place in wanted]

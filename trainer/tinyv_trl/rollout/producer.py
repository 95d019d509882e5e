"""One rollout, from drawing problems to the groups that are trained on. Plain GRPO is one round that keeps them all."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from accelerate.utils import gather_object

from tinyv.prompting import Prompt
from tinyv_trl.rollout.grading import Grader
from tinyv_trl.rollout.groups import Group, Rollout, Sample, samples_of, with_tokens
from tinyv_trl.rollout.sampler import FunctionSampler, Sampler
from tinyv_trl.rollout.scheduler import Scheduler
from tinyv_trl.rollout.seeds import Seeds

# In rollouts. A few dead groups at the start say little, and must not set off a huge round.
LARGEST_ROUND = 4


def most_rollouts_sampled(rounds: int) -> int:
    """For one that is trained on."""
    return 1 + LARGEST_ROUND * (rounds - 1)


def next_round(wanted: int, missing: int, drawn: int, useful: int, unit: int) -> int:
    """In groups, and a multiple of `unit`, as `wanted` is."""
    if not drawn:
        return wanted
    # A standard deviation more than is missing, since one more round costs more than a few groups too many.
    expected = (missing + math.sqrt(missing * (1 - useful / drawn))) * drawn / useful if useful else math.inf
    return math.ceil(min(expected, LARGEST_ROUND * wanted) / unit) * unit


class Pool:
    """The useful groups that one rollout had no room for. The next trains on them all, so none gets older than that."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._groups: list[Group] = []

    def take(self) -> list[Group]:
        groups, self._groups = self._groups, []
        return groups

    def put(self, groups: list[Group]) -> list[Group]:
        """Returns those that it had room for. Every rank gets their tokens, so that any can save them."""
        samples = samples_of(groups := groups[: self._room])
        tokens = iter(with_tokens(samples, range(len(samples))) if samples else ())
        self._groups = [
            Group(
                group.problem,
                [replace(sample, text="", tokens=next(tokens), columns={}) for sample in group.samples],
                group.rewards,
            )
            for group in groups
        ]
        return groups

    def state_dict(self) -> dict[str, Any]:
        return {"groups": [(each.problem, list(map(vars, each.samples)), each.rewards) for each in self._groups]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._groups = [
            Group(problem, [Sample(**sample) for sample in samples], rewards)
            for problem, samples, rewards in state["groups"][: self._room]
        ]


@dataclass
class Producer:
    """Every rank must call `produce`, and all get the same groups.

    Args:
        scheduler: Draws the problems.
        sampler: Samples this rank's rows.
        grader: Makes groups of all ranks' samples.
        pool: Without room where the loss can't correct for a sample's age.
        prompts: One for each problem.
        seeds: A reward may draw random numbers, so each round is seeded anew.
        wanted: The groups of a rollout.
        rounds: With None, there is one, and its groups are kept whether they are useful or not.
        at_once: The most groups in a call of the sampler. vLLM queues what it has no room for, and needs no limit.
        generated_tokens: Of all the run's completions, whether they were trained on or not.
    """

    scheduler: Scheduler
    sampler: Sampler | FunctionSampler
    grader: Grader
    pool: Pool
    prompts: Sequence[Prompt]
    seeds: Seeds
    wanted: int
    rounds: int | None = None
    at_once: int | None = None
    generated_tokens: int = 0

    def produce(self, number: int, meanwhile: Callable[[list[Sample]], None] | None = None) -> Rollout:
        """The run's rollout of this number. `meanwhile` gets each round's samples while they are being graded."""
        rollout, grader, seconds = Rollout(kept=self.pool.take()), self.grader, 0.0
        with ExitStack() as awake:
            for call, (count, is_last) in enumerate(self._calls(rollout)):
                began = time.perf_counter()
                if call == 0:
                    awake.enter_context(self.sampler.awake())
                problems = self.scheduler.draw(count)
                self.seeds.start_round(number, call)
                samples = self.sampler.sample([self.prompts[each] for each in grader.share_of(problems)])
                if is_last:
                    # Reward models and `meanwhile` may need the engine's memory.
                    awake.close()
                seconds += time.perf_counter() - began
                self.add(rollout, grader.grade(problems, samples, meanwhile))
        rollout.generation_seconds = max(gather_object([seconds]))
        rollout.kept, rollout.left_over = rollout.kept[: self.wanted], self.pool.put(rollout.kept[self.wanted :])
        return rollout

    def add(self, rollout: Rollout, groups: list[Group]) -> None:
        self.generated_tokens += sum(sample.own_length for sample in samples_of(groups))
        self.scheduler.observe(groups)
        rollout.sampled += groups
        rollout.kept += [group for group in groups if self.rounds is None or group.is_useful]
        if failure := self.grader.failures.overrun([verdict for group in groups for verdict in group.verdicts]):
            rollout.kept, rollout.failure = [], failure

    def _calls(self, rollout: Rollout) -> Iterator[tuple[int, bool]]:
        """While the rollout needs more: the groups for the sampler's next call, and whether none can follow it."""
        unit, most, left = self.grader.ranks // math.gcd(self.grader.ranks, self.grader.size), self.rounds or 1, 0
        while len(rollout.kept) < self.wanted and not rollout.failure and (left or rollout.rounds < most):
            if not left:
                rollout.rounds += 1
                useful = sum(group.is_useful for group in rollout.sampled)
                left = next_round(self.wanted, self.wanted - len(rollout.kept), len(rollout.sampled), useful, unit)
            count = min(left, self.at_once or left)
            left -= count
            yield count, rollout.rounds == most and not left

    def state_dict(self) -> dict[str, Any]:
        return {
            "scheduler": self.scheduler.state_dict(),
            "pool": self.pool.state_dict(),
            "tokens": self.generated_tokens,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.scheduler.load_state_dict(state["scheduler"])
        self.pool.load_state_dict(state["pool"])
        self.generated_tokens = state["tokens"]

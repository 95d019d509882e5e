"""One rollout, from drawing problems to the groups that are trained on. Plain GRPO is one round that keeps them all."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from accelerate.utils import gather_object

from tinyv.prompting import Prompt
from tinyv_trl.rollout.grading import Grader
from tinyv_trl.rollout.groups import Group, Rollout, Sample, samples_of, share_of, with_tokens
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
        carried = self.pool.take()
        sampled: list[Group] = []
        useful: list[Group] = []
        size, rank, ranks = self.grader.size, self.grader.rank, self.grader.ranks
        unit, most = ranks // math.gcd(ranks, size), self.rounds or 1
        rounds = calls = left_in_round = 0
        failure, seconds = None, -time.perf_counter()
        with ExitStack() as awake:
            while (missing := self.wanted - len(carried) - len(useful)) > 0 and (left_in_round or rounds < most):
                if not calls:
                    awake.enter_context(self.sampler.awake())
                if not left_in_round:
                    rounds, left_in_round = (
                        rounds + 1,
                        next_round(self.wanted, missing, len(sampled), len(useful), unit),
                    )
                problems = self.scheduler.draw(min(left_in_round, self.at_once or left_in_round))
                self.seeds.start_round(number, calls)
                samples = self.sampler.sample([self.prompts[each] for each in share_of(problems, size, rank, ranks)])
                calls, left_in_round = calls + 1, left_in_round - len(problems)
                if rounds == most and not left_in_round:
                    # Reward models and `meanwhile` may need the engine's memory.
                    awake.close()
                seconds += time.perf_counter()
                sampled += (groups := self.grader.grade(problems, samples, meanwhile))
                seconds -= time.perf_counter()
                if failure := self.account_for(groups):
                    break
                useful += [group for group in groups if self.rounds is None or group.is_useful]
        kept, seconds = [] if failure else carried + useful, max(gather_object([seconds + time.perf_counter()]))
        return Rollout(sampled, kept[: self.wanted], self.pool.put(kept[self.wanted :]), rounds, failure, seconds)

    def account_for(self, groups: list[Group]) -> str | None:
        """Take in what new groups say of the problems and of the judge. Returns why the run must stop, if it must."""
        self.generated_tokens += sum(sample.own_length for sample in samples_of(groups))
        self.scheduler.observe(groups)
        return self.grader.failures.overrun([verdict for group in groups for verdict in group.verdicts])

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

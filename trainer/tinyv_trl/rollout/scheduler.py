"""Which problems are drawn next. Every rank has its own copy, and they stay alike as all observe every group."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from scipy.special import betaln

from tinyv_trl.rollout.groups import Group
from tinyv_trl.rollout.seeds import mixed_seed

# Each visit keeps this much of the earlier ones' counts, as the policy has changed since.
DECAY = 0.7
# Jeffreys' prior: half a right and half a wrong sample.
PRIOR = 0.5
# A problem with at least this chance of a gradient is drawn in every pass.
SURE = 0.8


class PassRates:
    """The recent right and wrong samples of each problem, in 8 bytes.

    Args:
        priors: A known pass rate counts as one earlier visit.
        group_size: The samples of a visit.
        floor: The least chance of being drawn in a pass.
    """

    def __init__(self, priors: Sequence[float | None], group_size: int, floor: float) -> None:
        rates = np.array(priors, dtype=np.float32)
        self.counts = np.nan_to_num(np.stack([rates, 1 - rates], axis=1) * group_size)
        self._size, self._floor = group_size, floor

    def observe(self, group: Group) -> None:
        # The judge gets only the doubtful answers, so those that are left when it fails are no fair sample.
        if all(verdict.reward is not None for verdict in group.verdicts):
            right = sum(bool(verdict.correct) for verdict in group.verdicts)
            self.counts[group.problem] = DECAY * self.counts[group.problem] + (right, len(group.verdicts) - right)

    def chances(self, problems: np.ndarray) -> np.ndarray:
        """Of being drawn in a pass. It follows the chance that the next group has both right and wrong samples."""
        counts = self.counts[problems].astype(float)
        right, wrong = counts.T + PRIOR
        alike = np.exp([betaln(right + self._size, wrong), betaln(right, wrong + self._size)] - betaln(right, wrong))
        return np.where(counts.any(1), np.clip((1 - alike.sum(0)) / SURE, self._floor, 1), 1)

    def shares(self) -> dict[str, float]:
        """One sample is forgotten after two more visits."""
        right, wrong = (self.counts >= 0.5).T
        kinds = {"never_solved": ~right & wrong, "sometimes_solved": right & wrong, "always_solved": right & ~wrong}
        return {f"problems_{name}": float(kind.mean()) for name, kind in (kinds | {"unseen": ~(right | wrong)}).items()}


class Scheduler:
    """Goes through the problems again and again, in an order that depends on the seed and the pass alone.

    Args:
        problems: How many there are.
        seed: Of the order and of the lots.
        shuffle: Without it, every pass has the data's order.
        multiple: A pass leaves out its last problems, to be a multiple of this.
        pass_rates: With these, a problem is drawn in a pass only by its chance.
    """

    def __init__(
        self, problems: int, seed: int, shuffle: bool = True, multiple: int = 1, pass_rates: PassRates | None = None
    ) -> None:
        self.problems, self.pass_rates = problems, pass_rates
        self._seed, self._shuffle, self._pass_length = seed, shuffle, problems // multiple * multiple
        self.drawn = self.passed = 0
        self._ordered = -1

    @property
    def epochs(self) -> float:
        """Problems that a pass went by do not count."""
        return self.drawn / self.problems

    def draw(self, count: int) -> list[int]:
        drawn: list[int] = []
        while len(drawn) < count:
            number, place = divmod(self.passed, self._pass_length)
            self._order_pass(number)
            # No more than are missing, so that none is looked at twice.
            stretch = slice(place, min(place + count - len(drawn), self._pass_length))
            problems = self._order[stretch]
            self.passed += len(problems)
            if self.pass_rates:
                problems = problems[self._lots[stretch] < self.pass_rates.chances(problems)]
            drawn += problems.tolist()
        self.drawn += count
        return drawn

    def observe(self, groups: Iterable[Group]) -> None:
        if self.pass_rates:
            for group in groups:
                self.pass_rates.observe(group)

    def state_dict(self) -> dict[str, Any]:
        counts = {"counts": torch.tensor(self.pass_rates.counts)} if self.pass_rates else {}
        return {"drawn": self.drawn, "passed": self.passed, **counts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.drawn, self.passed = state["drawn"], state["passed"]
        if self.pass_rates and "counts" in state:
            self.pass_rates.counts = state["counts"].numpy().copy()

    def _order_pass(self, number: int) -> None:
        if number == self._ordered:
            return
        self._ordered, generator = number, torch.Generator().manual_seed(mixed_seed(self._seed, number))
        order = torch.randperm(self.problems, generator=generator) if self._shuffle else torch.arange(self.problems)
        self._order, self._lots = order.numpy(), torch.rand(self.problems, generator=generator).numpy()

"""TRL's advantages, as a function of the rewards alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from trl.trainer.utils import nanstd

from tinyv_trl.rollout.groups import Group

EPSILON = 1e-4


@dataclass(frozen=True)
class Advantages:
    """`scale` and `aggregation` are TRL's `scale_rewards` and `multi_objective_aggregation`."""

    weights: Sequence[float]
    scale: str = "group"
    aggregation: str = "sum_then_normalize"

    def of(self, groups: Sequence[Group]) -> torch.Tensor:
        """One for each sample. A sample without any reward is left out of the baseline, and gets 0."""
        if not groups:
            return torch.zeros(0)
        centred, spread = self.centred(rewards_of(groups))
        unscaled = self.scale == "none" and self.aggregation == "sum_then_normalize"
        return (centred if unscaled else centred / (spread + EPSILON)).nan_to_num(0.0).flatten()

    def totals(self, rewards: torch.Tensor) -> torch.Tensor:
        return (rewards * torch.tensor(self.weights)).nansum(-1).masked_fill(rewards.isnan().all(-1), torch.nan)

    def centred(self, rewards: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The totals less their baseline, and the deviation that they are divided by."""
        if self.aggregation == "normalize_then_sum":
            normal = (rewards - rewards.nanmean(1, keepdim=True)) / (nanstd(rewards, dim=1, keepdim=True) + EPSILON)
            totals = self.totals(normal).nan_to_num(0.0).masked_fill(rewards.isnan().all(-1), torch.nan)
            return totals - totals.nanmean(), nanstd(totals)
        totals = self.totals(rewards)
        spread = nanstd(totals) if self.scale == "batch" else nanstd(totals, dim=1, keepdim=True)
        return totals - totals.nanmean(1, keepdim=True), spread


def rewards_of(groups: Sequence[Group]) -> torch.Tensor:
    """By group, sample and reward function."""
    return torch.tensor([group.rewards for group in groups])

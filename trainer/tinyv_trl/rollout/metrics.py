"""What is logged about a rollout, once, from all the groups that were sampled for it."""

from collections.abc import Collection, Sequence
from statistics import fmean

import torch
from trl.trainer.utils import nanstd

from tinyv.data.problems import Problem
from tinyv_eval.rollouts import rollout_shares
from tinyv_trl.rollout.advantages import Advantages, rewards_of
from tinyv_trl.rollout.groups import Group, samples_of


def length_metrics(groups: Sequence[Group]) -> dict[str, float]:
    """Under TRL's names."""
    samples = samples_of(groups)
    metrics = {"completions/clipped_ratio": fmean(sample.cut_off for sample in samples)}
    ended = [sample.own_length for sample in samples if not sample.cut_off] or [0]
    for name, lengths in {"length": [sample.own_length for sample in samples], "terminated_length": ended}.items():
        figures = {"mean": fmean(lengths), "min": min(lengths), "max": max(lengths)}
        metrics |= {f"completions/{figure}_{name}": float(value) for figure, value in figures.items()}
    return metrics


def reward_metrics(groups: Sequence[Group], names: Sequence[str], advantages: Advantages) -> dict[str, float]:
    """Under TRL's names."""
    rewards = rewards_of(groups)
    totals, spread = advantages.totals(rewards), advantages.centred(rewards)[1]
    metrics = {"reward": totals.nanmean(), "reward_std": nanstd(totals)}
    metrics["frac_reward_zero_std"] = torch.isclose(spread, torch.zeros_like(spread)).float().mean()
    for name, column in zip(names, rewards.unbind(-1), strict=True):
        metrics |= {f"rewards/{name}/mean": column.nanmean(), f"rewards/{name}/std": nanstd(column)}
    return {name: value.item() for name, value in metrics.items()}


def verdict_metrics(groups: Sequence[Group], problems: Sequence[Problem], sources: Collection[str]) -> dict[str, float]:
    """Also for each of several sources that has a group in the rollout, with its share of the rows and its reward."""
    metrics = rollout_shares([group.verdicts for group in groups])
    for source in sources if len(sources) > 1 else ():
        if its := [group.verdicts for group in groups if problems[group.problem].source == source]:
            own = rollout_shares(its) | {"share": len(its) / len(groups)}
            if rewards := [verdict.reward for verdicts in its for verdict in verdicts if verdict.reward is not None]:
                own["reward"] = fmean(rewards)
            metrics |= {f"source/{source}/{name}": value for name, value in own.items()}
    return metrics

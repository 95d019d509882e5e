"""DAPO's dynamic sampling.

Each round is generated and rewarded as a rollout would be. The groups that are kept are then replayed to TRL as one
rollout, so that the advantages, the log-probabilities and the loss's divisor are TRL's own.
"""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any
from unittest.mock import patch

import torch
from accelerate.utils import gather_object
from trl.trainer.utils import nanstd

from tinyv.types import TinyVError
from tinyv_trl.rollout.packing import micro_batches
from tinyv_trl.rollout.rounds import drawn_rows, next_round
from tinyv_trl.trl_hooks.base import HookedGRPOTrainer
from tinyv_trl.trl_hooks.rows import Batch, loss_mask

logger = logging.getLogger(__name__)

# `_generate` returns so many lists with an entry for each row, or None in their place.
PER_ROW = 6


@dataclass(frozen=True)
class Sampled:
    """A row of the data set, its entries in what `_generate` returned, and what its rewards gave to `log_extra`."""

    row: dict[str, Any]
    generated: list[Any]
    extra_logs: dict[str, Any]


class DynamicSamplingTrainer(HookedGRPOTrainer):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        if self.args.dynamic_sampling and (self.tools or self.environment_factories or self._may_have_images()):
            raise TinyVError("dynamic_sampling does not work with tools, environments or images.")
        self._draw_from(None)

    def _draw_from(self, problems_drawn: int | None) -> None:
        """With None, from about where sampling that is not dynamic has come to."""
        self._drawn = problems_drawn
        self._drawn_before_update: dict[int, int] = {}

    def _problems_drawn(self) -> int | None:
        """For a checkpoint, so without those of an update that was begun and given up."""
        return self._drawn_before_update.get(self.state.global_step, self._drawn)

    def _rollout(self, inputs: list[dict[str, Any]]) -> tuple[Batch, list[float]]:
        if not self.args.dynamic_sampling:
            return super()._rollout(inputs)
        size = self.num_generations
        wanted = self.args.generation_batch_size // size
        ours, rewards = self._sample_in_rounds(wanted)
        useful = _useful_groups(rewards, size)
        # TRL needs a full rollout, so dead groups fill what is missing.
        groups = [*useful, *sorted(set(range(len(rewards) // size)) - set(useful))][:wanted]
        places = [group * size + sample for group in groups for sample in range(size)]
        trained = min(len(useful), wanted) * size
        batch = self._replay(ours, places, rewards, trained)
        self._log_rewards_of_all(rewards)
        advantages = dict(zip(places[:trained], self._logs["advantages"], strict=False))
        return batch, [advantages.get(place, math.nan) for place in range(len(rewards))]

    def _sample_in_rounds(self, wanted: int) -> tuple[dict[int, Sampled], torch.Tensor]:
        """This rank's rows, by their places among all ranks' rows, and the rewards of all."""
        size, ranks, step = self.num_generations, self.accelerator.num_processes, self.state.global_step
        start = self._step // self._micro_steps_per_rollout() * wanted if self._drawn is None else self._drawn
        self._drawn_before_update = {step: self._drawn_before_update.get(step, start)}
        ours: dict[int, Sampled] = {}
        rewards: list[torch.Tensor] = []
        drawn = useful = rounds = 0
        while useful < wanted and rounds < self.args.dynamic_sampling_rounds:
            count = next_round(wanted, drawn, useful, ranks // math.gcd(ranks, size))
            problems = drawn_rows(self._order_in_epoch, len(self.train_dataset), start + drawn, count)
            # vLLM queues what it has no room for. transformers would hold it all in memory at once.
            for part in micro_batches(problems, count if self.use_vllm else wanted):
                share = len(part) * size // ranks
                places = range(self.accelerator.process_index * share, (self.accelerator.process_index + 1) * share)
                sampled, part_rewards = self._sample([self.train_dataset[part[place // size]] for place in places])
                ours |= {drawn * size + place: each for place, each in zip(places, sampled, strict=True)}
                rewards.append(part_rewards)
                drawn += len(part)
                useful += len(_useful_groups(part_rewards, size))
                if useful >= wanted:
                    break
            rounds += 1
        self._drawn = start + drawn
        self._pool_length_metrics([len(part) for part in rewards])
        progress = {"sampling_rounds": rounds, "groups_sampled": drawn, "rollout_filled": min(useful / wanted, 1.0)}
        progress["epochs_drawn"] = self._drawn / len(self.train_dataset)
        self._add_metrics({f"tinyv/{name}": value for name, value in progress.items()})
        if useful < wanted and self.is_world_process_zero():
            logger.warning(
                "After step %d, %d of the %d groups sampled in %d rounds have a gradient, and a rollout takes %d. "
                "Training on those. Raise dynamic_sampling_rounds, or choose problems with `tinyv select`.",
                *(step, useful, drawn, rounds, wanted),
            )
        return ours, torch.cat(rewards)

    def _order_in_epoch(self, epoch: int) -> list[int]:
        sampler = self._get_train_sampler()
        sampler.mini_repeat_count = sampler.batch_size = sampler.repeat_count = 1
        sampler.current_epoch = lambda: epoch
        return list(sampler)

    def _sample(self, rows: list[dict[str, Any]]) -> tuple[list[Sampled], torch.Tensor]:
        self._rollout_rows, prompts = rows, [row["prompt"] for row in rows]
        generated = self._generate(prompts)
        # A `rollout_func` may add columns for the rewards.
        added = [row | dict(_entries(generated[PER_ROW], place)) for place, row in enumerate(rows)]
        rewards = self._calculate_rewards(added, prompts, generated[3], generated[1])
        logs = self._pending_extra_logs
        sampled = [
            Sampled(row, [each and each[place] for each in generated[:PER_ROW]], dict(_entries(logs, place)))
            for place, row in enumerate(rows)
        ]
        logs.clear()
        return sampled, rewards

    def _replay(self, ours: dict[int, Sampled], places: list[int], rewards: torch.Tensor, trained: int) -> Batch:
        """The rows after the first `trained` get no reward and no tokens, so they count in no mean and no divisor."""
        kept = dict(gather_object([(place, ours[place]) for place in places if place in ours]))
        share = len(places) // self.accelerator.num_processes
        first = self.accelerator.process_index * share
        rows = [kept[place] for place in places[first : first + share]]
        columns = [list(each) for each in zip(*(row.generated for row in rows), strict=True)]
        generated: tuple[Any, ...] = (*(None if each[0] is None else each for each in columns), {}, None, [])
        for name in {name for row in rows for name in row.extra_logs}:
            self._pending_extra_logs[name] = [row.extra_logs.get(name) for row in rows]
        replayed = rewards[places]
        replayed[trained:] = torch.nan
        with patch.multiple(self, _generate=lambda _: generated, _calculate_rewards=lambda *_: replayed):
            batch, _ = super()._rollout([row.row for row in rows])
        batch["completion_mask"][max(trained - first, 0) :] = 0
        return batch | {"num_items_in_batch": self.accelerator.gather(loss_mask(batch).sum()).sum()}

    def _pool_length_metrics(self, sizes: list[int]) -> None:
        """TRL logged them for each call of `_generate`, and would weigh a small round like a large one."""
        metrics, calls = self._metrics["train"], len(sizes)
        clipped = metrics["completions/clipped_ratio"][-calls:]
        ended = [size * (1 - share) for size, share in zip(sizes, clipped, strict=True)]
        for name in [name for name in metrics if name.startswith("completions/")]:
            weights = ended if "terminated" in name and any(ended) else sizes
            values = [value for value, weight in zip(metrics[name][-calls:], weights, strict=True) if weight]
            mean = fmean(values, [weight for weight in weights if weight])
            metrics[name][-calls:] = [min(values) if "/min_" in name else max(values) if "/max_" in name else mean]

    def _log_rewards_of_all(self, rewards: torch.Tensor) -> None:
        """In place of TRL's figures for the groups that were kept, whose mean says little of the policy."""
        totals = (rewards * self.reward_weights.to(rewards.device)).nansum(1)
        totals[rewards.isnan().all(1)] = torch.nan
        spreads = nanstd(totals.view(-1, self.num_generations), dim=1)
        figures = [("reward", totals.nanmean()), ("reward_std", nanstd(totals))]
        figures += [("frac_reward_zero_std", torch.isclose(spreads, torch.zeros_like(spreads)).float().mean())]
        for name, column in zip(self.reward_func_names, rewards.T, strict=True):
            figures += [(f"rewards/{name}/mean", column.nanmean()), (f"rewards/{name}/std", nanstd(column))]
        # Two functions may have one name.
        for name, _ in figures:
            self._metrics["train"][name].pop()
        for name, value in figures:
            self._metrics["train"][name].append(value.item())


def _useful_groups(rewards: torch.Tensor, size: int) -> list[int]:
    """By the first reward, which is the verdict's. A row on which the judge failed has none."""
    groups = rewards[:, 0].view(-1, size).tolist()
    return [place for place, group in enumerate(groups) if len({each for each in group if not math.isnan(each)}) > 1]


def _entries(columns: dict[str, Any], place: int) -> Iterator[tuple[str, Any]]:
    for name, values in columns.items():
        if not isinstance(values, list):
            yield name, values
        elif place < len(values):
            yield name, values[place]

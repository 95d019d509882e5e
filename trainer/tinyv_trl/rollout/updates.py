"""This rank's work on one rollout: its micro-batches, slot by slot, with their log-probabilities and weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import torch
from accelerate.utils import gather_object
from trl.trainer.utils import pad

from tinyv_trl.rollout.groups import Sample, Tensors, with_tokens
from tinyv_trl.rollout.packing import Packing, Pass

# What TRL pads these with.
PADDING = {"tool_mask": 1, "sampling_per_token_logps": 0, "sampling_mask": -1}


class MicroBatch(NamedTuple):
    """`places` are its rows' in the rollout. The weights make up for the divisors of the loss and the entropy term."""

    inputs: Tensors
    places: list[int]
    weights: torch.Tensor
    entropy_weights: torch.Tensor


@dataclass
class Updates:
    """Every rank must call each method.

    Args:
        packing: The layout.
        rank: This process's.
        pad_id: The tokenizer's.
        divisor: The loss's, from `LOSS_DIVISORS`.
        skips: Whether rows with advantage 0 are left out.
        flush_left: Whether all padding is on the right, so that attention needs no mask.
        has_other_terms: Whether the loss has a KL or an entropy term.
        policy: Gives the policy's log-probabilities.
        reference: Gives the reference model's, if the loss needs them.
    """

    packing: Packing
    rank: int
    pad_id: int
    divisor: str
    skips: bool
    flush_left: bool
    has_other_terms: bool
    policy: Callable[[Tensors], torch.Tensor]
    reference: Callable[[Tensors], torch.Tensor] | None
    advantages: torch.Tensor = field(init=False)

    def lay_out(self, samples: Sequence[Sample]) -> None:
        """It needs `advantages` only to skip rows, and so can otherwise go on while the samples are graded."""
        packing = self.packing
        orders = gather_object([torch.randperm(packing.rows * packing.slots).tolist()])
        plan = packing.plan(samples, orders, self.advantages.ne(0).tolist() if self.skips else None)
        self.rows_trained = sum(len(rows) for passes in plan for shares in passes for rows in shares)
        self._tokens = torch.tensor(sum(map(packing.tokens, samples)))
        self.slots = [[self.micro_batch(samples, shares) for shares in passes] for passes in plan]
        for slot, batches in enumerate(self.slots):
            for batch in batches:
                if packing.follows_an_update(slot):
                    batch.inputs["old_per_token_logps"] = self.policy(batch.inputs)
                if self.reference:
                    batch.inputs["ref_per_token_logps"] = self.reference(batch.inputs)

    def micro_batch(self, samples: Sequence[Sample], shares: Pass) -> MicroBatch:
        """TRL gathers a metric for each row, so ranks with fewer are filled up with stubs, which weigh nothing."""
        rows, packing = shares[self.rank], self.packing
        places, stubs = [row.place for row in rows], max(len(shares[0]), 1) - len(rows)
        lengths = [0 if packing.is_masked(samples[place]) else samples[place].length for place in places]
        tokens = with_tokens(samples, places) + [_stub(self.pad_id)] * stubs
        counted = max(sum(packing.tokens(samples[place]) for place in places) + stubs, 1)
        by_rows = torch.tensor([row.by_rows * len(tokens) for row in rows] + [0.0] * stubs)
        by_tokens = torch.tensor([row.by_tokens * counted for row in rows] + [0.0] * stubs)
        # The rollout's count of tokens is the same for every micro-batch.
        weights = {"rows": by_rows, "tokens": by_tokens, "rollout": by_rows.sign()}[self.divisor]
        return MicroBatch(self.padded(tokens, lengths + [1] * stubs), places, weights, by_tokens)

    def idle(self) -> MicroBatch:
        """An update without rows still takes a pass, as Adam and weight decay act on a gradient of 0 too."""
        batch = self.micro_batch([], [[]] * self.packing.ranks)
        batch.inputs["ref_per_token_logps"] = torch.zeros(batch.inputs["completion_ids"].shape)
        return batch

    def padded(self, rows: Sequence[Tensors], lengths: Sequence[int]) -> Tensors:
        """With the fields of the first row, and `lengths` tokens of each completion.

        Flush left, TRL is told that each prompt is one token long. The rest is in the completion, and masked there.
        """
        width = 1 if self.flush_left else max(len(row["prompt_ids"]) for row in rows)
        starts = [max(len(row["prompt_ids"]), width) for row in rows]
        whole = {}
        for name in rows[0].keys() - {"prompt_ids"}:
            filling, values = PADDING.get(name, self.pad_id), []
            for row, start, length in zip(rows, starts, lengths, strict=True):
                own = row[name][: max(length, 1)]
                values.append(torch.cat([own.new_full((start, *own.shape[1:]), filling), own]))
                if name == "completion_ids":
                    values[-1][start - len(row["prompt_ids"]) : start] = row["prompt_ids"]
            table = pad(values, filling, "right", self.packing.multiple)
            whole[name] = table if table.is_floating_point() else table.long()
        after_prompt = torch.arange(whole["completion_ids"].size(1)) - torch.tensor(starts)[:, None]
        whole["completion_mask"] = ((after_prompt >= 0) & (after_prompt < torch.tensor(lengths)[:, None])).long()
        in_prompt = after_prompt[:, :width] >= -torch.tensor([len(row["prompt_ids"]) for row in rows])[:, None]
        prompt = {"prompt_ids": whole["completion_ids"][:, :width], "prompt_mask": in_prompt.long()}
        return prompt | {name: table[:, width:] for name, table in whole.items()}

    def train_on(self, batch: MicroBatch, model: Any, step: Callable[[Tensors], torch.Tensor]) -> torch.Tensor:
        """`step` takes a forward and a backward pass, and gives the loss."""
        advantages = torch.cat([self.advantages[batch.places], torch.zeros(len(batch.weights) - len(batch.places))])
        inputs = batch.inputs | {"num_items_in_batch": self._tokens}
        if not self.has_other_terms:
            # Every loss is then proportional to the advantage.
            return step(inputs | {"advantages": advantages * batch.weights})
        with model.register_forward_hook(partial(_weigh_gradients, batch)):
            return step(inputs | {"advantages": advantages}) * batch.weights.max().item()


def _weigh_gradients(batch: MicroBatch, _model: Any, _inputs: Any, output: Any) -> None:
    """A KL or an entropy term does not grow with the advantage, so a row's weight has to act on its gradient."""
    for values, weights in ((output.log_probs, batch.weights), (output.entropy, batch.entropy_weights)):
        if values is not None and values.requires_grad:
            values.register_hook(partial(_times, weights.to(values)[:, None]))


def _times(weights: torch.Tensor, gradient: torch.Tensor | None) -> torch.Tensor | None:
    """DDP passes None back to an output that the loss did not use."""
    return None if gradient is None else gradient * weights


def _stub(pad_id: int) -> Tensors:
    """The cheapest row that still takes part in every collective of a pass."""
    token = torch.tensor([pad_id])
    fields = {"tool_mask": torch.tensor([1]), "sampling_per_token_logps": torch.tensor([torch.nan])}
    return {"prompt_ids": token, "completion_ids": token, "sampling_mask": token[None], **fields}

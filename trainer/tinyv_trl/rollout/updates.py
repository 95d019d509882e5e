"""This rank's work on one rollout: its micro-batches, slot by slot, with their log-probabilities and weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from accelerate.utils import gather_object

from tinyv_trl.rollout.groups import Sample, Tensors
from tinyv_trl.rollout.micro_batches import MicroBatch, micro_batch, weighing_gradients
from tinyv_trl.rollout.packing import Packing


@dataclass
class Updates:
    """Every rank must call each method.

    Args:
        packing: The layout.
        rank: This process's.
        pad_id: The tokenizer's.
        divisor: The loss's, from `LOSS_DIVISORS`.
        skips: Whether rows with advantage 0 are left out.
        has_other_terms: Whether the loss has a KL or an entropy term.
        policy: Gives the policy's log-probabilities.
        reference: Gives the reference model's, if the loss needs them.
    """

    packing: Packing
    rank: int
    pad_id: int
    divisor: str
    skips: bool
    has_other_terms: bool
    policy: Callable[[Tensors], torch.Tensor]
    reference: Callable[[Tensors], torch.Tensor] | None = None
    rows_trained: int = 0
    _slots: list[list[MicroBatch]] = field(default_factory=list)
    _inputs: Tensors = field(default_factory=dict)

    def lay_out(self, samples: Sequence[Sample], advantages: torch.Tensor | None = None) -> None:
        """It needs the advantages only to skip rows, and so can otherwise go on while the samples are graded."""
        packing = self.packing
        orders = gather_object([torch.randperm(packing.rows * packing.slots).tolist()])
        plan = packing.plan(
            samples, orders, advantages.ne(0).tolist() if self.skips and advantages is not None else None
        )
        self.rows_trained = sum(len(rows) for passes in plan for shares in passes for rows in shares)
        self._slots = [[micro_batch(samples, each, self.rank, packing, self.pad_id) for each in slot] for slot in plan]
        self._inputs = {"num_items_in_batch": torch.tensor(sum(map(packing.tokens, samples)))}
        for slot, batches in enumerate(self._slots):
            for batch in batches:
                if packing.follows_an_update(slot):
                    batch.inputs["old_per_token_logps"] = self.policy(batch.inputs)
                if self.reference:
                    batch.inputs["ref_per_token_logps"] = self.reference(batch.inputs)

    def set_advantages(self, advantages: torch.Tensor) -> None:
        self._advantages = advantages

    def batches(self, slot: int) -> list[MicroBatch]:
        return self._slots[slot]

    def idle(self) -> MicroBatch:
        """An update without rows still takes a pass, as Adam and weight decay act on a gradient of 0 too."""
        batch = micro_batch([], [[]] * self.packing.ranks, self.rank, self.packing, self.pad_id)
        batch.inputs["ref_per_token_logps"] = torch.zeros(1, 1)
        return batch

    def train_on(
        self, batch: MicroBatch, model: torch.nn.Module, step: Callable[[Tensors], torch.Tensor]
    ) -> torch.Tensor:
        """`step` takes a forward and a backward pass, and gives the loss."""
        weights, advantages = batch.weights(self.divisor), batch.advantages(self._advantages)
        if not self.has_other_terms:
            # Every loss is then proportional to the advantage.
            return step(batch.inputs | self._inputs | {"advantages": advantages * weights})
        with weighing_gradients(model, weights, batch.by_tokens):
            return step(batch.inputs | self._inputs | {"advantages": advantages}) * weights.max().item()

"""No forward or backward pass for rows with advantage 0.

TRL still cuts a rollout into micro-batches, which settles each row's update and weight. The rows with a gradient are
then packed into the last micro-batches of their update, and the earlier ones are passed over on every rank alike. The
very last always runs, as it reduces the gradients, and as Adam and weight decay act on a gradient of 0 too.
"""

import logging
import math
import random
import time
from collections import defaultdict
from typing import Any
from unittest.mock import patch

import torch
from accelerate.utils import gather_object
from trl import GRPOTrainer
from trl.models.utils import disable_gradient_checkpointing

from tinyv_trl.config.skipping import LOSS_DIVISORS, check_skipping, obstacles_to_skipping
from tinyv_trl.rollout.packing import micro_batches, spread_evenly
from tinyv_trl.trl_hooks.rows import Batch, Row, batch_of, rows_of

logger = logging.getLogger(__name__)

# Marks the stub that ends an update in which no rank has a row left.
IDLE = "tinyv_idle"


class NothingToTrain(Exception):
    """Leaves transformers' `training_step` before its forward pass."""


class SkippingTrainer(GRPOTrainer):
    _buffered_inputs: list[Batch] | None

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        asked = self.args.skip_zero_advantage
        obstacles = obstacles_to_skipping(self.args) or self._obstacles_in_model_and_data()
        check_skipping(asked, obstacles)
        if asked is None and (reasons := obstacles or self._doubts_about_skipping()):
            logger.info("Rows with advantage 0 are not skipped: %s.", "; ".join(reasons))
            asked = False
        self._skips = asked is not False
        self._deferring_old_logps = False

    def _obstacles_in_model_and_data(self) -> list[str]:
        found = {
            f"the model's router_aux_loss_coef is {self.router_aux_loss_coef}, and the router's loss gives every row "
            "a gradient": self.aux_loss_enabled,
            "rows with images can't be packed": self._may_have_images(),
        }
        return [reason for reason, holds in found.items() if holds]

    def _may_have_images(self) -> bool:
        return bool({"image", "images"} & set(self.train_dataset.column_names) or (self._is_vlm and self.tools))

    def _doubts_about_skipping(self) -> list[str]:
        """Where the update may differ without being a worse one, skipping has to be asked for."""
        modules = list(self.model.modules())
        rates = [each.p for each in modules if isinstance(each, torch.nn.Dropout)]
        rates += [rate for each in modules if isinstance(rate := getattr(each, "attention_dropout", None), float)]
        rotary = getattr(self.model.config.get_text_config(), "rope_parameters", None)
        own_loss = any(
            getattr(type(self), name) is not getattr(SkippingTrainer, name)
            for name in ("compute_loss", "_compute_loss")
        )
        found = {
            "dropout is on (see lora_dropout and disable_dropout), and would draw other masks": any(rates),
            "the model's positions are not rotary, so a row's padding may count": not rotary,
            f"{type(self).__name__} computes the loss in a way of its own": own_loss,
        }
        return [reason for reason, holds in found.items() if holds]

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any) -> torch.Tensor:
        began = time.perf_counter()
        try:
            return super().training_step(model, inputs, num_items_in_batch)
        except NothingToTrain:
            self._step += 1
            self._current_train_step_time += time.perf_counter() - began
            return torch.zeros((), device=self.args.device)

    def _prepare_inputs(self, generation_batch: Any) -> Batch:
        if not (self._skips and self.model.training):
            return super()._prepare_inputs(generation_batch)
        earlier = self._buffered_inputs
        self._old_logps_are_due = False
        with patch.object(self, "_deferring_old_logps", True):
            batch = super()._prepare_inputs(generation_batch)
        if self._buffered_inputs is not earlier:
            assert self._buffered_inputs
            self._buffered_inputs = self._packed(self._buffered_inputs)
            batch = self._buffered_inputs[self._step % self.args.steps_per_generation]
        if not batch or (IDLE in batch and not self.accelerator.sync_gradients):
            raise NothingToTrain
        return batch

    def _get_per_token_logps_and_entropies(self, *arguments: Any, **keywords: Any) -> tuple[Any, Any, Any]:
        # TRL asks for the old log-probabilities before it knows the advantages.
        if self._deferring_old_logps:
            self._old_logps_are_due = True
            return None, None, None
        return super()._get_per_token_logps_and_entropies(*arguments, **keywords)

    def _compute_loss(self, model: Any, inputs: Batch) -> torch.Tensor:
        if IDLE not in inputs:
            return super()._compute_loss(model, inputs)
        # One token's entropy would be logged as the step's.
        with patch.dict(self._metrics, train=defaultdict(list)):
            return super()._compute_loss(model, inputs)

    def _packed(self, stock: list[Batch]) -> list[Batch]:
        """As many micro-batches as before, of which those to pass over are empty."""
        # So many micro-batches in a row are in one update, on every iteration over the rollout.
        together = math.gcd(len(stock), self.args.gradient_accumulation_steps)
        packed: list[Batch] = []
        trained = 0
        for block in micro_batches(stock, together):
            batches, rows = self._packed_block(list(block))
            packed += [{} for _ in range(together - len(batches))] + batches
            trained += rows
        self._metrics["train"]["tinyv/rows_trained"].append(trained / self.args.generation_batch_size)
        if self._old_logps_are_due:
            # In a rollout's first update the weights are still the old ones, and TRL can use that forward pass.
            first = self.args.gradient_accumulation_steps if self.num_iterations == 1 else 0
            self._add_old_logps([batch for batch in packed[first:] if batch and IDLE not in batch])
        return packed

    def _packed_block(self, block: list[Batch]) -> tuple[list[Batch], int]:
        """This rank's micro-batches, and the number of rows with a gradient on all ranks."""
        rows = [row for batch in block for row in rows_of(batch, LOSS_DIVISORS[self.loss_type])]
        useful = [row for row in rows if row.has_gradient]
        counts = gather_object([len(useful)])
        stub = min(rows, key=lambda row: len(row.prompt)).stub()
        shared = {"num_items_in_batch": block[0]["num_items_in_batch"]}
        if not any(counts):
            return [self._on_device([stub], None) | shared | {IDLE: True}], 0
        # TRL sorted them by length, and a rank that gave away only its longest would leave the work uneven.
        random.Random(0).shuffle(useful)
        ours = spread_evenly(useful, counts, self.accelerator.process_index)
        # TRL gathers a metric for each row, so a call must have as many rows on every rank.
        ours += [stub] * (math.ceil(sum(counts) / len(counts)) - len(ours))
        cut = micro_batches(sorted(ours, key=len), self.args.per_device_train_batch_size)
        return [self._on_device(list(part), self.pad_to_multiple_of) | shared for part in cut], sum(counts)

    def _on_device(self, rows: list[Row], multiple: int | None) -> Batch:
        batch = batch_of(rows, LOSS_DIVISORS[self.loss_type], self._tokenizer.pad_token_id, multiple)
        return {name: values.to(self.accelerator.device) for name, values in batch.items()}

    def _add_old_logps(self, batches: list[Batch]) -> None:
        with torch.no_grad(), disable_gradient_checkpointing(self.model, self.args.gradient_checkpointing_kwargs):
            for batch in batches:
                batch["old_per_token_logps"] = self._get_per_token_logps_and_entropies(
                    self.model,
                    torch.cat([batch["prompt_ids"], batch["completion_ids"]], dim=1),
                    torch.cat([batch["prompt_mask"], batch["completion_mask"]], dim=1),
                    batch["completion_ids"].size(1),
                    sampling_mask=batch.get("sampling_mask"),
                )[0]

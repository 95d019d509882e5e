"""What `tinyv check` does to a trainer's weights, and how far its log-probabilities then are from vLLM's or its own."""

import logging
import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from accelerate.utils import gather_object
from torch.distributed.fsdp import FSDPModule
from torch.distributed.tensor import DTensor

from tinyv_trl.rollout.engines import Sampling
from tinyv_trl.rollout.groups import Rollout, Sample, Tensors, samples_of
from tinyv_trl.rollout.packing import parts
from tinyv_trl.trainer import TinyVGRPOTrainer

logger = logging.getLogger(__name__)

# On each rank.
PROBE_ROWS, PROBE_TOKENS = 8, 16
# Random steps of these sizes are taken until a token's log-probability has moved by `CLEAR_CHANGE` on average.
STEP_SIZES = [0.02 * 1.5**power for power in range(16)]
CLEAR_CHANGE = 1.0


@dataclass(frozen=True)
class WeightTrial:
    """Mean differences in a token's log-probability. Each is None if it was not tried.

    Args:
        moved: Of the policy after the random steps, from before them.
        vllm_before: Of vLLM from the policy, before those steps.
        vllm_after: The same after them.
        reloaded: Of the policy from before those steps, once the checkpoint is loaded again.
    """

    moved: float
    vllm_before: float | None
    vllm_after: float | None
    reloaded: float | None


class Probes:
    """Every rank must call each method, and all get the same figures."""

    def __init__(self, trainer: TinyVGRPOTrainer) -> None:
        self._trainer = trainer

    def gaps_to_vllm(self, rollout: Rollout) -> list[float]:
        ours = [sample for sample in samples_of(rollout.sampled) if sample.tokens]
        return self._gaps(self._batches(ours[:PROBE_ROWS]))

    def try_weights(self, checkpoint: Path | None) -> WeightTrial:
        """A real update may be too small to see, or 0. After a large one, a failed sync or reload shows."""
        logger.info("Changing the weights, to see that they can be sent and loaded.")
        trainer, probe = self._trainer, self._probe()
        before = [self._logps(batch) for batch in probe]
        vllm_before = _mean(self._gaps(probe)) if trainer.use_vllm else None
        for seed, size in enumerate(STEP_SIZES):
            self._take_random_step(size, seed)
            if (moved := _mean(self._gaps(probe, before))) >= CLEAR_CHANGE:
                break
        vllm_after = _mean(self._gaps(self._probe())) if trainer.use_vllm else None
        reloaded = None
        if checkpoint:
            trainer.load_checkpoint(checkpoint)
            trainer.model.eval()
            reloaded = _mean(self._gaps(probe, before))
        if trainer.use_vllm and trainer.vllm_mode == "server":
            # The server outlives the trial, and should not be left with noise.
            trainer.vllm_generation.sync_weights()
        return WeightTrial(moved, vllm_before, vllm_after, reloaded)

    def _probe(self) -> list[Tensors]:
        """Short completions, generated as after any step, and with the same random draws each time."""
        trainer = self._trainer
        trainer.model.eval()
        # Without top_p and the like, which would change vLLM's log-probabilities.
        plain = Sampling(trainer.temperature, 1.0, PROBE_TOKENS, with_logps=True)
        prompts = (trainer.data.prompts.prompts * PROBE_ROWS)[:PROBE_ROWS]
        with trainer.producer.seeds.aside(0, trainer.accelerator.device), trainer.sampler.awake():
            return self._batches(trainer.sampler.sample(prompts, plain))

    def _batches(self, samples: list[Sample]) -> list[Tensors]:
        return [
            self._trainer.updates.padded([each.tokens or {} for each in part], [each.length for each in part])
            for part in parts(samples, self._trainer.args.per_device_train_batch_size)
        ]

    def _logps(self, batch: Tensors) -> torch.Tensor:
        trainer = self._trainer
        logps = trainer.log_probabilities(batch).cpu()
        if isinstance(trainer.model, FSDPModule):
            # Without a backward pass, the root keeps a gathered copy in its weights' place.
            trainer.model.reshard()
        elif trainer.is_deepspeed_enabled:
            # ZeRO-3 has begun to fetch weights for a backward pass, and refuses to gather one that is on its way.
            trainer.model_wrapped.empty_partition_cache()
        return logps

    def _gaps(self, batches: list[Tensors], others: list[torch.Tensor] | None = None) -> list[float]:
        """How far each token's log-probability is from the one in `others`, or else from vLLM's where that is known."""
        gaps = []
        for batch, other in zip(batches, others or [each["sampling_per_token_logps"] for each in batches], strict=True):
            known = batch["completion_mask"].bool() & ~other.isnan()
            gaps += (self._logps(batch) - other).abs().nan_to_num(torch.inf)[known].tolist()
        return gather_object(gaps)

    def _take_random_step(self, size: float, seed: int) -> None:
        """As if the optimizer had added noise to all that trains. A size of 1 is about that of fresh weights."""
        generator = torch.Generator(self._trainer.accelerator.device).manual_seed(seed)
        for weight in self._trainer.model.parameters():
            if weight.requires_grad:
                with torch.no_grad(), _writable(weight):
                    ours = weight.to_local() if isinstance(weight, DTensor) else weight
                    noise = torch.randn(ours.shape, generator=generator, device=generator.device, dtype=ours.dtype)
                    ours.add_(noise.to(ours.device), alpha=size / weight.size(-1) ** 0.5)


def _writable(weight: torch.nn.Parameter) -> AbstractContextManager[Any]:
    if not hasattr(weight, "ds_id"):
        return nullcontext()
    import deepspeed

    return deepspeed.zero.GatheredParameters([weight], modifier_rank=0)


def _mean(gaps: list[float]) -> float:
    return fmean(gaps) if gaps else math.inf

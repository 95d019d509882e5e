"""What `tinyv check` needs of a trainer's insides: its times, its log-probabilities beside vLLM's, and a reload."""

import time
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from accelerate.utils import gather_object
from torch.distributed.fsdp import FSDPModule
from torch.distributed.tensor import DTensor
from transformers import set_seed
from transformers.integrations.deepspeed import deepspeed_load_checkpoint
from trl.models.utils import disable_gradient_checkpointing
from trl.trainer.utils import pad

from tinyv_trl.trl_hooks.dynamic_sampling import DynamicSamplingTrainer
from tinyv_trl.trl_hooks.rows import Batch

# On each rank.
PROBE_ROWS, PROBE_TOKENS = 8, 16


class ProbingTrainer(DynamicSamplingTrainer):
    """Every rank must call each method, and all get the same figures."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        # For each rollout: the seconds of "generation", and of "probing", which a run does not spend.
        self._seconds: dict[int, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._rollout_gaps: list[float] = []
        self._would_skip = self._skips

    def _rollout_number(self) -> int:
        return self._step // self._micro_steps_per_rollout()

    def _prepare_inputs(self, generation_batch: Any) -> Batch:
        # The first rollout is trained on whole, so that a full update's memory shows even if no row has a gradient.
        self._skips = self._would_skip and self._rollout_number() > 0
        return super()._prepare_inputs(generation_batch)

    def _generate(self, prompts: list[Any]) -> tuple[Any, ...]:
        began = time.perf_counter()
        generated = super()._generate(prompts)
        self.accelerator.wait_for_everyone()
        self._seconds[self._rollout_number()]["generation"] += time.perf_counter() - began
        return generated

    def _rollout(self, inputs: list[dict[str, Any]]) -> tuple[Batch, list[float]]:
        batch, advantages = super()._rollout(inputs)
        if self.use_vllm:
            began = time.perf_counter()
            rows = {name: values[:PROBE_ROWS] for name, values in batch.items() if values.dim()}
            self._rollout_gaps += self._gaps(rows, rows["sampling_per_token_logps"])
            self._seconds[self._rollout_number()]["probing"] += time.perf_counter() - began
        return batch, advantages

    def _probe(self) -> Batch:
        """Short completions of the last rollout's prompts, generated as after any step, with the same random draws."""
        prompt_ids, images, fields = self._tokenize_prompts([row["prompt"] for row in self._rollout_rows[:PROBE_ROWS]])
        self.model.eval()
        # Plain sampling, as top_p and the like would change vLLM's log-probabilities.
        plain = patch.multiple(self.args, validation_temperature=self.temperature, validation_top_p=1.0)
        with plain, self._validating():
            set_seed(self._engine_number())
            if self.use_vllm:
                self.vllm_generation.generation_kwargs["max_tokens"] = PROBE_TOKENS
            else:
                self.generation_config.max_new_tokens = PROBE_TOKENS
            completion_ids, logps, *_ = self._generate_single_turn(prompt_ids, images, fields, 1)
        batch = {}
        for name, rows, side in (("prompt", prompt_ids, "left"), ("completion", completion_ids, "right")):
            ids = [torch.tensor(row) for row in rows]
            batch[f"{name}_ids"] = pad(ids, self._tokenizer.pad_token_id, side)
            batch[f"{name}_mask"] = pad([torch.ones_like(row) for row in ids], 0, side)
        if self.use_vllm:
            known = [torch.tensor([torch.nan if each is None else each for each in row]) for row in logps]
            batch["sampling_per_token_logps"] = pad(known, 0, "right")
        return {name: values.to(self.accelerator.device) for name, values in batch.items()}

    def _logps(self, batch: Batch) -> torch.Tensor:
        with (
            torch.no_grad(),
            disable_gradient_checkpointing(self.model, self.args.gradient_checkpointing_kwargs),
            patch.object(self, "_deferring_old_logps", False),
        ):
            logps = self._get_per_token_logps_and_entropies(
                self.model,
                torch.cat([batch["prompt_ids"], batch["completion_ids"]], dim=1),
                torch.cat([batch["prompt_mask"], batch["completion_mask"]], dim=1),
                batch["completion_ids"].size(1),
                self.args.per_device_train_batch_size,
                sampling_mask=batch.get("sampling_mask"),
            )[0]
        if isinstance(self.model, FSDPModule):
            # Without a backward pass, the root keeps a gathered copy in its weights' place.
            self.model.reshard()
        elif self.is_deepspeed_enabled:
            # ZeRO-3 has begun to fetch weights for a backward pass, and refuses to gather one that is on its way.
            self.model_wrapped.empty_partition_cache()
        return logps

    def _gaps(self, batch: Batch, others: torch.Tensor) -> list[float]:
        """How far each token's log-probability is from the one in `others`, where that is known."""
        gaps = (self._logps(batch) - others).abs().nan_to_num(torch.inf)
        return gather_object(gaps[batch["completion_mask"].bool() & ~others.isnan()].tolist())

    def _take_random_step(self, size: float) -> None:
        """As if the optimizer had added noise to all that trains. A size of 1 is about that of fresh weights."""
        generator = torch.Generator(self.accelerator.device).manual_seed(self.state.global_step)
        for weight in self.model.parameters():
            if weight.requires_grad:
                with torch.no_grad(), _writable(weight):
                    ours = weight.to_local() if isinstance(weight, DTensor) else weight
                    noise = torch.randn(ours.shape, generator=generator, device=generator.device, dtype=ours.dtype)
                    ours.add_(noise.to(ours.device), alpha=size / weight.size(-1) ** 0.5)
        # By this TRL knows that vLLM's weights are out of date.
        self.state.global_step += 1

    def _reload(self, checkpoint: Path) -> None:
        """With the calls of a resume, but in place, as a second trainer would not fit beside this one."""
        folder = str(checkpoint)
        if self.is_deepspeed_enabled:
            deepspeed_load_checkpoint(self.model_wrapped, folder, not hasattr(self.model, "peft_config"))
        else:
            # A resume has no moments yet, and there may be no room for two sets.
            self.optimizer.state.clear()
            self._load_from_checkpoint(folder, self.model_wrapped if self.is_fsdp_enabled else None)
        self._load_optimizer_and_scheduler(folder)
        self.model.eval()

    def _send_weights(self) -> None:
        self.vllm_generation.sync_weights()


def _writable(weight: torch.nn.Parameter) -> AbstractContextManager[Any]:
    if not hasattr(weight, "ds_id"):
        return nullcontext()
    import deepspeed

    return deepspeed.zero.GatheredParameters([weight], modifier_rank=0)

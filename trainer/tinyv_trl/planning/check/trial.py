"""The real trainer on a few small rollouts, and what is measured on it."""

import logging
import math
import signal
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

from accelerate.utils import gather_object
from transformers import PrinterCallback, ProgressCallback, TrainerCallback

from tinyv.data.problems import Problem
from tinyv.runtime.run_folder import read_verdicts
from tinyv_trl.config.batching import Batching
from tinyv_trl.config.run_settings import Recipe
from tinyv_trl.planning.check.peak_memory import PeakMemory, watching_memory
from tinyv_trl.run.disk import AnnounceDisk, Sizes, free_bytes, sizes_of_trainer
from tinyv_trl.trainer import TinyVGRPOTrainer
from tinyv_trl.trl_hooks.probing import ProbingTrainer
from tinyv_trl.trl_hooks.rows import Batch

logger = logging.getLogger(__name__)

# A trial's rollout has about so many rows for each device, and at least so many groups, unless the recipe's has fewer.
ROWS_PER_DEVICE, GROUPS = 32, 8
# The second rollout is the first beside the optimizer's memory, and the first that is not slowed by warming up.
LEAST_ROLLOUTS, LEAST_ROWS = 2, 32
# Random steps of these sizes are taken until a token's log-probability has moved by `CLEAR_CHANGE` on average.
STEP_SIZES = [0.02 * 1.5**power for power in range(16)]
CLEAR_CHANGE = 1.0


def trial_settings(settings: dict[str, Any], run: Batching) -> dict[str, Any]:
    """Lengths and micro-batches stay the recipe's."""
    samples = settings["num_generations"]
    # A rollout of several updates needs a further forward pass, so the trial's keeps two.
    updates = 2 if run.rows_per_update < run.rows_per_rollout else 1
    unit = math.lcm(samples, settings["per_device_train_batch_size"] * run.devices * updates)
    rows = math.ceil(max(ROWS_PER_DEVICE * run.devices, GROUPS * samples) / unit) * unit
    update_rows = rows // updates
    if rows >= run.rows_per_rollout:
        rows, update_rows = run.rows_per_rollout, math.gcd(run.rows_per_update, run.rows_per_rollout)
    trial = settings | {
        **dict.fromkeys(["generation_batch_size", "steps_per_generation", "resume_from_checkpoint"]),
        **dict.fromkeys(["push_to_hub", "log_completions", "dynamic_sampling", "eval_on_start"], False),
        "prompts_per_rollout": rows // samples,
        "rows_per_update": update_rows,
        "gradient_accumulation_steps": 1,
        "report_to": "none",
        "logging_strategy": "steps",
        "logging_steps": 1,
        # The judge's failures are counted afterwards, so that the trial goes on.
        "verifier_max_failure_share": 1.0,
    }
    rollouts = max(LEAST_ROLLOUTS, math.ceil(LEAST_ROWS / rows))
    return trial | {"max_steps": rollouts * int(Recipe(trial).batching(run.devices).updates_per_rollout)}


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


@dataclass(frozen=True)
class Measurements:
    """`rows` are the saved verdicts, and the seconds are those of one rollout of `rows_per_rollout`."""

    problems: list[Problem]
    validation_problems: int
    first_prompt: str
    rows: list[dict[str, Any]]
    rows_per_rollout: int
    gradient_norms: list[float]
    vllm_gaps: list[float]
    weights: WeightTrial
    generation_seconds: float
    other_seconds: float
    save_seconds: float | None
    sizes: Sizes
    memory: PeakMemory


class TrialTrainer(TinyVGRPOTrainer, ProbingTrainer):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        # Only now, so that the settings for validation were checked as in a run.
        self.args.eval_strategy = self.args.save_strategy = "no"
        self.args.load_best_model_at_end = False
        for callback in (AnnounceDisk, PrinterCallback, ProgressCallback):
            self.remove_callback(callback)
        self.add_callback(_Progress())

    def measure(self) -> Measurements:
        folder, sizes = Path(self.args.output_dir), sizes_of_trainer(self)
        # `train` would end the judge, whose cache is part of a checkpoint.
        with watching_memory(self.accelerator.device) as memory, patch.object(self, "close"):
            self.train()
            # The disk may be shared with others, so it is not filled to find out.
            has_room = all(gather_object([sizes.checkpoint < free_bytes(folder)]))
            save_seconds = self._timed_save() if has_room else None
        checkpoint = folder / f"checkpoint-{self.state.global_step}"
        if has_room:
            sizes = replace(sizes, checkpoint=sum(each.stat().st_size for each in checkpoint.rglob("*")))
        resumable = not (self.args.save_only_model and (self.is_deepspeed_enabled or self.is_fsdp_enabled))
        warm = [seconds for number, seconds in self._seconds.items() if number]
        return Measurements(
            problems=self._data.problems,
            validation_problems=sum(map(len, self._data.validation.sets.values())),
            first_prompt=self._data.first_prompt,
            rows=gather_object(list(read_verdicts(folder)) if self.is_world_process_zero() else []),
            rows_per_rollout=self.args.generation_batch_size,
            gradient_norms=[log["grad_norm"] for log in self.state.log_history if "grad_norm" in log],
            vllm_gaps=self._rollout_gaps,
            weights=self._try_weights(checkpoint if resumable and has_room else None),
            generation_seconds=fmean(each["generation"] for each in warm),
            other_seconds=fmean(each["all"] - each["generation"] - each["probing"] for each in warm),
            save_seconds=save_seconds,
            sizes=sizes,
            memory=max(gather_object([memory]), key=lambda each: each.used),
        )

    def _timed_save(self) -> float:
        logger.info("Saving a checkpoint.")
        began = time.perf_counter()
        self._save_now()
        return time.perf_counter() - began

    def _try_weights(self, checkpoint: Path | None) -> WeightTrial:
        """A real update may be too small to see, or 0. After a large one, a failed sync or reload shows."""
        logger.info("Changing the weights, to see that they can be sent and loaded.")
        probe = self._probe()
        before, vllm_before = self._logps(probe), self._vllm_gap(probe)
        for size in STEP_SIZES:
            self._take_random_step(size)
            if (moved := _mean(self._gaps(probe, before))) >= CLEAR_CHANGE:
                break
        vllm_after = self._vllm_gap(self._probe()) if self.use_vllm else None
        reloaded = None
        if checkpoint:
            self._reload(checkpoint)
            reloaded = _mean(self._gaps(probe, before))
        if self.use_vllm and self.vllm_mode == "server":
            # The server outlives the trial, and should not be left with noise.
            self._send_weights()
        return WeightTrial(moved, vllm_before, vllm_after, reloaded)

    def _vllm_gap(self, probe: Batch) -> float | None:
        return _mean(self._gaps(probe, probe["sampling_per_token_logps"])) if self.use_vllm else None

    def _log_reward_share(self, step_seconds: float) -> None:
        super()._log_reward_share(step_seconds)
        self._seconds[self._rollout_number() - 1]["all"] = step_seconds


def _mean(gaps: list[float]) -> float:
    return fmean(gaps) if gaps else math.inf


class _Progress(TrainerCallback):
    def on_train_begin(self, *_: Any, **__: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            # A run would finish its rollout and save. The trial has nothing to keep.
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        logger.info("The trial's step %d of %d.", state.global_step + 1, state.max_steps)

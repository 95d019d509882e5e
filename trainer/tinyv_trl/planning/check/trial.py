"""The real trainer on a few small rollouts, and what is measured on it."""

import logging
import math
import signal
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from accelerate.utils import gather_object
from transformers import PrinterCallback, ProgressCallback, TrainerCallback

from tinyv.records import read_verdicts
from tinyv_trl.config.batching import Batching
from tinyv_trl.config.run_settings import Recipe
from tinyv_trl.planning.check.peak_memory import PeakMemory, watching_memory
from tinyv_trl.planning.check.probes import Probes, WeightTrial
from tinyv_trl.rollout.groups import Rollout
from tinyv_trl.run.disk import AnnounceDisk, Sizes, free_bytes, sizes_of_trainer
from tinyv_trl.trainer import TinyVGRPOTrainer

logger = logging.getLogger(__name__)

# A trial's rollout has about so many rows for each device, and at least so many groups, unless the recipe's has fewer.
ROWS_PER_DEVICE, GROUPS = 32, 8
# The second rollout is the first beside the optimizer's memory, and the first that is not slowed by warming up.
LEAST_ROLLOUTS, LEAST_ROWS = 2, 32


def trial_settings(settings: dict[str, Any], run: Batching) -> dict[str, Any]:
    """Lengths and micro-batches stay the recipe's."""
    samples, at_once = run.rows_per_rollout // run.prompts_per_rollout, run.rows_per_update // run.accumulation_steps
    # A rollout of several updates needs a further forward pass, so the trial's keeps two.
    updates = 2 if run.rows_per_update < run.rows_per_rollout else 1
    unit = math.lcm(samples, at_once * updates)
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
class Measurements:
    """`rows` are the saved verdicts, and the seconds are those of one rollout of `rows_per_rollout`."""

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


class Trial(TrainerCallback):
    """Every rank must call `measure`, and all get the same figures."""

    def __init__(self, trainer: TinyVGRPOTrainer) -> None:
        self._trainer, self._probes, self._sizes = trainer, Probes(trainer), sizes_of_trainer(trainer)
        self._gaps: list[float] = []
        self._probing_seconds: list[float] = []
        self._save_seconds: float | None = None
        # Only now, so that the settings for validation were checked as in a run.
        trainer.args.eval_strategy = trainer.args.save_strategy = "no"
        trainer.args.load_best_model_at_end = False
        for callback in (AnnounceDisk, PrinterCallback, ProgressCallback):
            trainer.remove_callback(callback)
        trainer.add_callback(self)
        # The first rollout is trained on whole, so that a full update's memory shows even if no row has a gradient.
        self._skips, trainer.updates.skips = trainer.updates.skips, False
        trainer.on_rollout = self._on_rollout

    def measure(self) -> Measurements:
        trainer, folder = self._trainer, Path(self._trainer.args.output_dir)
        with watching_memory(trainer.accelerator.device) as memory:
            trainer.train()
        checkpoint, sizes = folder / f"checkpoint-{trainer.state.global_step}", self._sizes
        if is_saved := self._save_seconds is not None:
            sizes = replace(sizes, checkpoint=sum(each.stat().st_size for each in checkpoint.rglob("*")))
        resumable = not (trainer.args.save_only_model and (trainer.is_deepspeed_enabled or trainer.is_fsdp_enabled))
        logs, rollouts = [log for log in trainer.state.log_history if "step_time" in log], len(self._probing_seconds)
        warm = logs[len(logs) // rollouts :]
        generation = sum(log.get("tinyv/generation_seconds", 0) for log in warm) / (rollouts - 1)
        steps = (sum(log["step_time"] for log in warm) - sum(self._probing_seconds[1:])) / (rollouts - 1)
        rows = [record.row() for record in read_verdicts(folder)] if trainer.is_world_process_zero() else []
        return Measurements(
            rows=gather_object(rows),
            rows_per_rollout=trainer.args.generation_batch_size,
            gradient_norms=[log["grad_norm"] for log in logs if "grad_norm" in log],
            vllm_gaps=self._gaps,
            weights=self._probes.try_weights(checkpoint if resumable and is_saved else None),
            generation_seconds=generation,
            other_seconds=steps - generation,
            save_seconds=self._save_seconds,
            sizes=sizes,
            memory=max(gather_object([memory]), key=lambda each: each.used),
        )

    def _on_rollout(self, rollout: Rollout) -> None:
        began = time.perf_counter()
        self._trainer.updates.skips = self._skips
        self._gaps += self._probes.gaps_to_vllm(rollout) if self._trainer.use_vllm else []
        self._probing_seconds.append(time.perf_counter() - began)

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            # A run would finish its rollout and save. The trial has nothing to keep.
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        logger.info("The trial's step %d of %d.", state.global_step + 1, state.max_steps)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """The judge is still running, and its cache is part of a checkpoint."""
        # The disk may be shared with others, so it is not filled to find out.
        if all(gather_object([self._sizes.checkpoint < free_bytes(Path(args.output_dir))])):
            logger.info("Saving a checkpoint.")
            began = time.perf_counter()
            self._trainer.save_checkpoint()
            self._save_seconds = time.perf_counter() - began

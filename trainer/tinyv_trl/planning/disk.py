"""How much a run will write, and how much is free."""

import logging
import math
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformers import TrainerCallback
from transformers.trainer_pt_utils import get_model_param_count

from tinyv.runtime.run_folder import complete_checkpoints
from tinyv_trl.config.batching import RunLength, plan_batches, run_length

logger = logging.getLogger(__name__)

# Of a verdict's line: a token of its response, and all the rest.
TOKEN_BYTES, ROW_BYTES = 4, 1000


@dataclass(frozen=True)
class Sizes:
    """In bytes."""

    checkpoint: float
    model: float
    verdict: float


@dataclass(frozen=True)
class DiskPlan:
    """`kept` are the further checkpoints that are on the disk at once, of the `saves` that are still to come."""

    run: Path
    sizes: Sizes
    saves: int
    kept: int
    rows: int
    free: int

    @property
    def needed(self) -> float:
        return self.kept * self.sizes.checkpoint + self.sizes.model + self.rows * self.sizes.verdict

    @property
    def summary(self) -> str:
        at_once = f" (room for {self.kept})" if self.kept < self.saves else ""
        saved = f"{self.saves} checkpoint(s) of {in_units(self.sizes.checkpoint)}{at_once}" if self.saves else None
        return (
            f"The run needs about {in_units(self.needed)} in {self.run}, where {in_units(self.free)} is free: "
            f"{saved or 'no checkpoints'}, a final model of {in_units(self.sizes.model)}, "
            f"and up to {in_units(self.rows * self.sizes.verdict)} of verdicts."
        )

    @property
    def shortage(self) -> str | None:
        if self.needed <= self.free:
            return None
        # The oldest checkpoint is deleted only once the new one is complete.
        limit = self.kept - math.ceil((self.needed - self.free) / self.sizes.checkpoint) - 1
        fewer = f"Set save_total_limit to {limit}, raise save_steps, free" if limit > 0 else "Free"
        return (
            f"The disk won't hold the run, which needs about {in_units(self.needed)} where {in_units(self.free)} is "
            f"free. {fewer} some space, or choose an output_dir on a larger disk."
        )


def estimated_sizes(settings: Mapping[str, Any], trained: int, weight_bytes: float, sharding: str) -> Sizes:
    """`trained` counts the parameters that train, each of which has Adam's two moments."""
    if sharding.startswith("zero"):
        weight_bytes = 2 if settings["bf16"] or settings["fp16"] else weight_bytes
        # DeepSpeed keeps the weights and moments in float32, and below stage 3 another copy of the model.
        state = 12 + weight_bytes * (sharding != "zero3")
    elif sharding == "fsdp":
        weight_bytes = 4 if settings["bf16"] or settings["fp16"] else weight_bytes
        state = 3 * weight_bytes
    else:
        state = 2 * weight_bytes
    return Sizes(
        trained * (weight_bytes + state * (not settings["save_only_model"])),
        trained * weight_bytes,
        ROW_BYTES + TOKEN_BYTES * settings["max_completion_length"],
    )


def plan_disk(settings: Mapping[str, Any], length: RunLength, sizes: Sizes) -> DiskPlan:
    run = Path(settings["output_dir"])
    kept = saves = save_count(settings, length)
    if (limit := settings["save_total_limit"] or 0) > 0:
        # The best checkpoint is kept beside the last, and the oldest until the next is complete.
        most = max(limit, 2 if settings["load_best_model_at_end"] else 1) + 1
        kept = min(saves, max(most - sum(step <= length.done for step in complete_checkpoints(run)), 0))
    return DiskPlan(run, sizes, saves, kept, length.rollouts * length.batching.rows_per_rollout, free_bytes(run))


def save_count(settings: Mapping[str, Any], length: RunLength) -> int:
    if settings["save_strategy"] == "best":
        return len(length.due(settings["eval_strategy"], settings["eval_steps"]))
    # A save waits for the end of its rollout.
    updates = length.batching.updates_per_rollout
    return len({math.ceil(step / updates) for step in length.due(settings["save_strategy"], settings["save_steps"])})


def nearest_folder(path: Path) -> Path:
    """The folder itself, or the one in which it would be made."""
    path = path.resolve()
    return next(each for each in (path, *path.parents) if each.exists())


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(nearest_folder(folder)).free


def in_units(size: float) -> str:
    unit, factor = next(
        each for each in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)) if max(size, 1e3) >= each[1]
    )
    return f"{size / factor:.{0 if size >= 10 * factor else 1}f} {unit}"


def sizes_of_trainer(trainer: Any) -> Sizes:
    if trainer.is_deepspeed_enabled:
        sharding = f"zero{trainer.accelerator.state.deepspeed_plugin.zero_stage}"
    else:
        sharding = "fsdp" if trainer.is_fsdp_enabled else "ddp"
    weight_bytes = max(weight.element_size() for weight in trainer.model.parameters() if weight.requires_grad)
    trained = get_model_param_count(trainer.model, trainable_only=True)
    return estimated_sizes(vars(trainer.args), trained, weight_bytes, sharding)


class AnnounceDisk(TrainerCallback):
    """It only warns, as the sizes are estimates and some file systems do not know what is free."""

    def __init__(self, sizes: Sizes, problems: int) -> None:
        self._sizes, self._problems = sizes, problems

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not state.is_world_process_zero:
            return
        settings = vars(args)
        length = run_length(settings, plan_batches(settings, args.world_size), self._problems, state.global_step)
        plan = plan_disk(settings, length, self._sizes)
        logger.info("%s", plan.summary)
        if plan.shortage:
            logger.warning("%s", plan.shortage)

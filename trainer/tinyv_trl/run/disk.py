"""How much a run will write, how much is free, and what happens when a write fails for want of space."""

import errno
import logging
import math
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformers import TrainerCallback
from transformers.trainer_pt_utils import get_model_param_count

from tinyv.runtime.run_folder import POLICY_FILE, checkpoints, complete_checkpoints
from tinyv.types import TinyVError
from tinyv_trl.config.batching import RunLength, run_length
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.run.checkpoints import last_complete_checkpoint

logger = logging.getLogger(__name__)

# Of a verdict's line: a token of its response, and all the rest.
TOKEN_BYTES, ROW_BYTES = 4, 1000
# Python, safetensors and tokenizers each raise their own kind of error, with the system's words in it.
_NO_SPACE = re.compile("|".join(os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)))
# torch.save gives no cause.
_TORCH_FAILED = re.compile(r"PytorchStreamWriter failed|inline_container\.cc.* unexpected pos|iostream error")


@dataclass(frozen=True)
class Sizes:
    """In bytes."""

    checkpoint: float
    model: float


class DiskPlan:
    """`kept` are the further checkpoints that are on the disk at once, of the `saves` that are still to come."""

    def __init__(self, args: TinyVGRPOConfig, length: RunLength, sizes: Sizes) -> None:
        run, self.sizes = Path(args.output_dir), sizes
        self.kept = self.saves = length.saves(args)
        if (limit := args.save_total_limit or 0) > 0:
            # The oldest is kept until the next is complete.
            room = limit + 1 - sum(step <= length.done for step in complete_checkpoints(run))
            self.kept = min(self.saves, max(room, 0))
        verdicts = length.rows * (ROW_BYTES + TOKEN_BYTES * args.max_completion_length)
        needed, free = self.kept * sizes.checkpoint + sizes.model + verdicts, free_bytes(run)
        at_once = f" (room for {self.kept})" if self.kept < self.saves else ""
        self.summary = (
            f"The run needs about {in_units(needed)} in {run}, where {in_units(free)} is free: "
            f"{self.saves} checkpoint(s) of {in_units(sizes.checkpoint)}{at_once}, a final model of "
            f"{in_units(sizes.model)}, and up to {in_units(verdicts)} of verdicts."
        )
        self.shortages = []
        if needed > free:
            affordable = self.kept - math.ceil((needed - free) / sizes.checkpoint) - 1
            fewer = f"Set save_total_limit to {affordable}, raise save_steps, free" if affordable > 0 else "Free"
            self.shortages.append(
                f"The disk won't hold the run, which needs about {in_units(needed)} where {in_units(free)} is free. "
                f"{fewer} some space, or choose an output_dir on a larger disk."
            )


def estimated_sizes(args: TinyVGRPOConfig, trained: int, weight_bytes: float, sharding: str) -> Sizes:
    """`trained` counts the parameters that train, each of which has Adam's two moments."""
    if sharding.startswith("zero"):
        weight_bytes = 2 if args.bf16 or args.fp16 else weight_bytes
        # DeepSpeed keeps the weights and moments in float32, and below stage 3 another copy of the model.
        state = 12 + weight_bytes * (sharding != "zero3")
    elif sharding == "fsdp":
        weight_bytes = 4 if args.bf16 or args.fp16 else weight_bytes
        state = 3 * weight_bytes
    else:
        state = 2 * weight_bytes
    return Sizes(trained * (weight_bytes + state * (not args.save_only_model)), trained * weight_bytes)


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
    return estimated_sizes(trainer.args, trained, weight_bytes, sharding)


class AnnounceDisk(TrainerCallback):
    """It only warns, as the sizes are estimates and some file systems do not know what is free."""

    def __init__(self, sizes: Sizes, problems: int) -> None:
        self._sizes, self._problems = sizes, problems

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            plan = DiskPlan(args, run_length(args, self._problems, state.global_step), self._sizes)
            logger.log(logging.WARNING if plan.shortages else logging.INFO, " ".join([plan.summary, *plan.shortages]))


@contextmanager
def explaining_failed_writes(run: Path, folder: Path | None = None) -> Iterator[None]:
    """The last checkpoint stays as it was. `folder` is what is being written, if that is not the run's."""
    earlier = checkpoints(run)
    try:
        yield
    # A sharded checkpoint's error is not an Exception.
    except BaseException as error:
        found = _NO_SPACE.search(str(error))
        if not (found or _TORCH_FAILED.search(str(error))):
            raise
        place = getattr(error, "filename", None) or folder or run
        reason = found[0] if found else "the disk or your quota is full, or the disk failed"
        cause = f"Writing to {place} failed: {reason}. {in_units(free_bytes(Path(place)))} was free there."
        for step, checkpoint in checkpoints(run).items():
            if step not in earlier and not (checkpoint / POLICY_FILE).exists():
                # It holds the space that a resume needs.
                shutil.rmtree(checkpoint, ignore_errors=True)
        last = last_complete_checkpoint(run)
        raise TinyVError(
            f"{cause} {f'{last} is intact' if last else 'There is no checkpoint yet'}. Free some space, or lower "
            f"save_total_limit, and the same command {'goes on from there' if last else 'starts again'}."
        ) from error

"""From a recipe, through the trial, to its report."""

from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object

from tinyv.types import TinyVError
from tinyv_trl.config.batching import run_length
from tinyv_trl.config.run_settings import Recipe
from tinyv_trl.planning.check.findings import Findings
from tinyv_trl.planning.check.machine import Machine
from tinyv_trl.planning.check.report import Report, report
from tinyv_trl.planning.check.scratch import scratch_folder
from tinyv_trl.planning.check.trial import Measurements, Trial, trial_settings
from tinyv_trl.run.checkpoints import Start
from tinyv_trl.run.identity import Identity
from tinyv_trl.run.launch import trainer_inputs
from tinyv_trl.run.preparation import Preparation, resolved_settings
from tinyv_trl.run.ranks import on_every_rank
from tinyv_trl.trainer import TinyVGRPOTrainer


def check(recipe: Recipe, machine: Machine) -> Report:
    """Every rank gets the same report. Whatever would stop the run's start is raised."""
    args = recipe.arguments()
    inputs = trainer_inputs(recipe, args)
    prepared = Preparation(args, **inputs)
    identity, data = Identity(prepared), prepared.data
    try:
        start, notes = identity.foresee()
    except TinyVError as error:
        # The recipe may be sound all the same, as when it is checked after its run.
        start, notes = Start(), [f"The run would not start in this output_dir. {error}"]
    length = run_length(args, len(data.problems), start.step)
    with scratch_folder(Path(args.output_dir), args.process_index == 0) as scratch:
        settings = trial_settings(resolved_settings(recipe, args), args.batching)
        settings |= {"output_dir": str(scratch), "vllm_max_model_length": args.vllm_max_model_length}
        measured = _measure(Recipe(settings), inputs | {"train_dataset": data, "origin": None})
    # The free space is read once every rank has removed the folder.
    gather_object([None])
    first = on_every_rank(
        lambda: report(machine, Findings(args, length, data, measured), notes) if args.process_index == 0 else None
    )
    return gather_object([first])[0]


def _measure(trial: Recipe, inputs: dict[str, Any]) -> Measurements:
    try:
        with closing(TinyVGRPOTrainer(args=trial.arguments(), **inputs)) as trainer:
            return Trial(trainer).measure()
    except torch.OutOfMemoryError as error:
        raise TinyVError(
            f"The GPU ran out of memory: {error}\nStart the check with the run's launcher and GPUs. If you did, lower "
            "per_device_train_batch_size, max_tokens_per_micro_batch or vllm_gpu_memory_utilization, or use ZeRO-3, "
            "offload or LoRA. `tinyv train --dry_run` shows what takes the memory."
        ) from error

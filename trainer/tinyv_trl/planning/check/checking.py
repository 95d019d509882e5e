"""From a recipe, through the trial, to its report."""

from contextlib import closing
from pathlib import Path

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
from tinyv_trl.planning.dry_run import Rehearsal
from tinyv_trl.run.identity import resolved_settings
from tinyv_trl.run.ranks import on_every_rank
from tinyv_trl.trainer import TinyVGRPOTrainer


def check(recipe: Recipe, machine: Machine) -> Report:
    """Every rank gets the same report. Whatever would stop the run's start is raised."""
    args = recipe.arguments()
    start = Rehearsal.of(recipe, args)
    try:
        length, notes = start.length()
    except TinyVError as error:
        # The recipe may be sound all the same, as when it is checked after its run.
        length = run_length(args, len(start.data.problems))
        notes = [f"The run would not start in this output_dir. {error}"]
    with scratch_folder(Path(args.output_dir), args.process_index == 0) as scratch:
        settings = trial_settings(resolved_settings(recipe, args), args.batching) | {"output_dir": str(scratch)}
        measured = _measure(Recipe(settings), start)
    # The free space is read once every rank has removed the folder.
    gather_object([None])
    first = on_every_rank(
        lambda: report(machine, Findings(args, length, measured), notes) if args.process_index == 0 else None
    )
    return gather_object([first])[0]


def _measure(trial: Recipe, start: Rehearsal) -> Measurements:
    try:
        with closing(TinyVGRPOTrainer(args=trial.arguments(), **start.inputs | {"origin": None})) as trainer:
            return Trial(trainer).measure()
    except torch.OutOfMemoryError as error:
        raise TinyVError(
            f"The GPU ran out of memory: {error}\nStart the check with the run's launcher and GPUs. If you did, lower "
            "per_device_train_batch_size, max_tokens_per_micro_batch or vllm_gpu_memory_utilization, or use ZeRO-3, "
            "offload or LoRA. `tinyv train --dry_run` shows what takes the memory."
        ) from error

"""From a recipe's settings, through the trial, to its report."""

from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object

from tinyv.types import TinyVError
from tinyv_trl.config.batching import plan_batches, run_length
from tinyv_trl.planning.check.findings import Findings
from tinyv_trl.planning.check.machine import Machine
from tinyv_trl.planning.check.report import Report, report
from tinyv_trl.planning.check.scratch import scratch_folder
from tinyv_trl.planning.check.trial import Measurements, TrialTrainer, trial_settings
from tinyv_trl.planning.preflight import check_training_problems, check_validation_is_possible, missing_libraries
from tinyv_trl.run.full_disk import WriteFailed
from tinyv_trl.run.launch import check_output_folder, trainer_inputs, training_arguments
from tinyv_trl.run.ranks import on_every_rank


def check(settings: dict[str, Any], machine: Machine) -> Report:
    """Every rank gets the same report. Whatever would stop the run's start is raised."""
    if missing := missing_libraries(settings):
        raise TinyVError(" ".join(missing))
    args = training_arguments(settings)
    batching = plan_batches(settings, args.world_size)
    warnings = list(machine.warnings)
    try:
        done = check_output_folder(settings)
    except TinyVError as error:
        # The recipe may be sound all the same, as when it is checked after its run.
        done = 0
        warnings.append(f"The run would not start in this output_dir. {error}")
    with scratch_folder(Path(settings["output_dir"]), args.process_index == 0) as scratch:
        measured = _measure(trial_settings(settings, batching) | {"output_dir": str(scratch)})
    # The free space is read once every rank has removed the folder.
    gather_object([None])
    check_training_problems(settings, measured.problems, batching.prompts_per_rollout)
    if not measured.validation_problems:
        check_validation_is_possible(settings)
    length = run_length(settings, batching, len(measured.problems), done)
    resolved = settings | {name: getattr(args, name) for name in ("eval_strategy", "eval_steps", "verifier_setup")}
    first = on_every_rank(
        lambda: report(machine, Findings(resolved, length, measured), warnings) if args.process_index == 0 else None
    )
    return gather_object([first])[0]


def _measure(settings: dict[str, Any]) -> Measurements:
    try:
        with closing(TrialTrainer(args=training_arguments(settings), **trainer_inputs(settings))) as trainer:
            return trainer.measure()
    except WriteFailed as error:
        raise TinyVError(
            f"The disk won't hold the checkpoints. {error.cause} Free some space, or choose another output_dir."
        ) from error
    except torch.OutOfMemoryError as error:
        raise TinyVError(
            f"The GPU ran out of memory: {error}\nStart the check with the run's launcher and GPUs. If you did, lower "
            "per_device_train_batch_size or vllm_gpu_memory_utilization, or use ZeRO-3, offload or LoRA. "
            "`tinyv train --dry_run` shows what takes the memory."
        ) from error

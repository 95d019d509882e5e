"""Train a policy with GRPO from a recipe. Any setting of a recipe can be given as a flag, which then wins.

examples:
  tinyv train --config recommended/1-gpu-24gb --output_dir runs/first
  tinyv train --config paper/qwen2.5-7b-tinyv --dry_run --accelerate_config zero3
  accelerate launch --config_file accelerate_configs/zero3.yaml train.py --config paper/qwen2.5-7b-tinyv

--dry_run lists all the settings.
"""

import argparse
from dataclasses import dataclass

from tinyv.runtime.declarations import COUNT, POSITIVE, Options, add_flags, option
from tinyv.runtime.processes import use_one_gpu_unless_launched
from tinyv.types import TinyVError

TAKES_RECIPE_FLAGS = True


@dataclass
class Planning(Options):
    """A dry run, which plans for this launch on this machine unless told otherwise."""

    dry_run: bool = option(False, "Check the settings, print them and the plan, and stop.")
    accelerate_config: str | None = option(None, "An accelerate config: a file, or a shipped name such as zero3.")
    devices: int | None = option(None, "The number of GPUs, on all nodes together.", COUNT)
    gpu_gib: float | None = option(None, "The memory of one GPU. Without a GPU here, the default is 80.", POSITIVE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", help="A recipe: a YAML file, or the name of a shipped one.")
    add_flags(parser, Planning)


def run(args: argparse.Namespace) -> None:
    plan = Planning.of(args)
    if plan.dry_run:
        from tinyv_trl.planning.dry_run import dry_run

        dry_run(args.config, args.recipe_flags, plan.accelerate_config, plan.devices, plan.gpu_gib)
        return
    if plan != Planning():
        raise TinyVError(
            "--accelerate_config, --devices and --gpu_gib are for --dry_run. A run gets them from accelerate."
        )
    use_one_gpu_unless_launched()
    from tinyv_trl.run.launch import train

    train(args.config, args.recipe_flags).accelerator.end_training()

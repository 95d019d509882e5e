"""Train a policy with GRPO from a recipe. Any setting of a recipe can be given as a flag, which then wins.

examples:
  tinyv train --config recommended/1-gpu-24gb --output_dir runs/first
  tinyv train --config paper/qwen2.5-7b-tinyv --dry_run --accelerate_config zero3
  accelerate launch --config_file accelerate_configs/zero3.yaml train.py --config paper/qwen2.5-7b-tinyv

The settings are TinyV's, listed below, and those of TRL's GRPOConfig and ModelConfig.
"""

import argparse
import os
from dataclasses import dataclass

from tinyv.options import VerifierOptions
from tinyv.prompting import PromptOptions
from tinyv.runtime.declarations import COUNT, POSITIVE, Options, add_flags, option
from tinyv.runtime.processes import use_one_gpu_unless_launched
from tinyv.types import TinyVError
from tinyv_trl.config.options import ProblemOptions, RolloutOptions, ScriptSettings, ValidationOptions
from tinyv_trl.config.rewards import RewardOptions

TAKES_RECIPE_FLAGS = True


@dataclass
class Planning(Options):
    """A dry run, which plans for this launch on this machine unless told otherwise."""

    dry_run: bool = option(False, "Check the settings, print the plan and those that are not defaults, and stop.")
    all_settings: bool = option(False, "Print every setting, with TRL's.")
    accelerate_config: str | None = option(None, "An accelerate config: a file, or a shipped name such as zero3.")
    devices: int | None = option(None, "The number of GPUs, on all nodes together.", COUNT)
    gpu_gib: float | None = option(None, "The memory of one GPU. Without a GPU here, the default is 80.", POSITIVE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", help="A recipe: a YAML file, or the name of a shipped one.")
    add_flags(parser, Planning)
    # They are only listed here. A recipe's reader takes them, with TRL's.
    listing = argparse.ArgumentParser(usage=argparse.SUPPRESS, add_help=False)
    add_flags(listing, ScriptSettings, ProblemOptions, PromptOptions, RolloutOptions, ValidationOptions)
    add_flags(listing, RewardOptions, VerifierOptions)
    parser.epilog = listing.format_help()


def run(args: argparse.Namespace) -> None:
    plan = Planning.of(args)
    if plan.dry_run:
        from tinyv_trl.config.run_settings import Recipe
        from tinyv_trl.planning.dry_run import dry_run
        from tinyv_trl.planning.hardware import planned_hardware

        if os.environ.get("RANK", "0") == "0":
            recipe = Recipe.read(args.config, args.recipe_flags)
            hardware = planned_hardware(plan.accelerate_config, plan.devices, plan.gpu_gib)
            dry_run(recipe, hardware, all_settings=plan.all_settings)
        return
    if plan != Planning():
        raise TinyVError(
            "--all_settings, --accelerate_config, --devices and --gpu_gib are for --dry_run. "
            "A run gets its hardware from accelerate."
        )
    use_one_gpu_unless_launched()
    from tinyv_trl.run.launch import train
    from tinyv_trl.run.ranks import leaving_at_exit

    with leaving_at_exit():
        train(args.config, args.recipe_flags)

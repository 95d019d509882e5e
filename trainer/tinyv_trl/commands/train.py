"""Train a policy with GRPO from a recipe. Any setting of a recipe can be given as a flag, which then wins.

examples:
  tinyv train --config recommended/1-gpu-24gb --output_dir runs/first
  tinyv train --config paper/qwen2.5-7b-tinyv --dry_run --accelerate_config zero3
  accelerate launch --config_file accelerate_configs/zero3.yaml train.py --config paper/qwen2.5-7b-tinyv

--dry_run lists all the settings.
"""

import argparse
import os

from tinyv.options import boolean
from tinyv.runtime.processes import standalone_environment
from tinyv.types import TinyVError

TAKES_RECIPE_FLAGS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", help="A recipe: a YAML file, or the name of a shipped one.")
    parser.add_argument(
        "--dry_run", nargs="?", const=True, type=boolean, help="Check the settings, print them and the plan, and stop."
    )
    plan = parser.add_argument_group("what --dry_run plans for (default: this launch, on this machine)")
    plan.add_argument("--accelerate_config", help="An accelerate config: a file, or a shipped name such as zero3.")
    plan.add_argument("--devices", type=int, help="The number of GPUs, on all nodes together.")
    plan.add_argument("--gpu_gib", type=float, help="The memory of one GPU. Without a GPU here, the default is 80.")


def run(args: argparse.Namespace) -> None:
    if args.dry_run:
        from tinyv_trl.planning.dry_run import dry_run

        dry_run(args.config, args.recipe_flags, args.accelerate_config, args.devices, args.gpu_gib)
        return
    if args.accelerate_config or args.devices or args.gpu_gib:
        raise TinyVError(
            "--accelerate_config, --devices and --gpu_gib are for --dry_run. A run gets them from accelerate."
        )
    if "WORLD_SIZE" not in os.environ:
        # One process trains on one GPU. If it saw several, TRL would spread the model over them and then refuse it.
        os.environ["CUDA_VISIBLE_DEVICES"] = standalone_environment()["CUDA_VISIBLE_DEVICES"]
    from tinyv_trl.grpo.launch import train

    train(args.config, args.recipe_flags).accelerator.end_training()

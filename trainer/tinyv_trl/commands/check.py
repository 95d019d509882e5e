"""Try a recipe for a few minutes, and exit non-zero if its run would be wasted. Nothing is left behind.

Start it as you would start the run, with the same launcher and flags.

examples:
  tinyv check --config recommended/1-gpu-24gb
  accelerate launch --config_file accelerate_configs/zero3.yaml -m tinyv check --config paper/qwen2.5-7b-tinyv
"""

import argparse

from tinyv.runtime.processes import use_one_gpu_unless_launched
from tinyv.types import TinyVError

TAKES_RECIPE_FLAGS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", help="A recipe: a YAML file, or the name of a shipped one.")


def run(args: argparse.Namespace) -> None:
    use_one_gpu_unless_launched()
    from tinyv_trl.config.run_settings import Recipe
    from tinyv_trl.planning.check.machine import inspect_machine

    recipe = Recipe.read(args.config, args.recipe_flags)
    # Before the trainer is imported, as vLLM's import fails obscurely with the wrong CUDA.
    machine = inspect_machine(recipe.unchecked.use_cpu)
    from accelerate import PartialState

    from tinyv_trl.planning.check.checking import check
    from tinyv_trl.run.ranks import leaving_at_exit

    with leaving_at_exit():
        report = check(recipe, machine)
    ranks = PartialState()
    if ranks.is_main_process:
        print(report.text, flush=True)
    # A launcher kills every rank as soon as one fails.
    ranks.wait_for_everyone()
    if report.faults:
        raise TinyVError("\n  ".join(["The run would be wasted:", *report.faults]))

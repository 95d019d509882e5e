"""Fetch all that a recipe needs: policy, judge, the judge's prompt, problems and validation benchmarks.

Run it on a node with internet that shares its cache with the others, and export HF_HUB_OFFLINE=1 on those.

example:
  tinyv download paper/qwen2.5-7b-tinyv --validation_benchmarks math500 amc
"""

import argparse

TAKES_RECIPE_FLAGS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", help="A YAML file, or the name of a shipped recipe. Flags after it override it.")
    parser.add_argument(
        "--no_weights", action="store_true", help="Only what --dry_run reads: configs, tokenizers, data."
    )


def run(args: argparse.Namespace) -> None:
    from tinyv_trl.config.run_settings import Recipe
    from tinyv_trl.planning.download import download

    download(Recipe.read(args.recipe, args.recipe_flags), weights=not args.no_weights)

"""From a recipe to a trained model."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from trl import get_peft_config, get_quantization_config

from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.config.run_settings import Recipe
from tinyv_trl.data.mixing import RecipeData, data_names, held_out_size, recipe_data
from tinyv_trl.data.training_data import PASS_RATE
from tinyv_trl.data.validation_sets import unless_absent
from tinyv_trl.rewards.reward_list import rewards_of_recipe
from tinyv_trl.run.folder import locked_by_first_rank
from tinyv_trl.run.preparation import Origin, keep_earlier_defaults
from tinyv_trl.run.ranks import on_every_rank
from tinyv_trl.trainer import TinyVGRPOTrainer

logger = logging.getLogger(__name__)


def train(config: str | None, flags: Sequence[str] = ()) -> TinyVGRPOTrainer:
    recipe = Recipe.read(config, flags)
    for name in ("wandb_entity", "wandb_project", "wandb_run_group"):
        if value := getattr(recipe.script, name):
            os.environ[name.upper()] = value
    args = recipe.arguments()
    with locked_by_first_rank(args):
        trainer = TinyVGRPOTrainer(args=args, **trainer_inputs(recipe, args))
        trainer.train()
        if not trainer.stopped_by_signal:
            trainer.save_model()
            logger.info("Saved the model of step %d in %s", trainer.model_step, args.output_dir)
    return trainer


def trainer_inputs(
    recipe: Recipe, args: TinyVGRPOConfig, absent: Callable[[str], None] | None = None
) -> dict[str, Any]:
    """What a trainer takes beside its `args`. `absent` is as for `TrainingData`."""
    rewards = rewards_of_recipe(recipe.script.reward_funcs)
    earlier = keep_earlier_defaults(args)
    data = RecipeData([])
    with unless_absent(data_names(recipe), absent):
        data = on_every_rank(lambda: recipe_data(recipe, args, earlier))
    problems = data.problems
    if not any(map(callable, rewards)):
        # No function needs the columns, and worked solutions would take memory on every rank.
        problems = [replace(each, columns={PASS_RATE: each.columns.get(PASS_RATE)}) for each in problems]
    return {
        "model": recipe.model.model_name_or_path,
        "train_dataset": problems or None,
        "eval_dataset": {"test": data.held_out} if held_out_size(recipe) else None,
        "reward_funcs": rewards,
        "peft_config": get_peft_config(recipe.model),
        "quantization_config": get_quantization_config(recipe.model),
        "origin": Origin(recipe, data.split),
    }

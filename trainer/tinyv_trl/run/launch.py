"""From a recipe to a trained model."""

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from trl import ModelConfig, get_peft_config, get_quantization_config

from tinyv.runtime.model_files import check_model_name
from tinyv.runtime.storage import locked, read_document
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.config.recipes import build
from tinyv_trl.config.run_settings import KeepRecipe, check_same_experiment, read_settings
from tinyv_trl.data.mixing import data_names, recipe_data
from tinyv_trl.rewards.reward_columns import without_columns
from tinyv_trl.rewards.reward_list import rewards_of_recipe
from tinyv_trl.run.checkpoints import starting_point
from tinyv_trl.run.ranks import on_every_rank
from tinyv_trl.trainer import TinyVGRPOTrainer

logger = logging.getLogger(__name__)


def train(config: str | None, flags: Sequence[str] = ()) -> TinyVGRPOTrainer:
    settings = read_settings(config, list(flags))
    for name in ("wandb_entity", "wandb_project", "wandb_run_group"):
        if settings[name]:
            os.environ[name.upper()] = settings[name]
    args = training_arguments(settings)
    with ExitStack() as held:
        on_every_rank(lambda: held.enter_context(locked(Path(args.output_dir))) if args.process_index == 0 else None)
        on_every_rank(lambda: check_output_folder(settings))
        trainer = TinyVGRPOTrainer(args=args, **trainer_inputs(settings))
        trainer.add_callback(KeepRecipe(settings))
        trainer.name_origin(config, data_names(settings))
        trainer.train()
        if not trainer.stopped_by_signal:
            trainer.save_model()
            logger.info("Saved the model of step %d in %s", trainer.model_step, args.output_dir)
    return trainer


def training_arguments(settings: dict[str, Any]) -> TinyVGRPOConfig:
    """Building them joins the other ranks."""
    check_model_name("model_name_or_path", settings["model_name_or_path"])
    model = build(ModelConfig, settings)
    loading = {"revision": model.model_revision, "dtype": model.dtype, "attn_implementation": model.attn_implementation}
    return build(TinyVGRPOConfig, settings | {"model_init_kwargs": loading | (settings["model_init_kwargs"] or {})})


def trainer_inputs(settings: dict[str, Any]) -> dict[str, Any]:
    """What a trainer takes beside its `args`."""
    model = build(ModelConfig, settings)
    rewards = rewards_of_recipe(settings["reward_funcs"])
    data = on_every_rank(lambda: recipe_data(settings))
    return {
        "model": model.model_name_or_path,
        "train_dataset": data.problems if any(map(callable, rewards)) else without_columns(data.problems),
        "eval_dataset": data.held_out or None,
        "reward_funcs": rewards,
        "peft_config": get_peft_config(model),
        "quantization_config": get_quantization_config(model),
    }


def check_output_folder(settings: dict[str, Any]) -> int:
    """Returns the step from which the run would start."""
    asked = settings["resume_from_checkpoint"]
    if not (checkpoint := starting_point(Path(settings["output_dir"]), asked)):
        return 0
    check_same_experiment(settings, Path(checkpoint), named=checkpoint == asked)
    return read_document(Path(checkpoint) / "trainer_state.json")["global_step"]

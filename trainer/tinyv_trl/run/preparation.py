"""A run's start up to where weights would load, which the trainer, the dry run and the check share."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

from transformers import SchedulerType

from tinyv.options import WHEN_ABSENT
from tinyv.types import TinyVError
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.config.libraries import missing_libraries
from tinyv_trl.config.run_settings import Recipe
from tinyv_trl.data.training_data import TrainingData, Warn
from tinyv_trl.rewards.reward_list import RewardList
from tinyv_trl.run.checkpoints import starting_point
from tinyv_trl.run.ranks import on_every_rank

logger = logging.getLogger(__name__)

# Defaults that have changed, or that shipped recipes once set, with the value of a run that did not record one.
# Unless the user sets them, a run keeps its own.
KEPT_BY_A_RUN = WHEN_ABSENT | {
    "decontaminate": False,
    "vllm_importance_sampling_mode": "sequence_mask",
    "cosine_min_value_wrong": -1.0,
    "soft_punish_cache": None,
}


class Origin(NamedTuple):
    """What only the command line knows of a run."""

    recipe: Recipe
    test_split: dict[str, Any] | None = None


class Preparation:
    """Every rank makes one, from the trainer's arguments. `absent` is as for `TrainingData`."""

    def __init__(
        self,
        args: TinyVGRPOConfig,
        model: Any,
        reward_funcs: Any,
        train_dataset: Any,
        eval_dataset: Any,
        tokenizer: Any = None,
        origin: Origin | None = None,
        absent: Warn | None = None,
        **keywords: Any,
    ) -> None:
        self.args, self.model, self.origin, self.keywords = args, model, origin, keywords
        if missing := " ".join(missing_libraries(args, keywords.get("quantization_config"))):
            if not absent:
                raise TinyVError(missing)
            absent(missing)
        keep_earlier_defaults(args)
        self.rewards = RewardList(reward_funcs, args)
        # The check's trial is given the run's.
        self.data: TrainingData = train_dataset
        if not isinstance(train_dataset, TrainingData):
            self.data = on_every_rank(lambda: TrainingData(args, model, train_dataset, eval_dataset, tokenizer, absent))


def keep_earlier_defaults(args: TinyVGRPOConfig) -> dict[str, Any]:
    """Give `args` what the run that they resume has for `KEPT_BY_A_RUN`. Returns that run's record."""
    try:
        record = starting_point(Path(args.output_dir), args.resume_from_checkpoint).record
    except TinyVError:
        # `train` may yet name another checkpoint, and otherwise says why it can't start.
        return {}
    for name, usual in KEPT_BY_A_RUN.items() if record else ():
        if not args.was_given(name) and getattr(args, name) != (kept := record.get(name, usual)):
            logger.info("The run keeps its %s: %s.", name, kept)
            setattr(args, name, kept)
    # transformers' constant schedule passes over warmup_steps. Only a run that began that way goes on so.
    warming = SchedulerType.CONSTANT_WITH_WARMUP
    may_warm_up = not record or record.get("lr_scheduler_type") == warming
    if args.lr_scheduler_type == "constant" and args.warmup_steps and may_warm_up:
        args.lr_scheduler_type = warming
    return record


def resolved_settings(recipe: Recipe, args: TinyVGRPOConfig) -> dict[str, Any]:
    return recipe.values | {name: getattr(args, name) for name in KEPT_BY_A_RUN}

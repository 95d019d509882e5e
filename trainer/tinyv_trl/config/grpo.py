import logging
import math
import os
from dataclasses import dataclass
from typing import Any, Self

import torch
from transformers.training_args import ParallelMode
from trl import GRPOConfig

from tinyv.options import DEFAULT_JUDGE, Setup, VerifierOptions
from tinyv.prompting import PromptOptions
from tinyv.rules import check_rule_name
from tinyv.runtime.declarations import NOT_NEGATIVE, POSITIVE, SHARE, Range, option
from tinyv.types import TinyVError
from tinyv_trl.config.batching import Batching, plan_batches
from tinyv_trl.config.options import ProblemOptions, RolloutOptions, ValidationOptions
from tinyv_trl.config.recipes import CHOICES
from tinyv_trl.config.rewards import RewardOptions
from tinyv_trl.config.skipping import Obstacles

logger = logging.getLogger(__name__)

# Of TRL's own settings, which it does not check.
RANGES = {
    SHARE: ("top_p", "min_p", "vllm_gpu_memory_utilization"),
    POSITIVE: (
        *("max_completion_length", "temperature", "per_device_eval_batch_size"),
        *("num_train_epochs", "repetition_penalty"),
    ),
    NOT_NEGATIVE: ("learning_rate", "weight_decay", "beta", "epsilon", "max_grad_norm"),
    Range(lambda x: 0 <= x < 2**31, "from 0 to 2147483647"): ("seed", "data_seed"),
}
# From about here, the gaps of bfloat16 add up to more than TRL's limit on an importance weight.
LONG_COMPLETION = 1024


@dataclass
class TinyVGRPOConfig(
    ValidationOptions, RolloutOptions, ProblemOptions, PromptOptions, RewardOptions, VerifierOptions, GRPOConfig
):
    """TRL's `GRPOConfig`, the verifier's options, and what a maths run needs beside them."""

    logging_steps: float = option(1, "Log after this many updates.")
    num_generations_eval: int | None = option(1, "Not used. See validation_samples.")
    verifier_setup: Setup | None = option("addon", "rule_only, addon, tinyv_only or mixed.")
    vllm_importance_sampling_mode: str = option("token_truncate", "TRL's default drifts with a completion's length.")

    def __new__(cls, *_: Any, **keywords: Any) -> Self:
        config = super().__new__(cls)
        config._given = {name for name, value in keywords.items() if value is not None}
        return config

    def __post_init__(self) -> None:
        self._check_own_settings()
        self._warn_of_weights_for_long_completions()
        if self.uses_judge and not self.verifier_url:
            self.verifier_model = self.verifier_model or DEFAULT_JUDGE
        if self.validation_benchmarks and self.eval_strategy == "no":  # type: ignore[has-type]
            # Naming benchmarks asks for validation: every eval_steps if that is set, else after each epoch.
            self.eval_strategy = "steps" if self.eval_steps else "epoch"
        if self.log_completions and not self.trackio_space_id:
            # Each push would otherwise copy Trackio's local logs to a Space, with the problems in them.
            self.trackio_static_space_id: str | bool | None = self.trackio_static_space_id or False
        # TRL turns bf16 on unless told otherwise, which on a CPU is refused or slow.
        if self.bf16 is None and (self.use_cpu or not torch.accelerator.is_available()):  # type: ignore[has-type]
            self.bf16 = False
        # The accumulation must be known before TRL's own checks, which are what starts the process group.
        devices = launched_devices()
        self.fit_to(plan_batches(self, devices))
        GRPOConfig.__post_init__(self)
        # TRL would refuse these in its own rollout, which ours replaces.
        for name in ("scale_rewards", "multi_objective_aggregation"):
            if (given := getattr(self, name)) not in CHOICES[name]:
                raise TinyVError(f"{name} is {given!r}, and must be one of {', '.join(map(str, CHOICES[name]))}.")
        if self.metric_for_best_model and self.save_total_limit == 1:  # type: ignore[has-type]
            # transformers would keep only the best when training stops, and not the one to go on from.
            self.save_total_limit = 2
        # Without a GPU and without use_cpu, accelerate lets each rank train a model of its own.
        together = self.world_size if self.parallel_mode == ParallelMode.DISTRIBUTED else 1
        if together != devices:
            raise TinyVError(
                f"WORLD_SIZE is {devices}, but {together} process(es) would train together. "
                "Use accelerate launch or torchrun, and for several ranks on a CPU set use_cpu."
            )

    @property
    def validation_tokens(self) -> int:
        return self.validation_max_completion_length or self.max_completion_length

    def was_given(self, name: str) -> bool:
        """Whether the user set it, be it to its default."""
        return name in self._given

    def fit_to(self, batching: Batching) -> None:
        """Set TRL's settings that follow from ours and from the number of devices."""
        self.batching = batching
        self.gradient_accumulation_steps = batching.accumulation_steps
        self.generation_batch_size = batching.rows_per_rollout
        self.steps_per_generation = None
        # How the rollout engine is split changes its speed and memory, not the experiment.
        wanted: int = self.vllm_tensor_parallel_size  # type: ignore[has-type]
        self.vllm_tensor_parallel_size = math.gcd(wanted, batching.devices)
        if self.vllm_tensor_parallel_size != wanted and self.use_vllm:
            logger.warning(
                "vllm_tensor_parallel_size %d does not divide %d devices: using %d.",
                *(wanted, batching.devices, self.vllm_tensor_parallel_size),
            )

    def _check_own_settings(self) -> None:
        VerifierOptions.__post_init__(self)
        self.verifier_setup = self.verifier_setup or "addon"
        self.check_verifier_options()
        self.check_prompt_options()
        check_rule_name(self.verifier_rule)
        Obstacles(self, self.router_aux_loss_coef)
        if self.stop_repetition and self.use_transformers_continuous_batching and not self.use_vllm:
            raise TinyVError("stop_repetition does not work with use_transformers_continuous_batching.")
        for within, names in RANGES.items():
            for name in names:
                within.check(name, getattr(self, name))
        if self.num_generations_eval not in (1, None):
            raise TinyVError("num_generations_eval must be 1. Set validation_samples and validation_temperature.")
        if self.validation_samples > 1 and not self.validation_temperature:
            raise TinyVError(
                f"All {self.validation_samples} validation_samples would be the same. "
                "Set validation_temperature, such as to 0.6."
            )
        if self.max_completion_length is None:
            raise TinyVError(
                "max_completion_length must be set, so that it can be checked against the model's context."
            )

    def _warn_of_weights_for_long_completions(self) -> None:
        mode, tokens = self.vllm_importance_sampling_mode, self.max_completion_length or 0
        corrects = self.use_vllm and self.vllm_importance_sampling_correction
        if corrects and mode.startswith("sequence") and tokens >= LONG_COMPLETION:
            logger.warning(
                "vllm_importance_sampling_mode is %s, which weighs a whole completion. Over %d tokens rounding errors "
                "add up, and can leave long completions with almost no weight. token_truncate avoids that.",
                *(mode, tokens),
            )


def launched_devices() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))

import logging
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers.training_args import ParallelMode
from trl import GRPOConfig

from tinyv.data.instruction import INSTRUCTION
from tinyv.options import DEFAULT_JUDGE, Setup, VerifierOptions
from tinyv.prompting import PromptOptions
from tinyv.rules import check_rule_name
from tinyv.runtime.declarations import COUNT, NOT_NEGATIVE, POSITIVE, SHARE, Range, option, up_to
from tinyv.types import TinyVError
from tinyv_trl.config.batching import Batching, plan_batches
from tinyv_trl.config.rewards import RewardOptions
from tinyv_trl.config.skipping import check_skipping, obstacles_to_skipping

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
class TinyVGRPOConfig(PromptOptions, RewardOptions, VerifierOptions, GRPOConfig):
    """TRL's `GRPOConfig`, the verifier's options, and what a maths run needs beside them."""

    logging_steps: float = option(1, "Log after this many updates.")
    num_generations_eval: int | None = option(1, "Not used. See validation_samples.")
    verifier_setup: Setup | None = option("addon", "rule_only, addon, tinyv_only or mixed.")
    verifier_max_failure_share: float = option(
        0.2,
        "Save and stop when the judge fails on more than this share of the rows that are sent to it.",
        SHARE,
        operational=True,
    )
    verifier_overlap: bool = option(True, "Grade while the trainer computes log-probabilities.", operational=True)
    skip_zero_advantage: bool | None = option(
        None,
        "Compute nothing for rows with advantage 0. By default, wherever the update is the same.",
        operational=True,
    )
    dynamic_sampling: bool = option(False, "Draw more problems until the rollout's groups all have a gradient.")
    dynamic_sampling_rounds: int = option(4, "The most rounds that it samples for one rollout.", COUNT)
    adaptive_sampling: bool = option(
        False, "Draw each problem by its chance of a gradient, from the run's own rewards."
    )
    adaptive_sampling_floor: float = option(
        0.1, "The share of epochs in which even a problem with no such chance is drawn.", up_to(1)
    )
    stop_repetition: bool = option(False, "End a completion that is caught in a loop. It counts as cut off.")
    stop_repetition_count: int = option(
        5, "It takes so many copies in a row of a pattern of 20 to 200 tokens.", Range(lambda x: x >= 2, "2 or more")
    )
    max_tokens_per_micro_batch: int | None = option(
        None,
        "Fill each micro-batch up to this many tokens, with padding, not with a number of rows.",
        COUNT,
        operational=True,
    )
    vllm_importance_sampling_mode: str = field(
        default="token_truncate", metadata={"help": "As in TRL, whose default drifts with a completion's length."}
    )
    prompts_per_rollout: int | None = option(None, "Prompts in a rollout, each with num_generations samples.")
    rows_per_update: int | None = option(None, "Samples in an update, on all devices together. Sets the accumulation.")
    max_prompt_length: int | None = option(
        None, "Drop the training problems whose prompt has more tokens than this.", POSITIVE
    )
    instruction: str = option(INSTRUCTION, "The sentence after each problem. Empty for none.")
    question_column: str | None = option(None, "The column with the problem, if it has an unusual name.")
    reference_column: str | None = option(None, "The column with the reference, if it has an unusual name.")
    stop_at_end_of_turn: bool = option(
        True, "Also stop at the chat template's end of turn, as TRL does. If false, only at the model's declared token."
    )
    validation_benchmarks: list[str] | None = option(None, "Benchmarks or files to validate on.")
    validation_limit: int | None = option(None, "Validate on this many problems of each benchmark.", POSITIVE)
    validation_samples: int = option(1, "Samples of each problem, for avg@k. Over 1 needs a temperature.", up_to(1024))
    validation_temperature: float = option(
        0.0, "0 is greedy. vLLM takes up to 2.", Range(lambda x: 0 <= x <= 2, "from 0 to 2")
    )
    validation_max_completion_length: int | None = option(
        None, "The most tokens of a sample in validation. Default: max_completion_length.", COUNT
    )
    validation_top_p: float = option(1.0, "As top_p, in validation.", up_to(1))
    drop_duplicates: bool = option(False, "Train only on the first of the problems that have the same question.")
    decontaminate: bool = option(False, "Drop the training problems that are in the validation sets, even edited.")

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
        for name, value in derived_settings(vars(self), plan_batches(vars(self), devices)).items():
            setattr(self, name, value)
        GRPOConfig.__post_init__(self)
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

    def _check_own_settings(self) -> None:
        VerifierOptions.__post_init__(self)
        self.verifier_setup = self.verifier_setup or "addon"
        self.check_verifier_options()
        self.check_prompt_options()
        check_rule_name(self.verifier_rule)
        check_skipping(self.skip_zero_advantage, obstacles_to_skipping(vars(self)))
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


def derived_settings(settings: Mapping[str, Any], batching: Batching) -> dict[str, Any]:
    """TRL's settings that follow from ours and from the number of devices."""
    # How the rollout engine is split changes its speed and memory, not the experiment.
    wanted = settings["vllm_tensor_parallel_size"]
    tensor_parallel = math.gcd(wanted, batching.devices)
    if tensor_parallel != wanted and settings["use_vllm"]:
        logger.warning(
            "vllm_tensor_parallel_size %d does not divide %d devices: using %d.",
            wanted,
            batching.devices,
            tensor_parallel,
        )
    return {
        "gradient_accumulation_steps": batching.accumulation_steps,
        "generation_batch_size": batching.rows_per_rollout,
        "steps_per_generation": None,
        "vllm_tensor_parallel_size": tensor_parallel,
    }

"""The settings that TinyV adds to TRL's. Nothing here imports TRL, so that a command's help can list them at once."""

from dataclasses import dataclass
from typing import Any

from tinyv.data.instruction import INSTRUCTION
from tinyv.runtime.declarations import COUNT, POSITIVE, SHARE, Options, Range, option, up_to


@dataclass
class ScriptSettings(Options):
    """Data and rewards. From Python these are the trainer's arguments."""

    dataset_name: str | list[str] | None = option("bigmath", "A named set, a hub id, a file or a glob, or several.")
    dataset_config: str | None = option(None, "The configuration of a hub data set.")
    dataset_train_split: str | None = option(None, "The split of a hub data set.")
    datasets: list[Any] | None = option(None, "A mixture, as in TRL: a path, and a fraction or a count, for each set.")
    dataset_mixture: dict[str, Any] | None = option(None, "A mixture, as in open-r1.")
    test_split_size: float | None = option(
        None, "Hold out this share, or number, of problems to validate on.", POSITIVE
    )
    streaming: bool = option(False, "TRL's key. All problems are checked before training, so it must be false.")
    reward_funcs: list[str] | None = option(None, "Rewards, by open-r1's names or as module:function.")
    wandb_entity: str | None = option(None, "The team on Weights & Biases.", operational=True)
    wandb_project: str | None = option(None, "The project there.", operational=True)
    wandb_run_group: str | None = option(None, "The group of runs there.", operational=True)


@dataclass
class ProblemOptions(Options):
    """The training problems."""

    instruction: str = option(INSTRUCTION, "The sentence after each problem. Empty for none.")
    question_column: str | None = option(None, "The column with the problem, if it has an unusual name.")
    reference_column: str | None = option(None, "The column with the reference, if it has an unusual name.")
    max_prompt_length: int | None = option(
        None, "Drop the training problems whose prompt has more tokens than this.", POSITIVE
    )
    drop_duplicates: bool = option(False, "Train only on the first of the problems that have the same question.")
    decontaminate: bool | None = option(
        None, "Drop the training problems that are in the validation sets, even edited. Default: unless all are."
    )


@dataclass
class RolloutOptions(Options):
    """Rollouts."""

    prompts_per_rollout: int | None = option(None, "Prompts in a rollout, each with num_generations samples.")
    rows_per_update: int | None = option(None, "Samples in an update, on all devices together. Sets the accumulation.")
    max_tokens_per_micro_batch: int | None = option(
        None,
        "Fill each micro-batch up to this many tokens, with padding, not with a number of rows.",
        COUNT,
        operational=True,
    )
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
    stop_at_end_of_turn: bool = option(
        True, "Also stop at the chat template's end of turn, as TRL does. If false, only at the model's declared token."
    )
    stop_repetition: bool = option(False, "End a completion that is caught in a loop. It counts as cut off.")
    stop_repetition_count: int = option(
        5, "It takes so many copies in a row of a pattern of 20 to 200 tokens.", Range(lambda x: x >= 2, "2 or more")
    )
    verifier_max_failure_share: float = option(
        0.2,
        "Save and stop when the judge fails on more than this share of the rows that are sent to it.",
        SHARE,
        operational=True,
    )
    verifier_overlap: bool = option(True, "Grade while the trainer computes log-probabilities.", operational=True)


@dataclass
class ValidationOptions(Options):
    """Validation."""

    validation_benchmarks: list[str] | None = option(None, "Benchmarks or files to validate on.")
    validation_limit: int | None = option(None, "Validate on this many problems of each benchmark.", POSITIVE)
    validation_samples: int = option(1, "Samples of each problem, for avg@k. Over 1 needs a temperature.", up_to(1024))
    validation_temperature: float = option(
        0.0, "0 is greedy. vLLM takes up to 2.", Range(lambda x: 0 <= x <= 2, "from 0 to 2")
    )
    validation_top_p: float = option(1.0, "As top_p, in validation.", up_to(1))
    validation_max_completion_length: int | None = option(
        None, "The most tokens of a sample in validation. Default: max_completion_length.", COUNT
    )

"""Checks of the problems and their lengths, which need no weights and so come before any are loaded."""

import logging
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from tinyv.data.problems import Problem
from tinyv.errors import TinyVError

logger = logging.getLogger(__name__)


def context_length(model_config: Any) -> int | None:
    return getattr(model_config.get_text_config(), "max_position_embeddings", None)


def prompt_lengths(prompts: Sequence[Any], tokenizer: Any, chat_template_kwargs: dict[str, Any] | None) -> list[int]:
    if isinstance(prompts[0], str):
        return [len(ids) for ids in tokenizer(list(prompts))["input_ids"]]
    if not tokenizer.chat_template:
        raise TinyVError(f"{tokenizer.name_or_path} has no chat template, and the prompts are chat messages.")
    encoded = tokenizer.apply_chat_template(
        list(prompts), add_generation_prompt=True, return_dict=True, **chat_template_kwargs or {}
    )
    return [len(ids) for ids in encoded["input_ids"]]


def rows_that_fit(lengths: Sequence[int], limit: int | None) -> list[int]:
    rows = [row for row, length in enumerate(lengths) if limit is None or length <= limit]
    if limit is not None:
        dropped = len(lengths) - len(rows)
        logger.info("Dropped %d of %d problems, whose prompts are over %d tokens.", dropped, len(lengths), limit)
    return rows


def check_context(settings: Mapping[str, Any], longest_prompt: int, context: int | None) -> None:
    completion = settings["max_completion_length"]
    needed = longest_prompt + completion
    engine_limit = settings["vllm_max_model_length"] if settings["use_vllm"] else None
    for name, limit in [("the model's context", context), ("vllm_max_model_length", engine_limit)]:
        if limit is not None and needed > limit:
            raise TinyVError(
                f"A prompt of {longest_prompt} tokens and max_completion_length {completion} make {needed} tokens, "
                f"and {name} is {limit}. Lower max_completion_length or max_prompt_length."
            )
    if engine_limit and context and engine_limit > context:
        raise TinyVError(f"vllm_max_model_length is {engine_limit}, and the model's context is only {context} tokens.")


def check_training_problems(settings: Mapping[str, Any], problems: Sequence[Problem], prompts_per_rollout: int) -> None:
    if len(problems) < prompts_per_rollout:
        raise TinyVError(f"A rollout takes {prompts_per_rollout} prompts, and there are only {len(problems)} problems.")
    glob = settings["verifier_sources"]
    sources = sorted({problem.source for problem in problems})
    if settings["verifier_setup"] != "rule_only" and not any(fnmatchcase(source, glob) for source in sources):
        raise TinyVError(
            f"verifier_sources is {glob!r}, which matches none of the data's sources ({', '.join(sources[:10])}), "
            "so the judge would never be asked. Change it, or set verifier_setup to rule_only."
        )


def check_reward_weights(settings: Mapping[str, Any], further_rewards: int) -> None:
    weights = settings["reward_weights"]
    if weights is not None and len(weights) != 1 + further_rewards:
        raise TinyVError(
            f"reward_weights has {len(weights)} entries, and needs {1 + further_rewards}: "
            "TinyV's weight first, then one for each of reward_funcs."
        )


def longest_validation_prompt(
    settings: Mapping[str, Any], sets: Mapping[str, Sequence[Problem]], tokenizer: Any, context: int | None
) -> int:
    """No benchmark's problem is dropped, since its score would then not be the benchmark's."""
    longest = 0
    for name, problems in sets.items():
        lengths = prompt_lengths([problem.prompt for problem in problems], tokenizer, settings["chat_template_kwargs"])
        longest = max(longest, *lengths)
        if context is not None and longest >= context:
            raise TinyVError(f"{name} has a prompt of {longest} tokens, which fills the context of {context}.")
    return longest


def rollout_context(settings: Mapping[str, Any], model_context: int | None) -> int | None:
    return (settings["use_vllm"] and settings["vllm_max_model_length"]) or model_context


def check_validation_is_possible(settings: Mapping[str, Any]) -> None:
    """For a run that has no validation sets."""
    if settings["eval_strategy"] != "no" or settings["eval_on_start"]:
        raise TinyVError("eval_strategy or eval_on_start asks for validation, but validation_benchmarks names none.")

"""Checks that need no weights and so come before any are loaded."""

import logging
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from importlib.util import find_spec
from typing import Any

from transformers.integrations import INTEGRATION_TO_CALLBACK, get_available_reporting_integrations

from tinyv.data.problems import Problem
from tinyv.types import TinyVError

logger = logging.getLogger(__name__)

VALIDATION_MEASURES = ("accuracy", "rule_accuracy", "cut_off", "no_answer", "ungraded", "problems")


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


def check_best_metric(settings: Mapping[str, Any], benchmarks: Collection[str]) -> None:
    """transformers would look for it only at the first validation that is followed by a save."""
    names = [*benchmarks, *(["average"] if len(benchmarks) > 1 else [])]
    metrics = [f"{name}_{measure}" for name in names for measure in VALIDATION_MEASURES]
    chosen = settings["metric_for_best_model"] or ("loss" if settings["load_best_model_at_end"] else None)
    if chosen and chosen.removeprefix("eval_") not in metrics:
        known = [metric for metric in metrics if metric.endswith("accuracy")]
        raise TinyVError(f"metric_for_best_model is {chosen!r}, and validation gives no such metric. It gives {known}.")


def missing_libraries(settings: Mapping[str, Any]) -> list[str]:
    """A sentence for each. A dry run may be on another machine than the run, so there they are only warnings."""
    needed = {
        "vllm": "use_vllm" * settings["use_vllm"],
        "flash_attn": "attn_implementation" * (settings["attn_implementation"] == "flash_attention_2"),
    }
    missing = [(setting, library) for library, setting in needed.items() if setting and find_spec(library) is None]
    reporters = settings["report_to"] or []
    for name in {*([reporters] if isinstance(reporters, str) else reporters)} - {"none", "all"}:
        if name not in INTEGRATION_TO_CALLBACK:
            raise TinyVError(f"report_to has {name!r}, which is not one of {', '.join(INTEGRATION_TO_CALLBACK)}.")
        if name not in get_available_reporting_integrations():
            missing.append(("report_to", name))
    return [f"{setting} needs {library}, which is not installed." for setting, library in missing]

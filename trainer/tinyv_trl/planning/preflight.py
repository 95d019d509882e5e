"""Checks that need no weights and so come before any are loaded."""

import logging
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from importlib.util import find_spec
from typing import Any

from transformers.integrations import INTEGRATION_TO_CALLBACK, get_available_reporting_integrations

from tinyv.data.problems import Problem
from tinyv.prompting import Prompt, Prompting
from tinyv.types import TinyVError
from tinyv_trl.config.open_r1 import NOTHING_TO_VALIDATE_ON

logger = logging.getLogger(__name__)


def context_length(model_config: Any) -> int | None:
    return getattr(model_config.get_text_config(), "max_position_embeddings", None)


def prompt_lengths(prompting: Prompting, prompts: Sequence[Prompt], tokenizer: Any) -> list[int]:
    return [len(ids) for ids in prompting.token_ids(prompts, prompting.prepare(tokenizer))]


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


def longest_validation_prompt(
    prompting: Prompting, sets: Mapping[str, Sequence[Problem]], tokenizer: Any, context: int | None
) -> int:
    """No benchmark's problem is dropped, since its score would then not be the benchmark's."""
    longest = 0
    for name, problems in sets.items():
        lengths = prompt_lengths(prompting, [prompting.prompt(problem) for problem in problems], tokenizer)
        longest = max(longest, *lengths)
        if context is not None and longest >= context:
            raise TinyVError(f"{name} has a prompt of {longest} tokens, which fills the context of {context}.")
    return longest


def rollout_context(settings: Mapping[str, Any], model_context: int | None) -> int | None:
    return (settings["use_vllm"] and settings["vllm_max_model_length"]) or model_context


def check_validation_is_possible(settings: Mapping[str, Any]) -> None:
    """For a run that has no validation sets."""
    if settings["eval_strategy"] != "no" or settings["eval_on_start"]:
        raise TinyVError(NOTHING_TO_VALIDATE_ON)


def validation_measures(settings: Mapping[str, Any]) -> list[str]:
    k = settings["validation_samples"]
    at_k = [f"{grader}{measure}@{k}" for grader in ("", "rule_") for measure in ("pass", "maj") if k > 1]
    return ["accuracy", "rule_accuracy", *at_k, "cut_off", "no_answer", "ungraded", "problems"]


def default_best_metric(benchmarks: Collection[str]) -> str:
    return f"{min(benchmarks) if len(benchmarks) == 1 else 'average'}_rule_accuracy"


def check_best_metric(settings: Mapping[str, Any], benchmarks: Collection[str]) -> None:
    """transformers would look for it only at the first validation that is followed by a save."""
    names = [*benchmarks, *(["average"] if len(benchmarks) > 1 else [])]
    metrics = [f"{name}_{measure}" for name in names for measure in validation_measures(settings)]
    chosen = settings["metric_for_best_model"]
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

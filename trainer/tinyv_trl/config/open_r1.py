"""The keys of open-r1's recipes, and of the TRL and transformers releases that they were written for."""

import logging
from collections.abc import Callable, Container
from typing import Any

from tinyv.runtime.declarations import SHARE_BELOW_ONE
from tinyv.runtime.option_values import typed_value
from tinyv.types import TinyVError

logger = logging.getLogger(__name__)

RENAMED = {
    "dataset_prompt_column": "question_column",
    "dataset_configs": "dataset_config",
    "dataset_streaming": "streaming",
    "torch_dtype": "dtype",
    "warmup_ratio": "warmup_steps",
    "evaluation_strategy": "eval_strategy",
    "hub_model_revision": "hub_revision",
    "wandb_log_unique_prompts": "log_unique_prompts",
    "use_liger_loss": "use_liger_kernel",
    "vllm_max_model_len": "vllm_max_model_length",
    "vllm_guided_decoding_regex": "vllm_structured_outputs_regex",
}
_CODE_REWARDS = ("code_language", "code_provider", "code_eval_test_batch_size", "code_eval_scoring_mode")
_SANDBOXES = ("parallel_code_exec_per_proc", "e2b_router_url", "morph_router_url", "ioi_provider")
PASSED_OVER = {
    "overwrite_output_dir": "A run goes on from its last checkpoint. To start afresh, choose another output_dir.",
    "overwrite_hub_revision": "An upload is always a new commit on its branch.",
    "dataset_test_split": "Validation is on validation_benchmarks.",
    "dataset_num_proc": "The problems are read in one process.",
    "save_safetensors": "Weights are always saved as safetensors.",
    "logging_dir": "TENSORBOARD_LOGGING_DIR sets that folder.",
    "include_tokens_per_second": "The log has num_tokens and step_time.",
    "vllm_device": "vLLM shares each rank's GPU, or is a server (vllm_mode).",
    **dict.fromkeys(("vllm_dtype", "vllm_enable_prefix_caching"), "vLLM chooses that itself."),
    **dict.fromkeys((*_CODE_REWARDS, *_SANDBOXES), "It is for rewards that run code."),
}
# Harmless while they are empty or false.
NOT_HONOURED = {
    "benchmarks": "Name them in validation_benchmarks, or run `tinyv eval` on the run's folder.",
    "callbacks": "To keep every checkpoint on the hub, set hub_strategy to all_checkpoints.",
    "push_to_hub_revision": "Set push_to_hub, and name the branch in hub_revision.",
    "eos_token": "End completions with stop_strings.",
    "gradient_checkpointing_use_reentrant": "Set use_reentrant in gradient_checkpointing_kwargs.",
    "ignore_bias_buffers": "Set ddp_broadcast_buffers to false.",
    "group_by_length": "A rollout's problems are drawn at random.",
}


def translated(origin: str, name: str, raw: Any, known: Container[str]) -> tuple[str, Any] | None:
    """Our name and value for a setting, or None if it is passed over. `raw` is a tuple if it is a flag's words."""
    if name == "scale_rewards" and isinstance(word := _only(raw), str):
        return name, {"true": "group", "false": "none"}.get(word.lower(), raw)
    if name == "top_k" and raw is None:
        return name, "0"
    if name in known:
        return name, raw
    if RENAMED.get(name, name) in known:
        return RENAMED[name], _VALUES[name](raw) if name in _VALUES and raw is not None else raw
    if name in NOT_HONOURED and str(_only(raw)).lower() not in ("none", "false", "[]"):
        raise TinyVError(f"{name} can't be honoured. {NOT_HONOURED[name]}")
    if name in PASSED_OVER or name in NOT_HONOURED:
        logger.info("%s: %s is passed over. %s", origin, name, PASSED_OVER.get(name, "It asks for nothing."))
        return None
    return name, raw


def _only(raw: Any) -> Any:
    return raw[0] if isinstance(raw, list | tuple) and len(raw) == 1 else raw


def _ratio(raw: Any) -> Any:
    # From 1 up, warmup_steps would be a number of steps.
    SHARE_BELOW_ONE.check("warmup_ratio", typed_value("warmup_ratio", _only(raw), float))
    return raw


_VALUES: dict[str, Callable[[Any], Any]] = {"warmup_ratio": _ratio, "dataset_configs": _only}

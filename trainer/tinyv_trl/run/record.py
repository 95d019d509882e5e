"""What a run is: its settings, and digests of its weights, data, prompts and rewards. It holds no path."""

import ast
import inspect
import json
import textwrap
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import fields
from enum import Enum
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import CodeType
from typing import Any

import torch
from trl.trainer.utils import get_callable_name

from tinyv.runtime.declarations import declared
from tinyv.runtime.model_files import model_fingerprint
from tinyv.runtime.storage import digest
from tinyv.types import TinyVError
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.config.run_settings import SETTING_CLASSES
from tinyv_trl.data.training_data import TrainingData
from tinyv_trl.rewards.named_rewards import NamedReward
from tinyv_trl.rewards.reward_list import RewardList
from tinyv_trl.rollout.grading import Grading
from tinyv_trl.run.preparation import Preparation

# Settings that start with these say how a run is carried out, watched or prolonged, and not what it is.
MAY_CHANGE = (
    *("max_steps", "num_train_epochs", "output_dir", "run_name", "project", "resume_", "report_to", "disable_tqdm"),
    *("save_", "eval_", "validation_", "log", "num_completions_to_print", "hub_", "push_to_hub", "trackio_", "do_"),
    *("load_best_model_at_end", "metric_for_best_model", "greater_is_better", "format_version", "debug", "local_rank"),
    *("per_device_", "gradient_checkpointing", "gradient_accumulation_", "generation_batch_size", "steps_per_"),
    *("ddp_", "fsdp", "deepspeed", "accelerator_config", "parallelism_config", "dataloader_", "torch_", "ds3_"),
    *("use_cpu", "tf32", "use_cache", "attn_", "use_liger_", "liger_", "pad_to_", "include_", "trust_remote_code"),
    *("vllm_gpu_", "vllm_tensor_", "vllm_enable_sleep", "vllm_server_", "vllm_group_", "vllm_max_model_length"),
    *(each.name for kind in SETTING_CLASSES for each in declared(kind) if each.metadata["operational"]),
)
# The record has what these stand for. Some may hold a path or a token, and the record is uploaded with the model.
_BY_CONTENT = (
    *("verifier_model", "verifier_card", "verifier_threshold", "chat_template", "model_init_kwargs"),
    *("reward_weights", "prompts_per_rollout"),
)
_NOT_OF_THE_WEIGHTS = (
    "revision",
    "dtype",
    "attn_implementation",
    "trust_remote_code",
    "device_map",
    "token",
    "cache_dir",
)


def take_record(run: Preparation) -> dict[str, Any]:
    """Before the trainer is built, which changes some of this."""
    args = run.args
    return plain(
        {name: value for name, value in settings_of(args).items() if name not in _BY_CONTENT}
        | {"rows_per_rollout": args.batching.rows_per_rollout, "rows_per_update": args.batching.rows_per_update}
        | _model(run)
        | _data(args, run.data, run.rewards)
        | _rewards(args, run.rewards)
    )


def settings_of(args: TinyVGRPOConfig) -> dict[str, Any]:
    names = [each.name for each in fields(args) if each.init and not each.name.startswith(MAY_CHANGE)]
    # Unless it is set, bf16 follows the machine.
    return {name: getattr(args, name) for name in names} | ({} if args.was_given("bf16") else {"bf16": None})


def _model(run: Preparation) -> dict[str, Any]:
    model, keywords, loading = run.model, run.keywords, run.args.model_init_kwargs or {}
    adapter = keywords.get("peft_config") or getattr(model, "active_peft_config", None)
    optimizer = (keywords.get("optimizers") or [None])[0]
    others = {name: value for name, value in loading.items() if name not in _NOT_OF_THE_WEIGHTS}
    others |= {"quantization_config": each} if (each := keywords.get("quantization_config")) else {}
    record = {
        "dtype": str(loading.get("dtype", "float32") if isinstance(model, str) else model.dtype).removeprefix("torch."),
        "model_settings": digest(plain(others)) if others else None,
        "adapter": adapter and _chosen(adapter),
        "optimizer": [type(optimizer), optimizer.defaults] if optimizer else keywords.get("optimizer_cls_and_kwargs"),
    }
    # A dry run may have a model's config and not its weights, or neither.
    with suppress(TinyVError):
        record |= {"starting_weights": _weights(model, loading.get("revision"))} if run.data.model_config else {}
    return record


def _weights(model: Any, revision: str | None) -> str:
    if isinstance(model, str):
        return model_fingerprint(model, revision)
    with suppress(TinyVError, OSError):
        if model.config.name_or_path:
            return model_fingerprint(model.config.name_or_path, getattr(model.config, "_commit_hash", None))
    frozen = [weight for name, weight in model.named_parameters() if "lora_" not in name]
    return "memory " + digest([weight.detach().flatten()[:64].tolist() for weight in frozen])[:16]


def _chosen(adapter: Any) -> dict[str, Any]:
    """Only what differs from PEFT's defaults, whose number grows with its releases."""
    usual, of_the_base = (
        vars(type(adapter)()),
        ("base_model_name_or_path", "revision", "inference_mode", "peft_version"),
    )
    return {
        name: value for name, value in vars(adapter).items() if value != usual.get(name) and name not in of_the_base
    }


def _data(args: TinyVGRPOConfig, data: TrainingData, rewards: RewardList) -> dict[str, Any]:
    if not (data.problems and data.tokenizer):
        return {}
    prompt = data.prompts.record(data.tokenizer)
    routes = args.verifier_sources != "*"
    content = ((each.question, each.reference, each.source if routes else None) for each in data.problems)
    record = {name: value for name, value in prompt.items() if name not in ("chat_template", "training_frames")}
    record |= {"prompt_wording": data.prompts.frames[0], "prompts": _digest_of(data.prompts.prompts)}
    record |= {"problems": len(data.problems), "training_data": _digest_of(content), "reward_columns": None}
    if asked := {name for function in rewards.functions[1:] for name in _names_in(function)}:
        names = [name for name in data.columns if name in asked]
        record["reward_columns"] = {name: _digest_of(plain(data.column(name))) for name in names}
    return record


def _rewards(args: TinyVGRPOConfig, rewards: RewardList) -> dict[str, Any]:
    weighted = zip(rewards.weights, rewards.functions, strict=True)
    module = args.verifier_rule.partition(":")[0] if ":" in args.verifier_rule else None
    return {
        "rewards": [f"{weight:g} x {_named(function)}" for weight, function in weighted],
        "rule_code": module and _code_digest(lambda: Path(find_spec(module).origin).read_text("utf-8")),  # type: ignore[union-attr, arg-type]
    }


def _named(function: Any) -> str:
    if isinstance(function, str | torch.nn.Module):
        return Path(getattr(function, "name_or_path", None) or str(function)).name
    code = _code_of(function)
    return get_callable_name(function) + (f" ({digest(code)[:8]})" if any(code) else "")


def _code_of(function: Any) -> list[Any]:
    """With the numbers that it was made with. Its other values may be a log's path, or differ in each process."""
    if isinstance(function, partial):
        return [*_code_of(function.func), *_numbers([*function.args, *function.keywords.values()])]
    if inspect.isfunction(function):
        # A lambda's source is the whole line that it stands in.
        is_lambda = function.__name__ == "<lambda>"
        code = _instructions(function.__code__) if is_lambda else _code_digest(lambda: inspect.getsource(function))
        with suppress(ValueError):  # A variable of its closure has no value yet.
            return [code, *_numbers(inspect.getclosurevars(function).nonlocals.values())]
        return [code]
    owner = getattr(function, "__self__", function)
    # Our own follow from the settings, and their code may change with a release.
    if isinstance(owner, Grading | NamedReward):
        return []
    made_with = (getattr(owner, name, None) for name in inspect.signature(type(owner).__init__).parameters)
    return [_code_digest(lambda: inspect.getsource(type(owner))), *_numbers(made_with)]


def _numbers(values: Iterable[Any]) -> list[float]:
    return [value for value in values if isinstance(value, int | float)]


def _instructions(code: CodeType) -> list[Any]:
    constants = [_instructions(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return [code.co_code.hex(), code.co_names, plain(constants)]


def _names_in(function: Any) -> list[Any]:
    """Those by which a user's function may ask for a column: its parameters, and keys as in `kwargs["level"]`."""
    keys = function.__code__.co_consts if inspect.isfunction(function) else ()
    return [*inspect.signature(function).parameters, *keys] if callable(function) else []


def _code_digest(source: Callable[[], str]) -> str | None:
    """Comments and layout change nothing. None where there is no source, as in an interactive session."""
    try:
        return digest(ast.unparse(ast.parse(textwrap.dedent(source()))))[:8]
    except (OSError, ImportError, AttributeError, TypeError, ValueError, SyntaxError):
        return None


def _digest_of(rows: Iterable[Any]) -> str:
    return digest([digest(row) for row in rows])[:16]


def plain(value: Any) -> Any:
    """As it comes back from a JSON file. Of an object, nothing is kept that differs from one process to the next."""
    return json.loads(json.dumps(value, default=_as_json))


def _as_json(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, set | frozenset):
        return sorted(value)
    if hasattr(value, "to_dict") and not isinstance(value, type):
        return value.to_dict()
    return getattr(value, "__name__", type(value).__name__)

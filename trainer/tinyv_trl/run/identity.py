"""What a run is. Each checkpoint keeps this record, and a start that differs from it is refused."""

import ast
import inspect
import json
import logging
import textwrap
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import fields
from enum import Enum
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import torch
from trl.trainer.utils import get_callable_name

from tinyv.options import WHEN_ABSENT
from tinyv.runtime.declarations import declared
from tinyv.runtime.model_files import commit_of, model_fingerprint
from tinyv.runtime.run_folder import RECIPE_FILE
from tinyv.runtime.storage import digest
from tinyv.types import TinyVError
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.config.run_settings import SETTING_CLASSES, Recipe, default_settings
from tinyv_trl.data.training_data import TrainingData
from tinyv_trl.rewards.reward_list import RewardList
from tinyv_trl.run.checkpoints import Start, starting_point

logger = logging.getLogger(__name__)

# Defaults that have changed, or that shipped recipes once set, with the value of a run that did not record one.
# Unless the user sets them, a run keeps its own.
KEPT_BY_A_RUN = WHEN_ABSENT | {
    "decontaminate": False,
    "vllm_importance_sampling_mode": "sequence_mask",
    "cosine_min_value_wrong": -1.0,
    "soft_punish_cache": None,
    "use_bias_correction_kl": True,
}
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
BY_CONTENT = (
    *("verifier_model", "verifier_card", "verifier_threshold", "chat_template", "model_init_kwargs"),
    *("reward_weights", "prompts_per_rollout"),
)
# Even a fork can't change these, as its checkpoint brings them back or would not fit.
HELD_BY_A_CHECKPOINT = (
    *("learning_rate", "weight_decay", "adam_", "optim", "rows_per_"),
    *("starting_weights", "model_name", "adapter", "use_peft", "lora_r"),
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


class Judge(NamedTuple):
    """`is_known_as` also takes the fingerprints that earlier releases gave it."""

    fingerprint: str | None = None
    threshold: float | None = None
    is_known_as: Callable[[str], bool] = lambda _: False


class Origin(NamedTuple):
    """What only the command line knows of a run."""

    recipe: Recipe
    test_split: dict[str, Any] | None = None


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
    return record


def resolved_settings(recipe: Recipe, args: TinyVGRPOConfig) -> dict[str, Any]:
    return recipe.values | {name: getattr(args, name) for name in KEPT_BY_A_RUN}


class Identity:
    """It is taken before the trainer is built, which changes some of what it is given.

    Args:
        keywords: Those of `GRPOTrainer`, for the adapter, the quantization and the optimizer.
    """

    def __init__(
        self,
        args: TinyVGRPOConfig,
        model: Any,
        data: TrainingData,
        rewards: RewardList,
        keywords: Mapping[str, Any],
        origin: Origin | None = None,
    ) -> None:
        self._args = args
        self._as_given = _plain(resolved_settings(origin.recipe, args) if origin else _settings(args))
        self.record = _plain(
            {name: value for name, value in _settings(args).items() if name not in BY_CONTENT}
            | _batch_sizes(args)
            | _model(args, model, data, keywords)
            | _data(args, data, rewards)
            | _rewards(args, rewards)
        )
        revision = (args.model_init_kwargs or {}).get("revision")
        self._not_compared = {"model_revision": revision, "test_split": origin and origin.test_split}

    def saved(self, start: Start) -> dict[str, Any]:
        """What goes into `tinyv_policy.json`."""
        return {"forked_from": start.forked_from, "run": self.record | self._not_compared}

    def check(self, asked: str | Path | bool | None, judge: Judge | None) -> tuple[Start, list[str]]:
        """Where this run starts, and what the user should know of that. `judge` is None if it can't be had here."""
        if judge:
            self.record |= {"judge": judge.fingerprint, "threshold": judge.threshold}
        start = starting_point(Path(self._args.output_dir), asked)
        if not start.checkpoint:
            return start, []
        saved = start.record
        changes = self._changes(saved, judge)
        held = [name for name in changes if name.startswith(HELD_BY_A_CHECKPOINT)]
        if held or (changes and not start.is_fork):
            raise TinyVError(_refusal(start.checkpoint, saved, changes, held))
        notes = ["\n  ".join([f"From {start.checkpoint} on, the run changes:", *changes.values()])] if changes else []
        if "training_data" not in saved:
            unknown = ["the starting weights", "the data's content", "the code of its rewards"]
            unknown += ["the judge"] * ("judge" not in saved) + ["most settings"] * ("seed" not in saved)
            notes.append(
                f"{start.checkpoint} recorded too little to check that these are the same: {', '.join(unknown)}."
            )
        return start, notes

    def _changes(self, saved: dict[str, Any], judge: Judge | None) -> dict[str, str]:
        # An early record is part settings as they were given, and part what came of them.
        ways = [self.record] if "training_data" in saved else [self.record, self._as_given]
        same = {"verifier_threshold"} if "threshold" in saved else set()
        if judge and saved.get("judge") and judge.is_known_as(saved["judge"]):
            same |= {"judge", "verifier_model", "verifier_card"}
        if "seed" in saved:
            # A setting that it lacks was added later.
            saved = _plain(default_settings()) | KEPT_BY_A_RUN | saved
        changes = {}
        for name, was in saved.items():
            now = [way[name] for way in ways if name in way]
            if now and not (name in same or name.startswith(MAY_CHANGE)) and _or_none(was) not in map(_or_none, now):
                changes[name] = f"{name}: was {was!r:.200}, is now {now[0]!r:.200}"
        return changes


def _refusal(checkpoint: Path, saved: Mapping[str, Any], changes: Mapping[str, str], held: list[str]) -> str:
    run = checkpoint.parent
    lines = [f"{run} holds a run with other settings:", *(f"  {line}" for line in changes.values())]
    if (run / RECIPE_FILE).is_file():
        lines.append(f"To go on with the settings that it has, use --config {run / RECIPE_FILE} --output_dir {run}")
    if "starting_weights" in changes and (commit := commit_of(saved["starting_weights"])):
        lines.append(f"Its starting weights are those of model_revision {commit}.")
    if held:
        lines.append(
            f"A checkpoint would restore the old values of {', '.join(held)}. For a new run, choose another "
            f"output_dir, and to start it from the trained weights, give {checkpoint} as the model."
        )
    else:
        lines.append(
            f"To fork it with the changes, set resume_from_checkpoint to {checkpoint} and choose another output_dir. "
            "For a new run, only choose another output_dir."
        )
    return "\n".join(lines)


def _settings(args: TinyVGRPOConfig) -> dict[str, Any]:
    names = [each.name for each in fields(args) if each.init and not each.name.startswith(MAY_CHANGE)]
    # Unless it is set, bf16 follows the machine.
    return {name: getattr(args, name) for name in names} | ({} if args.was_given("bf16") else {"bf16": None})


def _batch_sizes(args: TinyVGRPOConfig) -> dict[str, int]:
    return {"rows_per_rollout": args.batching.rows_per_rollout, "rows_per_update": args.batching.rows_per_update}


def _model(args: TinyVGRPOConfig, model: Any, data: TrainingData, keywords: Mapping[str, Any]) -> dict[str, Any]:
    loading = args.model_init_kwargs or {}
    adapter = keywords.get("peft_config") or getattr(model, "active_peft_config", None)
    optimizer = (keywords.get("optimizers") or [None])[0]
    others = {name: value for name, value in loading.items() if name not in _NOT_OF_THE_WEIGHTS}
    others |= {"quantization_config": each} if (each := keywords.get("quantization_config")) else {}
    record = {
        "dtype": str(loading.get("dtype", "float32") if isinstance(model, str) else model.dtype).removeprefix("torch."),
        "model_settings": digest(_plain(others)) if others else None,
        "adapter": adapter and _chosen(adapter),
        "optimizer": [type(optimizer), optimizer.defaults] if optimizer else keywords.get("optimizer_cls_and_kwargs"),
    }
    # A dry run may have a model's config and not its weights, or neither.
    with suppress(TinyVError):
        record |= {"starting_weights": _weights(model, loading.get("revision"))} if data.model_config else {}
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
    if asked := {name for function in rewards.functions[1:] for name in _parameters(function)}:
        columns = {name: data.dataset[name][:] for name in sorted(asked & {*data.dataset.column_names})}
        for name in sorted(asked & {name for problem in data.problems for name in problem.columns} - columns.keys()):
            columns[name] = [problem.columns.get(name) for problem in data.problems]
        record["reward_columns"] = {name: _digest_of(_plain(cells)) for name, cells in columns.items()}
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
    name = get_callable_name(function)
    # A lambda's source is the whole line that it stands in.
    code = inspect.isfunction(function) and name != "<lambda>" and _code_digest(lambda: inspect.getsource(function))
    return f"{name} ({code})" if code else name


def _parameters(function: Any) -> Iterable[str]:
    """The columns that a user's function asks for by name."""
    return inspect.signature(function).parameters if callable(function) else ()


def _code_digest(source: Callable[[], str]) -> str | None:
    """Comments and layout change nothing. None where there is no source, as in an interactive session."""
    try:
        return digest(ast.unparse(ast.parse(textwrap.dedent(source()))))[:8]
    except (OSError, ImportError, AttributeError, TypeError, ValueError, SyntaxError):
        return None


def _digest_of(rows: Iterable[Any]) -> str:
    return digest([digest(row) for row in rows])[:16]


def _plain(value: Any) -> Any:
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


def _or_none(value: Any) -> Any:
    return None if value in ("", [], {}) else value

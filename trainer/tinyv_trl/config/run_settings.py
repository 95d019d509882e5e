"""A run's settings as a whole: what a recipe may say, its defaults, and the copy that the run keeps."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import yaml
from transformers import TrainerCallback
from trl import ModelConfig

from tinyv.prompting import chat_template_text
from tinyv.runtime.declarations import POSITIVE, Options, declared, defaults, option
from tinyv.runtime.run_folder import RECIPE_FILE
from tinyv.runtime.storage import FORMAT_VERSION, replacing
from tinyv.types import TinyVError
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.config.mixture import settle_data_settings
from tinyv_trl.config.recipes import read_recipe

# Settings that start with these say how a run is carried out, watched or prolonged, and not what it is.
MAY_CHANGE_ON_RESUME = (
    *("max_steps", "num_train_epochs", "output_dir", "run_name", "project", "resume_", "report_to", "disable_tqdm"),
    *("save_", "eval_", "validation_", "log", "num_completions_to_print", "hub_", "push_to_hub", "trackio_"),
    "wandb_",
    *("per_device_", "gradient_checkpointing", "ddp_", "dataloader_", "torch_", "ds3_", "use_cpu", "attn_", "debug"),
    *("vllm_gpu_", "vllm_tensor_", "vllm_enable_sleep", "vllm_server_", "vllm_group_", "vllm_max_model_length"),
    *(each.name for each in declared(TinyVGRPOConfig) if each.metadata["operational"]),
)
RESTORED_BY_A_CHECKPOINT = ("learning_rate", "weight_decay", "adam_", "optim", "model_name", "use_peft", "lora_r")


@dataclass
class ScriptSettings(Options):
    dataset_name: str | list[str] | None = option("bigmath", "A named set, a hub id, a file or a glob, or several.")
    dataset_config: str | None = option(None, "The configuration of a hub data set.")
    dataset_train_split: str | None = option(None, "The split of a hub data set.")
    reward_funcs: list[str] | None = option(None, "Rewards, by open-r1's names or as module:function.")
    wandb_entity: str | None = option(None, "The team on Weights & Biases.")
    wandb_project: str | None = option(None, "The project there.")
    wandb_run_group: str | None = option(None, "The group of runs there.")
    datasets: list[Any] | None = option(None, "A mixture, as in TRL: a path, and a fraction or a count, for each set.")
    dataset_mixture: dict[str, Any] | None = option(None, "A mixture, as in open-r1.")
    test_split_size: float | None = option(
        None, "Hold out this share, or number, of problems to validate on.", POSITIVE
    )
    streaming: bool = option(False, "TRL's key. All problems are checked before training, so it must be false.")


SETTING_CLASSES = (ScriptSettings, ModelConfig, TinyVGRPOConfig)


def read_settings(config: str | None, flags: list[str]) -> dict[str, Any]:
    """Every setting: those of the recipe and the flags, and the defaults of the rest."""
    settings = _default_settings() | read_recipe(config, flags, SETTING_CLASSES)
    ScriptSettings.of(settings)
    settle_data_settings(settings, ScriptSettings.dataset_name)
    if not settings["model_name_or_path"]:
        raise TinyVError("No model is named. Give a recipe with --config, or set model_name_or_path.")
    name = Path(config).name.removesuffix(".yaml").removesuffix(".yml") if config else "train"
    settings["output_dir"] = str(Path(settings["output_dir"] or f"runs/{name}").expanduser())
    settings["chat_template"] = chat_template_text(settings["chat_template"])
    return settings


def _default_settings() -> dict[str, Any]:
    return {
        name: value.value if isinstance(value, Enum) else value for name, value in defaults(*SETTING_CLASSES).items()
    }


def as_yaml(settings: dict[str, Any]) -> str:
    shown = {name: value for name, value in sorted(settings.items()) if name != "hub_token"}
    return yaml.safe_dump({"format_version": FORMAT_VERSION, **shown}, sort_keys=False, allow_unicode=True, width=120)


def check_same_experiment(settings: dict[str, Any], checkpoint: Path, *, named: bool) -> None:
    """Whoever names a checkpoint may change any setting that will then take effect."""
    path = checkpoint.parent / RECIPE_FILE
    # A setting that the run's recipe lacks was added later, and had its default.
    saved = _default_settings() | read_recipe(str(path), [], SETTING_CLASSES) if path.is_file() else {}
    changed = [name for name in saved if saved[name] != settings[name] and not name.startswith(MAY_CHANGE_ON_RESUME)]
    if saved.get("decontaminate") and saved["validation_benchmarks"] != settings["validation_benchmarks"]:
        # They then decide which problems are trained on.
        changed.append("validation_benchmarks")
    advice = (
        f"To go on with the settings that it has, use --config {path} --output_dir {checkpoint.parent}\n"
        "Or choose another output_dir or, to go on with the new settings, name a checkpoint in resume_from_checkpoint."
    )
    if named:
        changed = [name for name in changed if name.startswith(RESTORED_BY_A_CHECKPOINT)]
        advice = "The checkpoint would restore the old values. For a new run from its weights, use model_name_or_path."
    if changed:
        differences = "".join(f"  {name}: was {saved[name]!r}, is now {settings[name]!r}\n" for name in changed)
        raise TinyVError(f"{checkpoint.parent} holds a run with other settings:\n{differences}{advice}")


class KeepRecipe(TrainerCallback):
    """Only once training begins, so that a start that is refused leaves the earlier recipe in place."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            with replacing(Path(args.output_dir) / RECIPE_FILE) as file:
                file.write(as_yaml(self._settings | {"resume_from_checkpoint": None}))

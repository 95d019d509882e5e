"""A run's settings as a whole, as the command line gives them."""

import logging
from collections.abc import Mapping, Sequence
from enum import Enum
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import yaml
from trl import ModelConfig

from tinyv.prompting import chat_template_text
from tinyv.runtime.declarations import defaults
from tinyv.runtime.storage import FORMAT_VERSION
from tinyv.types import TinyVError
from tinyv_trl.config.batching import Batching, plan_batches
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.config.mixture import mixture_of
from tinyv_trl.config.options import ScriptSettings
from tinyv_trl.config.recipes import build, read_recipe

logger = logging.getLogger(__name__)

SETTING_CLASSES = (ScriptSettings, ModelConfig, TinyVGRPOConfig)


class Recipe:
    """`given` are the settings of its files and flags, and `values` also has the defaults of the rest."""

    def __init__(self, given: Mapping[str, Any], name: str | None = None) -> None:
        self.name, self.given = name, dict(given)
        self.script, self.model = ScriptSettings.of(given), build(ModelConfig, self.given)
        self.mixture = mixture_of(self.script)
        if not self.model.model_name_or_path:
            raise TinyVError("No model is named. Give a recipe with --config, or set model_name_or_path.")
        if self.script.streaming:
            raise TinyVError("streaming must be false, as all the problems are read and checked before training.")
        if self.mixture:
            if self.script.dataset_name not in (None, ScriptSettings.dataset_name):
                logger.warning("The mixture is trained on, and dataset_name %s is not.", self.script.dataset_name)
            self.given["dataset_name"] = None
        elif not self.script.dataset_name:
            raise TinyVError("No data is named. Set dataset_name, or datasets for a mixture.")
        stem = Path(name).name.removesuffix(".yaml").removesuffix(".yml") if name else "train"
        self.given["output_dir"] = str(Path(given.get("output_dir") or f"runs/{stem}").expanduser())
        self.given["chat_template"] = chat_template_text(given.get("chat_template"))
        self.values = default_settings() | self.given
        # As attributes, before TRL has checked them or started a process group.
        self.unchecked: Any = SimpleNamespace(**self.values)

    @classmethod
    def read(cls, config: str | None, flags: Sequence[str] = ()) -> Self:
        return cls(read_recipe(config, flags, SETTING_CLASSES), config)

    def batching(self, devices: int) -> Batching:
        return plan_batches(self.unchecked, devices)

    def arguments(self, **changes: Any) -> TinyVGRPOConfig:
        """Building them joins the other ranks."""
        model = self.model
        loading = {
            "revision": model.model_revision,
            "dtype": model.dtype,
            "attn_implementation": model.attn_implementation,
        }
        loading |= self.given.get("model_init_kwargs") or {}
        return build(TinyVGRPOConfig, self.given | {"model_init_kwargs": loading} | changes)


def default_settings() -> dict[str, Any]:
    return {
        name: value.value if isinstance(value, Enum) else value for name, value in defaults(*SETTING_CLASSES).items()
    }


def as_yaml(settings: Mapping[str, Any]) -> str:
    shown = {name: value for name, value in sorted(settings.items()) if name != "hub_token"}
    return yaml.safe_dump({"format_version": FORMAT_VERSION, **shown}, sort_keys=False, allow_unicode=True, width=120)

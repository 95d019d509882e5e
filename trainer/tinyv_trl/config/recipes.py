"""Recipes: YAML files that may extend each other, overridden by flags."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal, TypeVar

from tinyv.runtime.declarations import check_names, option_types
from tinyv.runtime.option_values import flag_value, read_yaml, typed_value
from tinyv.types import TinyVError
from tinyv_trl.config.open_r1 import translated
from tinyv_trl.config.rewards import unknown_rewards
from tinyv_trl.config.shipped import find_file

Settings = TypeVar("Settings")

# Ways to say one thing. The one that a later file or a flag uses replaces the others.
ALTERNATIVES = [
    ("prompts_per_rollout", "generation_batch_size", "steps_per_generation"),
    ("rows_per_update", "gradient_accumulation_steps"),
    ("max_steps", "num_train_epochs"),
    ("dataset_name", "datasets", "dataset_mixture"),
]
# TRL takes any text for these, and some of them fail only at the first update.
CHOICES = {
    "loss_type": ("grpo", "dapo", "bnpo", "dr_grpo", "cispo", "sapo", "luspo", "vespo"),
    "scale_rewards": ("group", "batch", "none"),
    "importance_sampling_level": ("token", "sequence"),
    "multi_objective_aggregation": ("sum_then_normalize", "normalize_then_sum"),
    "vllm_mode": ("colocate", "server"),
    "vllm_importance_sampling_mode": ("token_truncate", "token_mask", "sequence_truncate", "sequence_mask"),
    "dtype": ("auto", "bfloat16", "float16", "float32", None),
}


def read_recipe(config: str | None, flags: Sequence[str], classes: Sequence[type]) -> dict[str, Any]:
    """The settings that the recipe and the flags give, checked against the fields of the dataclasses.

    All that is wrong with them is reported at once.
    """
    types = _setting_types(classes)
    layers = [*(_file_layers(find_file(config, "recipes")) if config else []), ("The command line", _flags(flags))]
    values: dict[str, Any] = {}
    faults: list[str] = []
    for origin, given in layers:
        layer = _typed_layer(origin, given, types, faults)
        for names in ALTERNATIVES:
            if any(layer.get(name) is not None for name in names):
                values = {name: value for name, value in values.items() if name not in names}
        for name, value in layer.items():
            earlier = values.get(name)
            values[name] = earlier | value if isinstance(earlier, dict) and isinstance(value, dict) else value
    faults += unknown_rewards(values.get("reward_funcs") or [])
    if faults:
        raise TinyVError("\n  ".join([f"{len(faults)} settings can't be used:"] * (len(faults) > 1) + faults))
    return values


def build(settings_class: type[Settings], values: dict[str, Any]) -> Settings:
    """The dataclass, from its share of the values."""
    names = {setting.name for setting in fields(settings_class)}  # type: ignore[arg-type]
    try:
        return settings_class(**{name: value for name, value in values.items() if name in names})
    except TinyVError:
        raise
    except ValueError as error:
        raise TinyVError(str(error)) from error


def _typed_layer(origin: str, given: dict[str, Any], types: dict[str, Any], faults: list[str]) -> dict[str, Any]:
    """What can't be used is added to `faults`."""
    layer = {}
    for key in given:
        try:
            if (setting := translated(origin, key, given[key], types)) is None:
                continue
            name, raw = setting
            check_names([name], types, "there is no setting")
            if name != key and name in given:
                raise TinyVError(f"{key} and {name} are one setting. Keep one of them.")
            raw = flag_value(key, raw, types[name]) if isinstance(raw, tuple) else raw
            layer[name] = typed_value(key, raw, types[name])
        except TinyVError as error:
            faults.append(f"{origin}: {error}")
    return layer


def _setting_types(classes: Sequence[type]) -> dict[str, Any]:
    types = {name: annotation for kind in classes for name, annotation in option_types(kind).items()}
    # Only GRPO's loss has these choices.
    choices = {name: allowed for name, allowed in CHOICES.items() if name != "loss_type" or "num_generations" in types}
    return types | {name: Literal[allowed] for name, allowed in choices.items() if name in types}


def _file_layers(path: Path, extended_by: tuple[Path, ...] = ()) -> Iterator[tuple[str, dict[str, Any]]]:
    """The files that `path` extends, and then its own settings."""
    if path.resolve() in extended_by:
        raise TinyVError(f"Recipes extend each other in a circle: {' -> '.join(map(str, [*extended_by, path]))}")
    layer = read_yaml(path)
    parents = layer.pop("extends", None) or []
    for parent in parents if isinstance(parents, list) else [parents]:
        yield from _file_layers(find_file(str(parent), "recipes", path.parent), (*extended_by, path.resolve()))
    yield str(path), layer


def _flags(words: Sequence[str]) -> dict[str, Any]:
    given: dict[str, list[str]] = {}
    name = None
    for word in words:
        if word.startswith("--"):
            flag, equals, value = word[2:].partition("=")
            name = flag.replace("-", "_")
            given[name] = [value] if equals else []
        elif name is None:
            raise TinyVError(f"{word!r} follows no flag. Settings are given as --name value.")
        else:
            given[name].append(word)
    return {name: None if texts in (["null"], ["None"]) else tuple(texts) for name, texts in given.items()}

"""A setting's value is read by the setting's type, not by YAML's guess: `no` and `1e-6` mean what they seem to."""

import re
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import yaml
from pydantic import ConfigDict, TypeAdapter, ValidationError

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
_DESCRIPTIONS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "a mapping",
    NoneType: "null",
}


class RecipeLoader(yaml.SafeLoader):
    """Inside a mapping there is no type to go by, so YAML must be taught that 1e-6 is a number."""


RecipeLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def setting_types(classes: Sequence[type]) -> dict[str, Any]:
    types: dict[str, Any] = {}
    for settings_class in classes:
        hints = get_type_hints(settings_class)
        types |= {setting.name: hints[setting.name] for setting in fields(settings_class) if setting.init}
    # Only GRPO's loss has these choices.
    choices = {name: allowed for name, allowed in CHOICES.items() if name != "loss_type" or "num_generations" in types}
    return types | {name: Literal[allowed] for name, allowed in choices.items() if name in types}


def untyped_value(node: Any) -> Any:
    """Scalars stay the text that was typed."""
    if isinstance(node, yaml.ScalarNode):
        is_null = node.tag.endswith(":null") or (node.value == "None" and not node.style)
        return None if is_null else node.value
    if isinstance(node, yaml.SequenceNode):
        return [untyped_value(item) for item in node.value]
    return RecipeLoader("").construct_document(node)


def typed_value(name: str, raw: Any, annotation: Any) -> Any:
    """`raw` comes from `untyped_value`, or is a tuple of the words after a flag."""
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    if any(_is_enum(option) for option in options):
        options = tuple(option for option in options if option is not str)
    # Objects such as parallelism_config can be given from Python only.
    options = tuple(option for option in options if not is_dataclass(option))
    kinds = [get_origin(option) or option for option in options]
    if isinstance(raw, tuple):
        raw = _flag_value(name, raw, kinds)
    if isinstance(raw, str) and list in kinds and str not in kinds:
        raw = [raw]
    # For `int | str` the text "128" is the number.
    for option in sorted(options, key=lambda option: option is not int):
        try:
            config = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
            value = TypeAdapter(option, config=config).validate_python(raw)
        except ValidationError:
            continue
        if isinstance(value, float) and raw.isdecimal():
            return int(raw)
        return value.value if isinstance(value, Enum) else value
    shown = "empty" if raw is None else repr(raw)
    raise ValueError(f"{name} is {shown}, and must be {' or '.join(map(_description, options))}.")


def _flag_value(name: str, words: tuple[str, ...], kinds: list[Any]) -> Any:
    if not words:
        if bool not in kinds:
            raise ValueError(f"--{name} needs a value.")
        return "true"
    if len(words) > 1:
        return list(words)
    if (dict in kinds and words[0].startswith("{")) or (list in kinds and words[0].startswith("[")):
        try:
            return untyped_value(yaml.compose(words[0], RecipeLoader))
        except yaml.YAMLError as error:
            raise ValueError(f"--{name} is not valid JSON or YAML: {error}") from None
    return words[0]


def _is_enum(option: Any) -> bool:
    return isinstance(option, type) and issubclass(option, Enum)


def _description(option: Any) -> str:
    if _is_enum(option):
        return f"one of {', '.join(member.value for member in option)}"
    if get_origin(option) is Literal:
        return f"one of {', '.join(map(str, get_args(option)))}"
    return _DESCRIPTIONS.get(get_origin(option) or option, str(option))

"""Recipes: YAML files that may extend each other, overridden by flags."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import yaml

from tinyv.runtime.storage import check_format_version
from tinyv.types import TinyVError
from tinyv_trl.config.recipe_values import RecipeLoader, setting_types, typed_value, untyped_value
from tinyv_trl.config.shipped import find_file

Settings = TypeVar("Settings")

# Ways to say one thing. The one that a later file or a flag uses replaces the others.
ALTERNATIVES = [
    ("prompts_per_rollout", "generation_batch_size", "steps_per_generation"),
    ("rows_per_update", "gradient_accumulation_steps"),
    ("max_steps", "num_train_epochs"),
]


def read_recipe(config: str | None, flags: Sequence[str], classes: Sequence[type]) -> dict[str, Any]:
    """The settings that the recipe and the flags give, checked against the fields of the dataclasses."""
    types = setting_types(classes)
    layers = [*(_file_layers(find_file(config, "recipes")) if config else []), ("The command line", _flags(flags))]
    values: dict[str, Any] = {}
    for origin, layer in layers:
        for names in ALTERNATIVES:
            if any(layer.get(name) is not None for name in names):
                values = {name: value for name, value in values.items() if name not in names}
        for name, raw in layer.items():
            if name not in types:
                nearest = get_close_matches(name.lower(), types, n=1, cutoff=0)[0]
                raise TinyVError(f"{origin}: there is no setting {name!r}. Did you mean {nearest!r}?")
            try:
                value = typed_value(name, raw, types[name])
            except ValueError as error:
                raise TinyVError(f"{origin}: {error}") from None
            earlier = values.get(name)
            values[name] = earlier | value if isinstance(earlier, dict) and isinstance(value, dict) else value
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


def _file_layers(path: Path, extended_by: tuple[Path, ...] = ()) -> Iterator[tuple[str, dict[str, Any]]]:
    """The files that `path` extends, and then its own settings."""
    if path.resolve() in extended_by:
        raise TinyVError(f"Recipes extend each other in a circle: {' -> '.join(map(str, [*extended_by, path]))}")
    layer = _read_file(path)
    version = str(layer.pop("format_version", 1))
    check_format_version(int(version) if version.isdecimal() else version, str(path))
    parents = layer.pop("extends", None) or []
    for parent in parents if isinstance(parents, list) else [parents]:
        yield from _file_layers(find_file(str(parent), "recipes", path.parent), (*extended_by, path.resolve()))
    yield str(path), layer


def _read_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            document = yaml.compose(file, RecipeLoader)
        if not isinstance(document, yaml.MappingNode):
            raise TinyVError(f"{path} should have a line `setting: value` for each setting.")
        layer = {}
        for key, node in document.value:
            name = str(key.value).replace("-", "_")
            if name in layer:
                raise TinyVError(f"{path}, line {key.start_mark.line + 1}: {name} is set a second time.")
            layer[name] = untyped_value(node)
    except yaml.YAMLError as error:
        pasted = "\N{NO-BREAK SPACE}".encode() in path.read_bytes()
        hint = "\nIt has no-break spaces, as text pasted from a page does. Use plain ones." * pasted
        raise TinyVError(f"{path} is not valid YAML: {error}{hint}") from None
    return layer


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

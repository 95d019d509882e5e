"""An option's value is read by the option's type, not by YAML's guess: `no` and `1e-6` mean what they seem to."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import yaml
from pydantic import ConfigDict, TypeAdapter, ValidationError

from tinyv.runtime.storage import check_format_version
from tinyv.types import TinyVError

_DESCRIPTIONS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "a mapping",
    NoneType: "null",
}


class _Loader(yaml.SafeLoader):
    """Inside a mapping there is no type to go by, so YAML must be taught that 1e-6 is a number."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def read_yaml(path: Path) -> dict[str, Any]:
    """A file of `name: value` lines, whose scalars stay the text that was typed."""
    try:
        with path.open("rb") as file:
            document = yaml.compose(file, _Loader)
        if not isinstance(document, yaml.MappingNode):
            raise TinyVError(f"{path} should have a line `setting: value` for each setting.")
        values = {}
        for key, node in document.value:
            name = str(key.value).replace("-", "_")
            if name in values:
                raise TinyVError(f"{path}, line {key.start_mark.line + 1}: {name} is set a second time.")
            values[name] = _untyped_value(node)
    except yaml.YAMLError as error:
        pasted = "\N{NO-BREAK SPACE}".encode() in path.read_bytes()
        hint = "\nIt has no-break spaces, as text pasted from a page does. Use plain ones." * pasted
        raise TinyVError(f"{path} is not valid YAML: {error}{hint}") from None
    version = str(values.pop("format_version", 1))
    check_format_version(int(version) if version.isdecimal() else version, str(path))
    return values


def members(annotation: Any) -> dict[Any, Any]:
    """The types that an annotation allows, each with its plain kind: `list` for `list[int]`."""
    allowed = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    has_enum = any(map(_is_enum, allowed))
    # Objects such as parallelism_config can be given from Python only.
    return {
        each: get_origin(each) or each for each in allowed if not (is_dataclass(each) or (has_enum and each is str))
    }


def typed_value(name: str, raw: Any, annotation: Any, expected: str | None = None) -> Any:
    """`raw` is what a file, a flag or Python gave. `expected` describes a right value, in place of the type."""
    allowed = members(annotation)
    kinds = allowed.values()
    if isinstance(raw, os.PathLike):
        raw = os.fspath(raw)
    if isinstance(raw, str) and str not in kinds:
        if _is_written_out(name, raw, kinds):
            raw = _parsed(name, raw)
        elif list in kinds:
            raw = [raw]
        elif not raw and Literal in kinds:
            raw = None
    # For `int | str` the text "128" is the number.
    for member in sorted(allowed, key=lambda member: member is not int):
        try:
            value = _adapter(member).validate_python(raw)
        except ValidationError:
            continue
        if isinstance(value, float) and str(raw).isdecimal():
            return int(raw)
        return value.value if isinstance(value, Enum) else value
    shown = "empty" if raw is None else raw if str(raw) in ("nan", "inf") else repr(raw)
    raise TinyVError(f"{name} is {shown}, and must be {expected or ' or '.join(map(_description, allowed))}.")


def flag_value(name: str, words: Sequence[str], annotation: Any) -> Any:
    """What the words after a flag give to `typed_value`."""
    kinds = members(annotation).values()
    if not words and bool not in kinds:
        raise TinyVError(f"--{name} needs a value.")
    if len(words) != 1:
        return list(words) or "true"
    if _is_written_out(name, words[0], kinds):
        return _parsed(name, words[0])
    return words[0]


def _is_written_out(name: str, text: str, kinds: Collection[Any]) -> bool:
    """Whether the text is a mapping or a list. A stop string such as [END] has brackets of its own."""
    list_openings = ('["', "['", "[]") if name == "stop_strings" else "["
    return (dict in kinds and text.startswith("{")) or (list in kinds and text.startswith(list_openings))


def _parsed(name: str, text: str) -> Any:
    try:
        return _untyped_value(yaml.compose(text, _Loader))
    except yaml.YAMLError as error:
        raise TinyVError(f"{name} is not valid JSON or YAML: {error}") from None


def _untyped_value(node: Any) -> Any:
    if isinstance(node, yaml.ScalarNode):
        is_null = node.tag.endswith(":null") or (node.value == "None" and not node.style)
        return None if is_null else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_untyped_value(item) for item in node.value]
    return _Loader("").construct_document(node)


@cache
def _adapter(member: Any) -> TypeAdapter[Any]:
    return TypeAdapter(member, config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False))


def _is_enum(member: Any) -> bool:
    return isinstance(member, type) and issubclass(member, Enum)


def _description(member: Any) -> str:
    if _is_enum(member):
        return f"one of {', '.join(each.value for each in member)}"
    if get_origin(member) is Literal:
        return f"one of {', '.join(map(str, get_args(member)))}"
    return _DESCRIPTIONS.get(get_origin(member) or member, str(member))

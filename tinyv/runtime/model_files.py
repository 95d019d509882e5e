"""A model's files, in its folder or on the hub."""

import re
from pathlib import Path

from tinyv.types import TinyVError


def model_file(model: str, name: str, revision: str | None = None) -> Path | None:
    from transformers.utils import cached_file

    found = cached_file(
        model,
        name,
        revision=revision,
        _raise_exceptions_for_missing_entries=False,
        _raise_exceptions_for_connection_errors=False,
    )
    return Path(found) if found else None


def check_model_name(name: str, model: str) -> None:
    """Catch a mistyped folder before the hub is asked for it."""
    path = Path(model)
    if not path.is_dir() and not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", model):
        raise TinyVError(f"{name} is {model!r}, which is neither a folder nor a hub id.")
    if path.is_dir() and not any((path / file).is_file() for file in ("config.json", "adapter_config.json")):
        raise TinyVError(f"{name} is the folder {model}, which holds no model: it has no config.json.")

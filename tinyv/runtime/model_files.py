"""A file that a model may or may not have, in its folder or on the hub."""

from pathlib import Path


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

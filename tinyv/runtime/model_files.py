"""A model's files, in its folder or on the hub."""

import hashlib
import re
from pathlib import Path

from tinyv.types import TinyVError

WEIGHT_FILES = ("*.safetensors", "*model*.bin")
FINGERPRINT_BLOCKS = 256
_COMMIT = "commit "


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


def weight_files(folder: Path) -> list[Path]:
    return sorted(path for pattern in WEIGHT_FILES for path in folder.glob(pattern))


def model_fingerprint(model: str, revision: str | None = None) -> str:
    """Which weights these are: a folder's by their content, and a hub model's by the commit that `revision` names."""
    if (folder := Path(model)).is_dir():
        if not weight_files(folder):
            raise TinyVError(f"The folder {model} holds no weights: it has no {' or '.join(WEIGHT_FILES)}.")
        return weights_fingerprint(folder)
    config = model_file(model, "config.json", revision) or model_file(model, "adapter_config.json", revision)
    if config is None:
        raise TinyVError(f"{model} is not a folder, and the hub gave no config.json for it.")
    return _COMMIT + config.parent.name


def commit_of(fingerprint: str) -> str | None:
    """The revision that gives those weights again, wherever its branch or tag has moved since. None for a folder's."""
    return fingerprint.removeprefix(_COMMIT) if fingerprint.startswith(_COMMIT) else None


def is_comparable(first: str, second: str) -> bool:
    """Whether both are of folders or both of commits, so that they differ only if the weights may."""
    return any(re.fullmatch(kind, first) and re.fullmatch(kind, second) for kind in (r"\w+", rf"{_COMMIT}\w+"))


def weights_fingerprint(folder: Path) -> str:
    """Of blocks spread through each file: training changes them, copying does not, and it takes no time.

    Stored files hold these, so it must never change.
    """
    digest = hashlib.sha256()
    for path in weight_files(folder):
        size = path.stat().st_size
        with path.open("rb") as file:
            for block in range(FINGERPRINT_BLOCKS):
                file.seek(size * block // FINGERPRINT_BLOCKS)
                digest.update(file.read(4096))
    return digest.hexdigest()[:16]

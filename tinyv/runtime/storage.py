"""Files that are written for later use: versioned, and never seen half-written."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from tinyv.types import TinyVError

FORMAT_VERSION = 1
LOCK_FILE = ".lock"


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Write a text file that takes the place of `path` only when it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with draft.open("w", encoding="utf-8") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only process that writes to this folder."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / LOCK_FILE, blocking=False).acquire()
    except Timeout:
        raise TinyVError(f"Another process is writing to {folder}. Choose another folder, or wait for it.") from None
    with held:
        yield


def write_document(path: Path, content: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        json.dump({"format_version": FORMAT_VERSION, **content}, file, indent=2, default=str)
        file.write("\n")


def read_document(path: Path) -> dict[str, Any]:
    return _parse(path.read_bytes(), str(path))


def record_line(record: Mapping[str, Any]) -> str:
    """One line of a JSON Lines log."""
    return json.dumps({**record, "format_version": FORMAT_VERSION}, default=str) + "\n"


def append_records(path: Path, records: Iterable[Mapping[str, Any]]) -> None:
    """Add to a log, first dropping the torn last line that a kill may have left."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        if file.read(1) not in (b"", b"\n"):
            file.seek(0)
            file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))
        file.writelines(record_line(record).encode() for record in records)


def read_records(path: Path) -> Iterator[dict[str, Any]]:
    """The records of a log, without the torn last line that a kill may have left."""
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if line.endswith(b"\n") and line.strip():
                yield _parse(line, f"{path}, line {number}")


def _parse(raw: bytes, where: str) -> dict[str, Any]:
    try:
        content = json.loads(raw)
    except ValueError as error:
        raise TinyVError(f"{where} is not valid JSON: {error}") from error
    if not isinstance(content, dict):
        raise TinyVError(f"{where} should hold a JSON object, not a {type(content).__name__}.")
    check_format_version(content.pop("format_version", FORMAT_VERSION), where)
    return content


def check_format_version(version: object, where: str) -> None:
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise TinyVError(
            f"{where} has format version {version!r}, and this release reads up to {FORMAT_VERSION}. Upgrade tinyv."
        )


def digest(*content: object) -> str:
    """A short key for the content. Stored files hold these, so it must never change."""
    return hashlib.blake2b(json.dumps(content).encode(), digest_size=16).hexdigest()

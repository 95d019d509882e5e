"""Telling a complete checkpoint from one that a kill or a failed copy cut short."""

import logging
from pathlib import Path
from typing import Any

from tinyv.runtime.run_folder import POLICY_FILE, checkpoints
from tinyv.runtime.storage import read_document, write_document
from tinyv.types import TinyVError

logger = logging.getLogger(__name__)


def seal(folder: Path, policy: dict[str, Any]) -> None:
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != POLICY_FILE]
    sizes = {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}
    write_document(folder / POLICY_FILE, policy | {"files": sizes})


def defect(folder: Path) -> str | None:
    """Why training can't go on from this checkpoint."""
    if not (folder / POLICY_FILE).is_file():
        return "it was not written to the end"
    for name, size in read_document(folder / POLICY_FILE).get("files", {}).items():
        path = folder / name
        # People do edit a config or a model card.
        if not path.is_file() or (path.stat().st_size != size and not _is_text(path)):
            return f"its {name} is missing or cut short"
    return None


def last_complete_checkpoint(run: Path) -> tuple[int, Path] | None:
    for step, folder in reversed(checkpoints(run).items()):
        if (reason := defect(folder)) is None:
            return step, folder
        logger.warning("Passing over %s: %s.", folder, reason)
    return None


def starting_point(run: Path, asked: str | Path | bool | None) -> str | None:
    """The checkpoint to resume from: the one asked for, else the last complete one."""
    if isinstance(asked, str | Path) and str(asked).lower() not in ("true", "false"):
        if not (Path(asked) / "trainer_state.json").is_file():
            raise TinyVError(f"resume_from_checkpoint is {asked}, which is not a checkpoint's folder.")
        return str(asked)
    last = last_complete_checkpoint(run)
    if last and str(asked).lower() == "false":
        raise TinyVError(f"{run} holds the checkpoints of a run. To start afresh, choose another output_dir.")
    if not last and (run / POLICY_FILE).is_file():
        raise TinyVError(f"{run} holds a finished model, and no checkpoint to go on from. Choose another output_dir.")
    # Before the first update there is nothing to restore, and DeepSpeed can't load an optimizer that never stepped.
    return str(last[1]) if last and last[0] > 0 else None


def _is_text(path: Path) -> bool:
    return path.suffix in (".json", ".md", ".jinja") and path.name != "trainer_state.json"

"""Which checkpoint a start goes on from, and telling a complete one from one that a kill or a failed copy cut short."""

from pathlib import Path
from typing import Any, NamedTuple

from tinyv.runtime.run_folder import POLICY_FILE, checkpoints, run_record
from tinyv.runtime.storage import digest, read_document, write_document
from tinyv.types import TinyVError

STATE_FILE = "trainer_state.json"
_SWITCH = ("true", "false")


class Start(NamedTuple):
    """A fork goes on from a checkpoint that the user has named, and may have `changed` parts of its record.

    `forked_from` marks the last such checkpoint. Later ones keep the mark, so that a repeated command is no new fork.
    """

    checkpoint: Path | None = None
    is_fork: bool = False
    forked_from: dict[str, str] | None = None
    changed: tuple[str, ...] = ()

    @property
    def step(self) -> int:
        return read_document(self.checkpoint / STATE_FILE)["global_step"] if self.checkpoint else 0

    @property
    def record(self) -> dict[str, Any]:
        return run_record(self.checkpoint) if self.checkpoint else {}


def seal(folder: Path, policy: dict[str, Any]) -> None:
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != POLICY_FILE]
    sizes = {path.relative_to(folder).as_posix(): path.stat().st_size for path in files}
    write_document(folder / POLICY_FILE, policy | {"files": sizes})


def defect(folder: Path) -> str | None:
    """Why this checkpoint is not complete."""
    if not (folder / POLICY_FILE).is_file():
        return "it was not written to the end"
    for name, size in read_document(folder / POLICY_FILE).get("files", {}).items():
        path = folder / name
        # People do edit a config or a model card.
        if not path.is_file() or (path.stat().st_size != size and not _is_text(path)):
            return f"its {name} is missing or cut short"
    return None


def last_complete_checkpoint(run: Path) -> Path | None:
    return next((folder for folder in reversed(checkpoints(run).values()) if not defect(folder)), None)


def starting_point(run: Path, asked: str | Path | bool | None) -> Start:
    """The last complete checkpoint in `run`, unless `asked` names one that the run has not yet gone on from."""
    last = last_complete_checkpoint(run)
    origin = read_document(last / POLICY_FILE).get("forked_from") if last else None
    named = Path(asked).expanduser() if isinstance(asked, str | Path) and str(asked).lower() not in _SWITCH else None
    if named and not (origin and _is_marked_by(origin, named)):
        start = _fork(run, named, last)
    elif last and str(asked).lower() == "false":
        raise TinyVError(f"{run} holds the checkpoints of a run. To start afresh, choose another output_dir.")
    elif not last and (run / POLICY_FILE).is_file():
        raise TinyVError(f"{run} holds a finished model, and no checkpoint to go on from. Choose another output_dir.")
    else:
        # Before the first update there is nothing to restore, and DeepSpeed can't load an optimizer that never stepped.
        start = Start(last, False, origin) if last and last.name != "checkpoint-0" else Start()
    if start.checkpoint and not any(start.checkpoint.glob("rng_state*.pth")):
        raise TinyVError(
            f"{start.checkpoint} has only the model, as with save_only_model, so the optimizer and the schedule would "
            "start again. For a new run from its weights, give it as the model, and choose another output_dir."
        )
    return start


def _fork(run: Path, named: Path, last: Path | None) -> Start:
    if not (named / STATE_FILE).is_file():
        raise TinyVError(f"resume_from_checkpoint is {named}, which is not a checkpoint's folder.")
    # Another trainer's checkpoint has no list of its files.
    if (named / POLICY_FILE).is_file() and (reason := defect(named)):
        raise TinyVError(f"resume_from_checkpoint is {named}, and {reason}.")
    is_taken = last or (run / POLICY_FILE).is_file()
    is_own = run.resolve() in named.resolve().parents or (last and run_record(last) == run_record(named))
    if is_taken and not is_own:
        raise TinyVError(f"{run} holds another run than that of {named}. Choose another output_dir.")
    return Start(named, True, _mark(named))


def _mark(checkpoint: Path) -> dict[str, str]:
    """Digests, as the mark is uploaded with a model."""
    state = checkpoint / STATE_FILE
    return {"path": digest(str(checkpoint.resolve()))} | (
        {"state": digest(state.read_text())} if state.is_file() else {}
    )


def _is_marked_by(origin: dict[str, str], checkpoint: Path) -> bool:
    """By its content or, once `save_total_limit` has deleted it, by its path."""
    mark = _mark(checkpoint)
    key = "state" if "state" in mark else "path"
    return mark[key] == origin[key]


def _is_text(path: Path) -> bool:
    return path.suffix in (".json", ".md", ".jinja") and path.name != STATE_FILE

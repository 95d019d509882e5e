"""A folder for the trial that is removed however the trial ends."""

import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from accelerate.utils import gather_object

from tinyv.types import TinyVError
from tinyv_trl.run.disk import nearest_folder
from tinyv_trl.run.ranks import on_every_rank

# It acts when the rank sends a line or dies. A rank that is killed, for memory or by its launcher, runs no
# `finally`, and the folder may hold a checkpoint of 100 GB.
_REMOVER = "import shutil, sys; sys.stdin.readline(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextmanager
def scratch_folder(run: Path, is_first_rank: bool) -> Iterator[Path]:
    """One for all ranks, on the disk that the run would write to."""
    folder = nearest_folder(run) / f"tinyv-check-{gather_object([uuid.uuid4().hex[:12]])[0]}"
    command = [sys.executable, "-I", "-S", "-c", _REMOVER, str(folder)]
    remover = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    try:
        on_every_rank(lambda: _make(folder, run) if is_first_rank else None)
        on_every_rank(lambda: _see(folder, run))
        yield folder
    finally:
        # A line and not the pipe's end, which a data loader's forked workers may hold open.
        remover.communicate(b"\n")


def _make(folder: Path, run: Path) -> None:
    try:
        folder.mkdir()
    except OSError as error:
        raise TinyVError(
            f"output_dir is {run}, and nothing can be written in {folder.parent}: {error.strerror}. Choose another."
        ) from error


def _see(folder: Path, run: Path) -> None:
    if not folder.is_dir():
        raise TinyVError(f"The nodes do not share output_dir {run}. Choose one on a file system that all can see.")

"""A write that fails for want of space ends a run with a plain message, and with its last checkpoint as it was."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tinyv.runtime.run_folder import POLICY_FILE, checkpoints
from tinyv.types import TinyVError
from tinyv_trl.planning.disk import free_bytes, in_units
from tinyv_trl.run.checkpoints import last_complete_checkpoint

# Python, safetensors and tokenizers each raise their own kind of error, with the system's words in it.
_NO_SPACE = re.compile("|".join(os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)))
# torch.save gives no cause.
_TORCH_FAILED = re.compile(r"PytorchStreamWriter failed|inline_container\.cc.* unexpected pos|iostream error")


class WriteFailed(TinyVError):
    """`cause` is the message's first sentence, without the advice on resuming."""

    cause: str


@contextmanager
def explaining_failed_writes(run: Path, folder: Path | None = None) -> Iterator[None]:
    """`folder` is what is being written, if that is not the run's."""
    earlier = checkpoints(run)
    try:
        yield
    # A sharded checkpoint's error is not an Exception.
    except BaseException as error:
        found = _NO_SPACE.search(str(error))
        if isinstance(error, WriteFailed) or not (found or _TORCH_FAILED.search(str(error))):
            raise
        place = getattr(error, "filename", None) or folder or run
        reason = found[0] if found else "the disk or your quota is full, or the disk failed"
        cause = f"Writing to {place} failed: {reason}. {in_units(free_bytes(Path(place)))} was free there."
        for step, checkpoint in checkpoints(run).items():
            if step not in earlier and not (checkpoint / POLICY_FILE).exists():
                # It holds the space that a resume needs.
                shutil.rmtree(checkpoint, ignore_errors=True)
        last = last_complete_checkpoint(run)
        failure = WriteFailed(
            f"{cause} {f'{last[1]} is intact' if last else 'There is no checkpoint yet'}. Free some space, or lower "
            f"save_total_limit, and the same command {'goes on from there' if last else 'starts again'}."
        )
        failure.cause = cause
        raise failure from error

"""A judge in a child process on this rank's device.

There it shares no seed, allocator or process group with the policy's engine, ZeRO-3 can't partition it,
and it can be restarted when it dies.
"""

import logging
import os
import signal
import socket
import struct
import subprocess
import sys
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from tinyv.judge.prompt import Triple
from tinyv.judge.reading import FAILED, Judgement
from tinyv.judge.spec import JudgeSpec
from tinyv.options import VerifierOptions
from tinyv.runtime.processes import standalone_environment
from tinyv.types import JudgeError

logger = logging.getLogger(__name__)

ATTEMPTS = 3
# The first start may have to download the weights. Collectives give up after 30 minutes.
FIRST_START_SECONDS = 25 * 60
QUIET_DEFAULTS = {"VLLM_LOGGING_LEVEL": "WARNING", "VLLM_NO_USAGE_STATS": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}


class ColocatedBackend:
    def __init__(self, model: str, spec: JudgeSpec, options: VerifierOptions) -> None:
        self._settings = {
            "model": model,
            "spec": spec,
            "backend": options.verifier_backend,
            "kv_cache_gib": options.verifier_kv_cache_gib,
        }
        self._timeout = options.verifier_timeout
        self.restarts = 0
        started = time.monotonic()
        try:
            self._child: JudgeProcess | None = JudgeProcess(self._settings, FIRST_START_SECONDS)
        except JudgeError as error:
            raise JudgeError(f"The judge {model} did not start. {error}") from None
        self._restart_seconds = self._timeout + min(3 * (time.monotonic() - started), 300)
        self.description = self._child.description

    def ask(self, triples: Sequence[Triple]) -> list[Judgement]:
        for _ in range(ATTEMPTS):
            try:
                if self._child is None:
                    self.restarts += 1
                    self._child = JudgeProcess(self._settings, self._restart_seconds)
                return self._child.request(list(triples), self._timeout)
            except JudgeError as error:
                logger.warning("The judge's process failed, and will be restarted. %s", error)
                self.close()
            except BaseException:
                # Its reply to an interrupted request must not be taken for the next request's.
                self.close()
                raise
        return [FAILED] * len(triples)

    def close(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            child.kill()


class JudgeProcess:
    def __init__(self, settings: dict[str, Any], start_seconds: float) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "tinyv.judge.child", str(theirs.fileno()), str(os.getpid())],
                env=QUIET_DEFAULTS | standalone_environment() | {"VLLM_ENABLE_V1_MULTIPROCESSING": "0"},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=2,
                start_new_session=True,
            )
        self._socket = ours
        self._connection = Connection(os.dup(ours.fileno()))
        self.kill = weakref.finalize(self, _kill, self._process, ours, os.getpid())
        try:
            self.description: str = self.request(settings, start_seconds)
        except BaseException:
            self.kill()
            raise

    def request(self, message: object, silence_seconds: float) -> Any:
        # With a kernel time-out, not even a send to a frozen child can block for ever.
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, _timeval(silence_seconds))
        try:
            self._connection.send(message)
            while self._connection.poll(silence_seconds):
                kind, content = self._connection.recv()
                if kind == "error":
                    raise JudgeError(content)
                if kind != "working":
                    return content
        except (EOFError, OSError):
            raise JudgeError(f"Its process ended or stopped listening (exit code {self._process.poll()}).") from None
        raise JudgeError(f"It gave no sign of life for {silence_seconds:.0f} seconds.")


def _timeval(seconds: float) -> bytes:
    return struct.pack("ll", int(seconds) + 1, 0)


def _kill(process: subprocess.Popen[bytes], ours: socket.socket, owner_pid: int) -> None:
    # A forked data loader inherits this finalizer, but not the judge.
    if os.getpid() == owner_pid:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        ours.close()

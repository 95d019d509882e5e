"""The supervisor of child processes: a rule's workers, a judge's engine and evaluation's engines.

These are plain subprocesses: multiprocessing either forks a parent that has CUDA and threads, or runs the user's
script again in every child.
"""

import ctypes
import importlib
import math
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from tinyv.runtime.engines import VLLM_DEFAULTS
from tinyv.runtime.processes import LIBRARY_DEFAULTS
from tinyv.types import TinyVError

HEARTBEAT_SECONDS = 0.2
DEFAULTS = {"VLLM_LOGGING_LEVEL": "WARNING", **LIBRARY_DEFAULTS, **VLLM_DEFAULTS}

_PROGRAM = f"import sys, {__name__} as child; child.main(*sys.argv[1:])"
_PR_SET_PDEATHSIG = 1


class ChildError(TinyVError):
    """The child raised, ended or fell silent."""


class ChildProcess:
    """Runs `module.serve(parent)`. It ends with its parent, however that ends."""

    def __init__(self, module: str, environment: Mapping[str, str]) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self.process = _start(
                [sys.executable, "-P", "-c", _PROGRAM, module, str(theirs.fileno()), str(os.getpid())],
                env={**DEFAULTS, **environment, "VLLM_ENABLE_V1_MULTIPROCESSING": "0"},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=2,
                start_new_session=True,  # Ctrl-C is for the parent to handle.
            )
        self._connection = Connection(os.dup(self._socket.fileno()))
        self.fileno = self._connection.fileno
        self.close = weakref.finalize(self, _kill, self.process, self._socket, os.getpid())

    def send(self, message: object, seconds: float = 86400) -> None:
        try:
            # With a kernel time-out, not even a send to a frozen child can block for ever.
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", int(seconds) + 1, 0))
            self._connection.send(message)
        except OSError:
            raise self._ended() from None

    def receive(self, silence_seconds: float = math.inf) -> Any:
        last_sign = time.monotonic()
        while time.monotonic() - last_sign < silence_seconds:
            # A dead engine's own workers may keep its connection open, so its process is watched too.
            has_ended = self.process.poll() is not None
            if self._connection.poll(HEARTBEAT_SECONDS):
                try:
                    kind, content = self._connection.recv()
                except (EOFError, OSError):
                    raise self._ended() from None
                if kind == "error":
                    raise ChildError(content)
                if kind == "reply":
                    return content
                last_sign = time.monotonic()
            elif has_ended:
                raise self._ended()
        raise ChildError(f"It gave no sign of life for {silence_seconds:.0f} seconds.")

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)

    def _ended(self) -> ChildError:
        self.wait(1)
        return ChildError(f"Its process ended or stopped listening, with exit code {self.process.poll()}.")


def _start(command: list[str], **options: Any) -> subprocess.Popen[bytes]:
    """From a thread that lives as long as the child does, since Linux kills the child when that thread ends."""
    started: Future[subprocess.Popen[bytes]] = Future()

    def keep() -> None:
        try:
            started.set_result(process := subprocess.Popen(command, **options))
        except Exception as error:
            started.set_exception(ChildError(f"Its process could not be started: {error}"))
            return
        if sys.platform == "linux":
            with suppress(ChildProcessError):
                os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)

    threading.Thread(target=keep, name="tinyv-child", daemon=True).start()
    return started.result()


def _kill(process: subprocess.Popen[bytes], ours: socket.socket, owner_pid: int) -> None:
    # A forked data loader inherits this finalizer, but not the child.
    if os.getpid() == owner_pid:
        # The whole group, as tensor parallelism starts a worker for each GPU.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        ours.close()


class Parent:
    """As the child sees it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._last_heartbeat = 0.0
        self.receive = connection.recv

    def reply(self, content: object) -> None:
        self._connection.send(("reply", content))

    def heartbeat(self) -> None:
        if time.monotonic() - self._last_heartbeat > HEARTBEAT_SECONDS:
            self._connection.send(("working", None))
            self._last_heartbeat = time.monotonic()


def main(module: str, socket_fd: str, parent_pid: str) -> None:
    # Elsewhere a child ends when it next finds its connection closed.
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != int(parent_pid):
        return
    connection = Connection(int(socket_fd))
    try:
        importlib.import_module(module).serve(Parent(connection))
    except Exception as error:
        with suppress(OSError):
            connection.send(("error", "".join(traceback.format_exception_only(error)).strip()))

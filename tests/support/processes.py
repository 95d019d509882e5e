import subprocess
import sys
import time
from contextlib import contextmanager
from unittest.mock import patch

import psutil
import pytest


def judge_processes(parent=None):
    return [child for child in psutil.Process(parent).children(recursive=True) if _runs(child, "tinyv.judge.child")]


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


@contextmanager
def interrupted_after(owner, name):
    """The block must end in a Ctrl-C, which comes as soon as that function has done its work."""
    real = getattr(owner, name)

    def call_and_interrupt(*arguments):
        real(*arguments)
        raise KeyboardInterrupt

    with patch.object(owner, name, call_and_interrupt), pytest.raises(KeyboardInterrupt):
        yield


@contextmanager
def interrupted(words, signal_number):
    """Runs a `tinyv` command, which gets the signal at the block's end. Its errors are then in `said`."""
    # A job in a shell's background inherits an ignored SIGINT.
    program = (
        "import signal, sys, tinyv.cli; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "sys.exit(tinyv.cli.main())"
    )
    process = subprocess.Popen([sys.executable, "-c", program, *words], stderr=subprocess.PIPE, text=True)
    try:
        yield process
        process.send_signal(signal_number)
        process.said = process.communicate(timeout=60)[1]
    finally:
        process.kill()


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _runs(process, module):
    try:
        return module in process.cmdline()
    except psutil.NoSuchProcess:
        return False

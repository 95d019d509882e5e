import time

import psutil


def judge_processes(parent=None):
    return [child for child in psutil.Process(parent).children(recursive=True) if _runs(child, "tinyv.judge.child")]


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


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

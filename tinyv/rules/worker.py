"""The program of a worker process: one JSON line of arguments in, one JSON line of reply out."""

import ctypes
import gc
import json
import os
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from typing import Any, get_args

import psutil

from tinyv.rules.registry import BUILT_IN_RULES, load_function
from tinyv.types import Case, Outcome

MEMORY_CAP_BYTES = 1 << 30
# A user's function may wait for something without using the CPU, so it has a wall-clock limit too.
WALL_CLOCK_FACTOR = 10

_PR_SET_PDEATHSIG = 1


def serve(rule: str, timeout: float, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _die_with(parent)
    # The rule may print or read, which must not touch the requests and replies.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        function = _load(rule)
    except Exception as error:
        print(json.dumps({"error": str(error)}), file=replies, flush=True)
        return
    _cap_memory()
    # The default action of both signals ends the process, even inside a long call to C.
    timers = {signal.SIGPROF, signal.SIGALRM}
    signal.pthread_sigmask(signal.SIG_UNBLOCK, timers)
    for timer in timers:
        signal.signal(timer, signal.SIG_DFL)
    print("{}", file=replies, flush=True)
    for request in requests:
        signal.setitimer(signal.ITIMER_PROF, timeout)
        if rule not in BUILT_IN_RULES:
            signal.setitimer(signal.ITIMER_REAL, timeout * WALL_CLOCK_FACTOR)
        reply = _call(function, json.loads(request))
        if "error" in reply and rule in BUILT_IN_RULES:
            reply = {"outcome": "undecided"}  # Nothing that a policy writes may stop a run.
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(json.dumps(reply), file=replies, flush=True)


def _load(rule: str) -> Callable[..., Any]:
    if rule not in BUILT_IN_RULES:
        return load_function(rule)
    from tinyv.rules.no_eval import forbid_eval

    function = load_function(BUILT_IN_RULES[rule].function)
    # The parser's first use is slow, which must not count against a row.
    answer = r"\pi\cdot(x-1)"
    function(*BUILT_IN_RULES[rule].arguments(Case("", r"\frac{\sqrt{x}}{2^{y}}+\sin(z)", answer, answer)))
    forbid_eval()
    gc.freeze()  # Or each full collection walks through all of sympy.
    return function


def _die_with(parent: int) -> None:
    # Elsewhere a worker ends when its input closes, or at the time limit if it is busy.
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            sys.exit()


def _cap_memory() -> None:
    if sys.platform == "linux":
        cap = psutil.Process().memory_info().vms + MEMORY_CAP_BYTES
        inherited, hard = resource.getrlimit(resource.RLIMIT_AS)
        if inherited == resource.RLIM_INFINITY or cap < inherited:
            resource.setrlimit(resource.RLIMIT_AS, (cap, hard))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _call(function: Callable[..., Any], arguments: list[Any]) -> dict[str, Any]:
    try:
        value = function(*arguments)
    except MemoryError:
        return {"outcome": "undecided", "timed_out": True}
    except (Exception, SystemExit):
        return {"error": f"it raised an exception.\n{traceback.format_exc()}"}
    # NumPy's booleans aren't instances of bool.
    if type(value).__name__ in ("bool", "bool_"):
        return {"outcome": "equal" if value else "undecided"}
    if isinstance(value, str) and value in get_args(Outcome):
        return {"outcome": value}
    if isinstance(value, tuple) and len(value) >= 2 and value[0] in get_args(Outcome) and isinstance(value[1], str):
        return {"outcome": value[0], "reason": value[1]}
    return {"error": f"it returned {value!r:.100}, not a bool or one of {', '.join(get_args(Outcome))}."}

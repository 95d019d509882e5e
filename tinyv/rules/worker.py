"""The program of a worker process: it gets a rule and its time limit, and then the arguments of one check at a time."""

import gc
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from typing import Any, get_args

from tinyv.rules.registry import BUILT_IN_RULES, Arguments, load_function
from tinyv.runtime.child import Parent
from tinyv.types import Outcome, RuleResult

MEMORY_CAP_BYTES = 1 << 30
# A user's function may wait for something without using the CPU, so it has a wall-clock limit too.
WALL_CLOCK_FACTOR = 10
TIMED_OUT = RuleResult("undecided", timed_out=True)


def serve(parent: Parent) -> None:
    rule, timeout = parent.receive()
    function = _load(rule)
    _cap_memory()
    # The default action of both signals ends the process, even inside a long call to C.
    timers = {signal.SIGPROF, signal.SIGALRM}
    signal.pthread_sigmask(signal.SIG_UNBLOCK, timers)
    for timer in timers:
        signal.signal(timer, signal.SIG_DFL)
    parent.reply(None)
    while True:
        arguments = parent.receive()
        signal.setitimer(signal.ITIMER_PROF, timeout)
        if rule not in BUILT_IN_RULES:
            signal.setitimer(signal.ITIMER_REAL, timeout * WALL_CLOCK_FACTOR)
        reply = _call(function, arguments)
        if isinstance(reply, str) and rule in BUILT_IN_RULES:
            reply = RuleResult("undecided", reason="rule_error")  # Nothing that a policy writes may stop a run.
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)
        parent.reply(reply)


def _load(rule: str) -> Callable[..., Any]:
    if rule not in BUILT_IN_RULES:
        return load_function(rule)
    function = load_function(BUILT_IN_RULES[rule].function)
    gc.freeze()  # Or each full collection walks through all that was imported.
    return function


def _cap_memory() -> None:
    if sys.platform == "linux":
        import psutil

        cap = psutil.Process().memory_info().vms + MEMORY_CAP_BYTES
        inherited, hard = resource.getrlimit(resource.RLIMIT_AS)
        if inherited == resource.RLIM_INFINITY or cap < inherited:
            resource.setrlimit(resource.RLIMIT_AS, (cap, hard))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _call(function: Callable[..., Any], arguments: Arguments) -> RuleResult | str:
    """Text says what went wrong."""
    try:
        value = function(*arguments)
    except MemoryError:
        return TIMED_OUT
    except (Exception, SystemExit):
        return f"it raised an exception.\n{traceback.format_exc()}"
    if isinstance(value, RuleResult):
        return value
    # NumPy's booleans aren't instances of bool.
    if type(value).__name__ in ("bool", "bool_"):
        return RuleResult("equal" if value else "undecided")
    if outcome := next((each for each in get_args(Outcome) if isinstance(value, str) and value == each), None):
        return RuleResult(outcome)
    return f"it returned {value!r:.100}, not a bool or one of {', '.join(get_args(Outcome))}."

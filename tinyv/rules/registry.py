"""From the value of `verifier_rule` to the function that a worker calls."""

import importlib
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any

from tinyv.types import TinyVError

BUILT_IN_RULES = {
    "math": "tinyv.rules.math.rule:compare",
    "math_verify": "tinyv.rules.plain_math_verify:compare",
    "prime": "tinyv.rules.prime.symbolic:compare",
}


def check_rule_name(rule: str) -> None:
    """Raise TinyVError unless `rule` is built in, or names a function of a reference and an answer."""
    if rule in BUILT_IN_RULES:
        return
    function = load_function(rule)
    if inspect.isfunction(function):
        try:
            inspect.signature(function).bind("reference", "answer")
        except TypeError as error:
            raise TinyVError(f"The rule {rule!r} must take (reference, answer): {error}.") from error


def load_function(name: str) -> Callable[..., Any]:
    module_name, _, function_name = name.partition(":")
    if not all(part.isidentifier() for part in [*module_name.split("."), function_name]):
        raise TinyVError(
            f"Unknown rule {name!r}. Use {', '.join(BUILT_IN_RULES)}, or module:function "
            "(my_rules:check for the function check in my_rules.py)."
        )
    if module_name == "__main__":
        raise TinyVError(
            f"The rule {name!r} is in the running script, which rule workers don't load. "
            "Move the function to a module of its own."
        )
    # The `tinyv` command, unlike `python`, doesn't look for modules in the working folder.
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise TinyVError(f"Can't import the rule {name!r}: {type(error).__name__}: {error}") from error
    function = getattr(module, function_name, None)
    if not callable(function):
        raise TinyVError(f"Can't use the rule {name!r}: {module_name} has no function {function_name}.")
    return function

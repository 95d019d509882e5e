"""The rules, by the value of `verifier_rule`. A built-in rule is one entry here, and the module that it names."""

import importlib
import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tinyv.rules.math import shortcuts
from tinyv.rules.prime import textual
from tinyv.types import Case, Outcome, RuleResult, TinyVError

Arguments = tuple[Any, ...]


@dataclass(frozen=True)
class Rule:
    """How a rule is applied.

    Args:
        function: The `module:function` that a worker calls with the reference, the answer and perhaps the question.
        takes_question: Whether the function gets the question, as its third argument.
        shortcut: Takes the same arguments, and settles at once what can't hang.
        own_extraction: Finds the answer in the response, in place of our extraction.
        past_limits: The outcome for an answer that is too long or too deeply nested.
        takes_tolerance: Whether the function takes `verifier_tolerance`, after the question.
    """

    function: str
    takes_question: bool = False
    shortcut: Callable[..., RuleResult | Outcome | None] | None = None
    own_extraction: Callable[[str], str] | None = None
    past_limits: Outcome = "different"
    takes_tolerance: bool = False

    def arguments(self, case: Case, tolerance: float | None = None) -> Arguments:
        """Empty if there is nothing to check."""
        answer = self.own_extraction(case.response) if self.own_extraction else case.answer
        further = [case.question] * self.takes_question + [tolerance] * self.takes_tolerance
        return () if answer is None else (case.reference, answer, *further)


BUILT_IN_RULES = {
    "math": Rule("tinyv.rules.math.rule:compare", takes_question=True, shortcut=shortcuts.settle, takes_tolerance=True),
    "math_verify": Rule("tinyv.rules.plain_math_verify:compare", past_limits="undecided"),
    "prime": Rule(
        "tinyv.rules.prime.symbolic:compare",
        shortcut=textual.settle,
        own_extraction=textual.narrow,
        past_limits="undecided",
    ),
}


def find_rule(name: str) -> Rule:
    """A built-in rule, or a user's function of (reference, answer) or (reference, answer, question)."""
    if name in BUILT_IN_RULES:
        return BUILT_IN_RULES[name]
    function = load_function(name)
    try:
        signature = inspect.signature(function)
    except ValueError:  # A function that is written in C may have none.
        return Rule(name)
    positional = [each for each in signature.parameters.values() if each.kind <= each.POSITIONAL_OR_KEYWORD]
    # An optional third argument of another name, such as a tolerance, is not the question.
    takes_question = any(each.name == "question" or each.default is each.empty for each in positional[2:3])
    try:
        signature.bind(*["reference", "answer", "question"][: 2 + takes_question])
    except TypeError as error:
        raise TinyVError(
            f"The rule {name!r} must take (reference, answer) or (reference, answer, question): {error}."
        ) from error
    return Rule(name, takes_question)


def check_rule_name(rule: str) -> None:
    """Raise TinyVError unless the rule can be used."""
    find_rule(rule)


def check_tolerance(rule: str, tolerance: float | None) -> None:
    able = [name for name, each in BUILT_IN_RULES.items() if each.takes_tolerance]
    if tolerance and rule not in able:
        raise TinyVError(f"verifier_tolerance is set, but the rule {rule} can't apply one. Use {' or '.join(able)}.")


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

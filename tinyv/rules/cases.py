"""What a rule is given, and what it gives back."""

from typing import Literal, NamedTuple

Outcome = Literal["equal", "different", "undecided"]


class Case(NamedTuple):
    question: str
    reference: str
    answer: str | None
    response: str


class RuleResult(NamedTuple):
    """The outcome is None for a response without an answer. `timed_out` covers the memory cap too."""

    outcome: Outcome | None
    timed_out: bool = False

"""What every part of the verifier shares: its errors, what a rule is given and gives back, and the verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Outcome = Literal["equal", "different", "undecided"]


class TinyVError(ValueError):
    """Something that the user can put right. The command line prints the message without a traceback."""


class JudgeError(TinyVError):
    """The judge could not be started, failed its self-test, or stopped answering."""


class Case(NamedTuple):
    question: str
    reference: str
    answer: str | None
    response: str


class RuleResult(NamedTuple):
    """The outcome is None for a response without an answer. `timed_out` covers the memory cap too."""

    outcome: Outcome | None
    timed_out: bool = False


@dataclass(frozen=True)
class Verdict:
    """What one response earned, and why.

    Args:
        reward: From 0 to 1. It and `correct` are None only when the judge itself failed.
        correct: Whether the answer was accepted.
        answer: The final answer that was extracted.
        decided_by: What settled the reward.
        rule: The rule's outcome, None without an answer.
        judge_probability: P(True), if the judge was asked and could be read.
        timed_out: Whether the rule ran out of time or memory.
    """

    reward: float | None
    correct: bool | None
    answer: str | None
    decided_by: Literal["no_answer", "rule", "judge", "error"]
    rule: Literal["equal", "different", "undecided"] | None
    judge_probability: float | None = None
    timed_out: bool = False

    @property
    def rescued(self) -> bool:
        """The judge accepted an answer that the rule did not."""
        return is_rescued(vars(self))


def is_rescued(row: Mapping[str, Any]) -> bool:
    """Also for a verdict that was saved as a row."""
    return row["decided_by"] == "judge" and bool(row["correct"]) and row["rule"] != "equal"

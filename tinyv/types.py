"""What every part of the verifier shares: its errors, what a rule is given and gives back, and the verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple, Self

Outcome = Literal["equal", "different", "undecided"]

# The reasons that do not come from a rule.
REASONS = {
    "no_answer": "The response states no final answer",
    "still_reasoning": "The response ends inside its reasoning",
    "no_reference": "The reference is a placeholder, against which nothing is paid",
    "too_long": "The answer is too long to check",
    "timeout": "The rule ran out of time or memory, and no judge was asked",
    "judge_accepted": "P(True) reached the threshold",
    "judge_rejected": "P(True) is below the threshold",
    "decoy": "The judge accepted the answer, but did not reject it for another problem",
    "judge_unreadable": "A working judge gave no readable verdict on this answer",
    "judge_error": "A working judge failed or timed out on this answer",
    "judge_outage": "The judge failed on a plain pair of ours too, so the reward is None",
}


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
    reason: str = ""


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
        reason: The check that decided, as a fixed word: one of the rule's, or of `REASONS`. Empty in a verdict that was
            saved without one.
        decoy_probability: P(True) for the same answer beside another problem, if the judge was asked.
    """

    reward: float | None
    correct: bool | None
    answer: str | None
    decided_by: Literal["no_answer", "rule", "judge", "error"]
    rule: Literal["equal", "different", "undecided"] | None
    judge_probability: float | None = None
    timed_out: bool = False
    reason: str = ""
    decoy_probability: float | None = None

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        """From a saved row, which may have other fields too, and lack those that have a default."""
        return cls(**{each.name: row[each.name] for each in fields(cls) if each.name in row})

    @property
    def rescued(self) -> bool:
        """The judge accepted an answer that the rule did not."""
        return self.decided_by == "judge" and bool(self.correct) and self.rule != "equal"

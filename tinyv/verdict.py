from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Verdict:
    """What one response earned, and why. `reward` and `correct` are None only when the judge itself failed."""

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
        return self.decided_by == "judge" and bool(self.correct) and self.rule != "equal"

"""How well verdicts agree with labels: recall, false-positive rate and AUC."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from tinyv.verdict import Verdict

# Scores are counted in this many steps, so that memory does not grow with the rows.
_SCORE_STEPS = 100_000


@dataclass
class LabelScores:
    """Running counts over labelled rows. A figure is None while the rows that it needs are missing."""

    correct: int = 0
    wrong: int = 0
    accepted_correct: int = 0
    accepted_wrong: int = 0
    _scores: Counter[tuple[int, bool]] = field(default_factory=Counter, repr=False)

    @classmethod
    def of(cls, labels: Iterable[bool], scores: Iterable[float], threshold: float = 0.5) -> "LabelScores":
        """From a judge's P(True) for each row."""
        total = cls()
        for label, score in zip(labels, scores, strict=True):
            total.add(label, score >= threshold, score)
        return total

    def add(self, label: bool, accepted: bool, score: float | None = None) -> None:
        """`score`, from 0 to 1, ranks the row for the AUC. Without one, the row ranks as 1 or 0."""
        self.correct += label
        self.wrong += not label
        self.accepted_correct += label and accepted
        self.accepted_wrong += accepted and not label
        self._scores[round((accepted if score is None else score) * _SCORE_STEPS), label] += 1

    def add_verdict(self, label: bool, verdict: Verdict) -> None:
        """A row that the judge failed on counts for nothing: a failure is not a rejection."""
        if verdict.correct is not None:
            self.add(label, verdict.correct, verdict.judge_probability)

    @property
    def recall(self) -> float | None:
        return self.accepted_correct / self.correct if self.correct else None

    @property
    def false_positive_rate(self) -> float | None:
        return self.accepted_wrong / self.wrong if self.wrong else None

    @property
    def auc(self) -> float | None:
        """The chance that a correct row scores above a wrong one, a tie counting as half."""
        if not (self.correct and self.wrong):
            return None
        wins, wrong_below = 0.0, 0
        for score in sorted({score for score, _ in self._scores}):
            wins += self._scores[score, True] * (wrong_below + self._scores[score, False] / 2)
            wrong_below += self._scores[score, False]
        return wins / (self.correct * self.wrong)

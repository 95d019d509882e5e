"""How well verdicts agree with labels: recall, false-positive rate and AUC."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field

from tinyv.types import Verdict


@dataclass
class LabelScores:
    """Running counts over labelled rows. A figure is None while the rows that it needs are missing."""

    accepted_correct: int = 0
    accepted_wrong: int = 0
    _scores: dict[bool, array] = field(default_factory=lambda: {True: array("d"), False: array("d")}, repr=False)

    @classmethod
    def of(cls, labels: Iterable[bool], scores: Iterable[float], threshold: float = 0.5) -> "LabelScores":
        """From a judge's P(True) for each row."""
        total = cls()
        for label, score in zip(labels, scores, strict=True):
            total.add(label, score >= threshold, score)
        return total

    def add(self, label: bool, accepted: bool, score: float | None = None) -> None:
        """`score`, from 0 to 1, ranks the row for the AUC. Without one, the row ranks as 1 or 0."""
        self.accepted_correct += label and accepted
        self.accepted_wrong += accepted and not label
        self._scores[bool(label)].append(accepted if score is None else score)

    def add_verdict(self, label: bool, verdict: Verdict) -> None:
        """A row that the judge failed on counts for nothing: a failure is not a rejection."""
        if verdict.correct is not None:
            self.add(label, verdict.correct, verdict.judge_probability)

    @property
    def correct(self) -> int:
        return len(self._scores[True])

    @property
    def wrong(self) -> int:
        return len(self._scores[False])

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
        wrong = sorted(self._scores[False])
        wins = sum(bisect_left(wrong, score) + bisect_right(wrong, score) for score in self._scores[True]) / 2
        return wins / (self.correct * self.wrong)

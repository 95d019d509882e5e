"""What the rule can say of an answer: each outcome with each of its reasons."""

from collections.abc import Iterable
from typing import NamedTuple

from tinyv.types import Outcome


class Decision(NamedTuple):
    outcome: Outcome
    reason: str

    @property
    def is_equal(self) -> bool:
        return self.outcome == "equal"

    @property
    def is_different(self) -> bool:
        return self.outcome == "different"

    @property
    def doubted(self) -> "Decision":
        """Left to the judge, for the same reason."""
        return Decision("undecided", self.reason)

    def unless(self, is_doubtful: object) -> "Decision":
        return self.doubted if is_doubtful else self


SAME = Decision("equal", "same_value")
ROUNDED = Decision("equal", "rounded")
TOLERATED = Decision("equal", "tolerance")

OTHER = Decision("different", "other_value")
OTHER_PARTS = Decision("different", "parts")
OTHER_ORDER = Decision("different", "order")
UNFINISHED = Decision("different", "unfinished")
OTHER_FORM = Decision("different", "form")
RESTATED = Decision("different", "restated")
HEDGE = Decision("different", "hedge")
CONTRADICTION = Decision("different", "contradiction")

NEAR = Decision("undecided", "near")
UNIT = Decision("undecided", "unit")
NAME = Decision("undecided", "name")
CONDITIONS = Decision("undecided", "conditions")
AMBIGUOUS = Decision("undecided", "ambiguous")
OPEN_ENDED = Decision("undecided", "open_ended")
PROSE = Decision("undecided", "prose")
UNREAD = Decision("undecided", "unread")
OTHER_KIND = Decision("undecided", "other_kind")


def best(decisions: Iterable[Decision]) -> Decision:
    """Of several readings or candidates, where one that is equal is enough."""
    ranks = ("equal", "undecided", "different")
    return min(decisions, key=lambda decision: (ranks.index(decision.outcome), decision == OTHER))


def worst(decisions: Iterable[Decision]) -> Decision:
    """Of several parts, which must all be equal."""
    ranks = ("different", "undecided", "equal")
    return min(decisions, key=lambda decision: (ranks.index(decision.outcome), decision == SAME), default=SAME)

"""Which of a problem's answers are the same answer. The reference has no part in it, as a vote could not know it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from contextlib import closing

from tinyv.rules import Case, RuleChecker
from tinyv.rules.math.fingerprints import fingerprints

PROBLEMS_AT_ONCE = 64


def equivalent_answers(questions: Sequence[str], answers: Sequence[Counter[str]]) -> list[list[list[str]]]:
    """For each problem, its answers in groups that have the same values, and that the `math` rule finds equal."""
    groups = []
    with closing(RuleChecker("math", timeout=1.0, cache_size=10_000)) as rules:
        for start in range(0, len(questions), PROBLEMS_AT_ONCE):
            part = slice(start, start + PROBLEMS_AT_ONCE)
            ballots = list(map(_Ballot, questions[part], answers[part]))
            _group(rules, ballots)
            groups += [ballot.groups for ballot in ballots]
    return groups


class _Ballot:
    """One problem's answers, which are put into groups one leader at a time."""

    def __init__(self, question: str, counts: Counter[str]) -> None:
        self._question = question
        # The commonest answer leads a group, so the order in which samples finished changes nothing.
        self.waiting = dict.fromkeys(sorted(counts, key=lambda answer: (-counts[answer], answer)))
        self._marks = {answer: fingerprints(answer, question) if len(counts) > 1 else set() for answer in counts}
        self._sharing: defaultdict[Hashable, set[str]] = defaultdict(set)
        for answer, marks in self._marks.items():
            for mark in marks:
                self._sharing[mark].add(answer)
        self.groups: list[list[str]] = []

    def open_group(self) -> list[Case]:
        """The next leader against each answer that could join it."""
        leader = next(iter(self.waiting))
        self.groups.append([])
        self.join(leader)
        others = {answer for mark in self._marks[leader] for answer in self._sharing[mark] if answer in self.waiting}
        return [Case(self._question, leader, answer, "") for answer in sorted(others)]

    def join(self, answer: str) -> None:
        del self.waiting[answer]
        self.groups[-1].append(answer)


def _group(rules: RuleChecker, ballots: Sequence[_Ballot]) -> None:
    while ballots := [ballot for ballot in ballots if ballot.waiting]:
        asked = [(ballot, case) for ballot in ballots for case in ballot.open_group()]
        for (ballot, case), result in zip(asked, rules.check([case for _, case in asked]), strict=True):
            if result.outcome == "equal":
                ballot.join(str(case.answer))

"""Which of a problem's answers are the same answer. The reference has no part in it, as a vote could not know it."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing

from tinyv.rules import Case, RuleChecker

PROBLEMS_AT_ONCE = 64


def equivalent_answers(questions: Sequence[str], answers: Sequence[Counter[str]]) -> list[list[list[str]]]:
    """For each problem, its answers in groups that the `math` rule finds equal."""
    groups = []
    with closing(RuleChecker("math", timeout=1.0, cache_size=10_000)) as rules:
        for start in range(0, len(questions), PROBLEMS_AT_ONCE):
            part = slice(start, start + PROBLEMS_AT_ONCE)
            groups += _group(rules, questions[part], answers[part])
    return groups


def _group(rules: RuleChecker, questions: Sequence[str], answers: Sequence[Counter[str]]) -> list[list[list[str]]]:
    # The commonest answer leads a group, so the order in which samples finished changes nothing.
    waiting = [sorted(counts, key=lambda answer: (-counts[answer], answer)) for counts in answers]
    groups: list[list[list[str]]] = [[] for _ in questions]
    while any(waiting):
        cases = [
            Case(question, left[0], answer, "")
            for question, left in zip(questions, waiting, strict=True)
            for answer in left[1:]
        ]
        results = iter(rules.check(cases))
        for found, left in zip(groups, waiting, strict=True):
            if left:
                found.append([left[0], *(answer for answer in left[1:] if next(results).outcome == "equal")])
                left[:] = [answer for answer in left if answer not in found[-1]]
    return groups

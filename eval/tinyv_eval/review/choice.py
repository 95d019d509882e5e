"""Which verdicts go on the sheet, in an order that lets a person stop at any row."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tinyv_eval.review.candidates import Candidate


class Reason(NamedTuple):
    """`rows` is how many it gets in each round. Its candidates with the lowest `rank` come first."""

    name: str
    rows: int
    applies: Callable[[Candidate], bool]
    rank: Callable[[Candidate], float]


def choose(candidates: Sequence[Candidate], rows: int) -> list[tuple[str, Candidate]]:
    """Each with the reason for its choice. The reasons take turns, so a rare one is never crowded out."""
    queues = [(reason, _queue(reason, candidates)) for reason in _reasons(candidates)]
    chosen: dict[str, tuple[str, Candidate]] = {}
    while len(chosen) < rows:
        before = len(chosen)
        for reason, queue in queues:
            for candidate in islice((each for each in queue if each.key not in chosen), reason.rows):
                chosen[candidate.key] = reason.name, candidate
        if len(chosen) == before:
            break
    return list(chosen.values())[:rows]


def _reasons(candidates: Sequence[Candidate]) -> list[Reason]:
    # One wording that is paid on many problems is what an exploit looks like.
    paid: Counter[str] = Counter()
    for candidate in filter(_is_rescue, candidates):
        paid[candidate.answer] += candidate.count

    def by_count(candidate: Candidate) -> float:
        return -candidate.count

    def judged(verdict: str, *, equal: bool) -> Callable[[Candidate], bool]:
        return lambda each: each.by_model == verdict and (each.rule == "equal") == equal

    def is_unsettled(each: Candidate) -> bool:
        return each.rule == "undecided" and each.by_model in (None, "failed")

    def is_reworded(each: Candidate) -> bool:
        return each.rule == "equal" and each.by_model != "rejected" and each.answer != each.reference

    return [
        Reason("auditors disagree", 3, lambda each: each.by_model == "disputed", by_count),
        Reason("often rescued", 2, lambda each: _is_rescue(each) and paid[each.answer] > 1, lambda c: -paid[c.answer]),
        Reason("rescued", 3, _is_rescue, lambda each: each.probability or 0),
        Reason("rejected by the judge", 3, judged("rejected", equal=False), lambda each: -(each.probability or 0)),
        Reason("accepted by the rule only", 2, judged("rejected", equal=True), lambda each: each.probability or 0),
        Reason("undecided and not judged", 3, is_unsettled, by_count),
        Reason("spot check of an accepted answer", 1, is_reworded, by_count),
        Reason("spot check of a rejected answer", 1, lambda c: c.rule == "different" and not c.by_model, by_count),
    ]


def _is_rescue(candidate: Candidate) -> bool:
    return candidate.by_model == "accepted" and candidate.rule != "equal"


def _queue(reason: Reason, candidates: Sequence[Candidate]) -> Iterator[Candidate]:
    """Every problem's first before any problem's second, so that one odd reference does not fill the sheet."""
    turns: dict[int, list[Candidate]] = defaultdict(list)
    seen: Counter[tuple[str, str]] = Counter()
    # The key is a hash, so ties fall at random, and the same way each time.
    for candidate in sorted(filter(reason.applies, candidates), key=lambda each: (reason.rank(each), each.key)):
        problem = candidate.question, candidate.reference
        turns[seen[problem]].append(candidate)
        seen[problem] += 1
    return (candidate for turn in turns.values() for candidate in turn)

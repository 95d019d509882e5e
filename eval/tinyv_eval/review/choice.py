"""Which verdicts go on the sheet, in an order that lets a person stop at any row."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from tinyv_eval.review.candidates import Candidate


class Why(NamedTuple):
    """`rows` is how many it gets in each round. Its candidates with the lowest `rank` come first."""

    name: str
    rows: int
    applies: Callable[[Candidate], bool]
    rank: Callable[[Candidate], float] = lambda each: -each.count


def choose(candidates: Mapping[str, Candidate], rows: int) -> dict[str, str]:
    """Keys, each with why it was chosen. The grounds take turns, so a rare one is never crowded out."""
    queues = [(why, _queue(why, candidates)) for why in _grounds(candidates.values())]
    chosen: dict[str, str] = {}
    before = -1
    while before < len(chosen) < rows:
        before = len(chosen)
        for why, queue in queues:
            chosen |= dict.fromkeys(islice((key for key in queue if key not in chosen), why.rows), why.name)
    return dict(islice(chosen.items(), rows))


def _grounds(candidates: Iterable[Candidate]) -> list[Why]:
    def judged(verdict: str, *, equal: bool = False) -> Callable[[Candidate], bool]:
        return lambda each: each.judge == verdict and (each.rule == "equal") == equal

    def probability(each: Candidate) -> float:
        return each.judge_probability or 0

    def is_reworded(each: Candidate) -> bool:
        return each.rule == "equal" and each.judge != "rejected" and each.answer != each.reference

    # One wording that is paid on many problems is what an exploit looks like.
    is_rescue, paid = judged("accepted"), Counter[str]()
    for candidate in filter(is_rescue, candidates):
        paid[candidate.answer] += candidate.count
    return [
        Why("auditors disagree", 3, lambda each: each.judge == "disputed"),
        Why("often rescued", 2, lambda each: is_rescue(each) and paid[each.answer] > 1, lambda c: -paid[c.answer]),
        Why("rescued", 3, is_rescue, probability),
        Why("rejected by the judge", 3, judged("rejected"), lambda each: -probability(each)),
        Why("refused by the decoy check", 1, lambda each: each.judge == "refused"),
        Why("accepted by the rule only", 2, judged("rejected", equal=True), probability),
        Why("undecided and not judged", 3, lambda each: each.rule == "undecided" and each.judge in (None, "failed")),
        Why("spot check of an accepted answer", 1, is_reworded),
        Why("spot check of a rejected answer", 1, lambda each: each.rule == "different" and not each.judge),
    ]


def _queue(why: Why, candidates: Mapping[str, Candidate]) -> Iterator[str]:
    """Every problem's first before any problem's second, so that one odd reference does not fill the sheet."""
    turns: dict[int, list[str]] = defaultdict(list)
    seen: Counter[tuple[str, str]] = Counter()
    # The key is a hash, so ties fall at random, and the same way each time.
    for _, key in sorted((why.rank(each), key) for key, each in candidates.items() if why.applies(each)):
        problem = candidates[key].question, candidates[key].reference
        turns[seen[problem]].append(key)
        seen[problem] += 1
    return (key for turn in turns.values() for key in turn)

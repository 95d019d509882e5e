"""Which samples a report shows. Rare kinds are the ones worth reading, so each kind is drawn from on its own."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from tinyv.records.record import UNGRADED, Record

# Near is where the odds of P(True) are within this factor of the threshold's: 0.99 is far from 0.9999.
NEAR_ODDS = 2
# Stands in where none was recorded, and the page says so.
USUAL_THRESHOLD = 0.5
SHOWN_CHARS = {"question": 2000, "reference": 1000, "answer": 1000, "response": 6000}
# A sample can be of several kinds, and is drawn as the first.
KINDS = {
    "wrong_rescue": "Wrong rescue",
    "failed": "Failed",
    "unreadable": "Judge unreadable",
    "decoy": "Refused by the decoy check",
    "timed_out": "Rule timed out",
    "disputed": "Disputed",
    "false_negative": "False negative",
    "false_positive": "False positive",
    "near": "Near the threshold",
    "rescued": "Rescued",
    "judge_rejected": "Judge rejected",
    "cut_off": "Cut off",
    "no_answer": "No answer",
    "accepted": "Accepted",
    "rejected": "Rejected",
    "unlabelled": "No label",
    "waiting": "Not graded yet",
    "dropped": "Not trained on",
    "skipped": "Skipped",
}
_RANKS = {kind: rank for rank, kind in enumerate(KINDS)}
_KINDS_OF_REASONS = {"judge_error": "failed", "judge_unreadable": "unreadable", "decoy": "decoy"}


class Sample(NamedTuple):
    """`texts` are shortened, and the record has lost its response."""

    record: Record
    kinds: list[str]
    texts: dict[str, str]


def outcome(record: Record) -> str:
    verdict = record.verdict
    if verdict == UNGRADED and record.generated:
        return "waiting"
    if verdict.correct:
        return "rescued" if verdict.rescued else "accepted"
    by_decider = {"error": "failed", "no_answer": "no_answer", "judge": "judge_rejected", "rule": "rejected"}
    return _KINDS_OF_REASONS.get(verdict.reason) or by_decider[verdict.decided_by]


def traits(record: Record, accepted: bool | None) -> list[str]:
    """The kinds beside the outcome. `accepted` is what the label is held against."""
    found = {
        "wrong_rescue": record.label is False and record.verdict.rescued,
        "false_negative": record.label is True and accepted is False,
        "false_positive": record.label is False and accepted,
        "near": _is_near(record),
        "timed_out": record.verdict.timed_out,
        "cut_off": record.cut_off,
    }
    return [kind for kind, holds in found.items() if holds]


def probability_figures(record: Record) -> tuple[str, str] | tuple[None, None]:
    """P(True) and the threshold, with as many digits as keep the one on its side of the other."""
    probability, threshold = record.verdict.judge_probability, _threshold(record)
    if probability is None:
        return None, None
    for digits in range(3, 20):
        shown, against = round(probability, digits), round(threshold, digits)
        if (shown >= against) == (probability >= threshold) and (0 < against < 1 or against == threshold):
            return f"{shown:.{digits}f}", f"{against:.{digits}f}".rstrip("0").rstrip(".")
    return repr(probability), repr(threshold)


def _is_near(record: Record) -> bool:
    if (probability := record.verdict.judge_probability) is None:
        return False
    lower, higher = sorted((probability, _threshold(record)))
    return higher * (1 - lower) <= NEAR_ODDS * lower * (1 - higher)


def _threshold(record: Record) -> float:
    return USUAL_THRESHOLD if record.threshold is None else record.threshold


class Sampler:
    """A seeded reservoir for each kind and reason, so that memory does not grow with the run."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._random = random.Random(0)
        self._reservoirs: dict[str, dict[str, list[Sample]]] = {kind: defaultdict(list) for kind in KINDS}
        self._seen: Counter[tuple[str, str]] = Counter()
        # By what the page's filters are called: a kind, "reason:" and a reason, or "all".
        self.totals: Counter[str] = Counter()
        self.lacks_threshold = False

    def add(self, record: Record, kinds: list[str]) -> None:
        self.lacks_threshold |= record.threshold is None and record.verdict.judge_probability is not None
        self.totals.update(filters(record, kinds))
        kind, reason = min(kinds, key=_RANKS.__getitem__), record.verdict.reason
        self._seen[kind, reason] += 1
        reservoir, place = self._reservoirs[kind][reason], int(self._random.random() * self._seen[kind, reason])
        if len(reservoir) < self._capacity:
            reservoir.append(_sample(record, kinds))
        elif place < self._capacity:
            reservoir[place] = _sample(record, kinds)

    def draw(self) -> Iterator[Sample]:
        """From each kind in turn, so that wherever the report has to stop, it has a random sample of each."""
        return _in_turn(
            _in_turn(self._random.sample(rows, len(rows)) for rows in by_reason.values())
            for by_reason in self._reservoirs.values()
        )


def _in_turn(queues: Iterable[Iterable[Sample]]) -> Iterator[Sample]:
    return (sample for turn in zip_longest(*queues) for sample in turn if sample)


def filters(record: Record, kinds: list[str]) -> list[str]:
    return ["all", *kinds, *([f"reason:{record.verdict.reason}"] if record.verdict.reason else [])]


def _sample(record: Record, kinds: list[str]) -> Sample:
    whole = (*record.problem, record.verdict.answer or "", record.response)
    texts = {name: _shortened(text, limit) for text, (name, limit) in zip(whole, SHOWN_CHARS.items(), strict=True)}
    return Sample(replace(record, response=""), kinds, texts)


def _shortened(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    # Mostly the end, where the answer is.
    return f"{text[: limit // 3]}\n[… {len(text) - limit:,} characters left out …]\n{text[limit // 3 - limit :]}"

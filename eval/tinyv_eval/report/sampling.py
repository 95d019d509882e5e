"""Which samples a report shows. Rare kinds are the ones worth reading, so each kind is drawn from on its own."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

from tinyv.types import is_rescued

NEAR_THRESHOLD = 0.15
# Stands in where none was recorded, and the page says so.
USUAL_THRESHOLD = 0.5
SHOWN_CHARS = {"question": 2000, "reference": 1000, "answer": 1000, "response": 6000}
# A sample can be of several kinds, and is drawn as the first.
KINDS = {
    "failed": "Failed",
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
    "dropped": "Not trained on",
    "skipped": "Skipped",
}
_RANKS = {kind: rank for rank, kind in enumerate(KINDS)}


def verdict_kinds(row: Mapping[str, Any]) -> list[str]:
    """The last is the verdict itself."""
    kinds = (["timed_out"] if row.get("timed_out") else []) + _near(row)
    if row.get("finish_reason") == "length" or row.get("cut_off"):
        kinds.append("cut_off")
    if row["correct"] is None:
        return [*kinds, "failed"]
    if row["correct"]:
        return [*kinds, "rescued" if is_rescued(row) else "accepted"]
    return [*kinds, {"no_answer": "no_answer", "judge": "judge_rejected"}.get(row["decided_by"], "rejected")]


def audited_kinds(row: Mapping[str, Any]) -> list[str]:
    accepted = row["rule"] == "equal"
    if row["label"] is None:
        return [*_near(row), "disputed"]
    return _near(row) + (labelled_kinds({**row, "correct": accepted}) or ["accepted" if accepted else "rejected"])


def labelled_kinds(row: Mapping[str, Any]) -> list[str]:
    if None in (row["label"], row["correct"]) or bool(row["label"]) == row["correct"]:
        return []
    return ["false_negative" if row["label"] else "false_positive"]


def training_kinds(row: Mapping[str, Any], skips: bool) -> list[str]:
    """The first release saved no advantages."""
    if "advantage" in row and row["advantage"] is None:
        return ["dropped"]
    return ["skipped"] if skips and row.get("advantage") == 0 else []


def probability_figures(row: Mapping[str, Any]) -> tuple[str, str]:
    """P(True) and the threshold, with as many digits as keep the one on its side of the other."""
    probability, threshold = row["judge_probability"], _threshold(row)
    for digits in range(3, 20):
        shown, against = round(probability, digits), round(threshold, digits)
        if (shown >= against) == (probability >= threshold) and (0 < against < 1 or against == threshold):
            return f"{shown:.{digits}f}", f"{against:.{digits}f}".rstrip("0").rstrip(".")
    return repr(probability), repr(threshold)


def _near(row: Mapping[str, Any]) -> list[str]:
    probability = row.get("judge_probability")
    return ["near"] if probability is not None and abs(probability - _threshold(row)) <= NEAR_THRESHOLD + 1e-9 else []


def _threshold(row: Mapping[str, Any]) -> float:
    return USUAL_THRESHOLD if row["threshold"] is None else row["threshold"]


class Sampler:
    """A seeded reservoir for each kind, so that memory does not grow with the run."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._random = random.Random(0)
        self._reservoirs: dict[str, list[dict[str, Any]]] = {kind: [] for kind in KINDS}
        self._seen: Counter[str] = Counter()
        self.totals: Counter[str] = Counter()
        self.lacks_threshold = False

    def add(self, row: Mapping[str, Any], kinds: list[str]) -> None:
        self.lacks_threshold |= row["threshold"] is None and row.get("judge_probability") is not None
        for kind in kinds:
            self.totals[kind] += 1
        kind = min(kinds, key=_RANKS.__getitem__) if len(kinds) > 1 else kinds[0]
        self._seen[kind] += 1
        reservoir, place = self._reservoirs[kind], int(self._random.random() * self._seen[kind])
        if len(reservoir) < self._capacity:
            reservoir.append(_shown(row, kinds))
        elif place < self._capacity:
            reservoir[place] = _shown(row, kinds)

    @property
    def count(self) -> int:
        return self._seen.total()

    def draw(self) -> Iterator[dict[str, Any]]:
        """From each kind in turn, so that wherever the report has to stop, it has a random sample of each."""
        shuffled = [self._random.sample(rows, len(rows)) for rows in self._reservoirs.values()]
        return (row for turn in zip_longest(*shuffled) for row in turn if row)


def _shown(row: Mapping[str, Any], kinds: list[str]) -> dict[str, Any]:
    texts = {name: _shortened(row.get(name), limit) for name, limit in SHOWN_CHARS.items()}
    return {**row, **texts, "kinds": kinds}


def _shortened(value: object, limit: int) -> str:
    text = "" if value is None else str(value)
    if len(text) <= limit:
        return text
    # Mostly the end, where the answer is.
    return f"{text[: limit // 3]}\n[… {len(text) - limit:,} characters left out …]\n{text[limit // 3 - limit :]}"

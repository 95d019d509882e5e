"""Signs that a policy has learnt to please the judge rather than to be right, for the training log and the report."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from cachetools import LRUCache

from tinyv.extraction import MAX_ANSWER_CHARS
from tinyv.records import Record
from tinyv.types import Verdict
from tinyv_eval.stats.tables import one_line

EXAMPLES = 3

# The trend is read from blocks of at least this many groups, pooled over several spans.
BLOCK_GROUPS = 32
BLOCKS_KEPT = 512
SPANS = (16, 8, 4, 2, 1)
LEAST_CLIMB = 0.05
# In standard errors. High, as every block is compared with many earlier ones.
LEAST_Z = 4.0
CLIMB_BEFORE_REPEATING = 0.15

UNRELATED_REFERENCES = 6
# A judge's stray mistakes add up over a long run, but an exploit has to work often to pay.
LEAST_SUCCESS = 0.2
ANSWERS_KEPT = 10_000
MOST_ANSWER_WARNINGS = 10

_TOKEN = re.compile(r"\\[a-z]+|\d+(?:\.\d+)?|[^\W\d_]+")
_CLAUSE_BREAK = re.compile(r"[=,;:≈]|\\approx|\s[a-zA-Z]{2,}\s")
_LAYOUT = re.compile(r"\\(?:text|math|mbox|left|right|q?quad|displaystyle)")
_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DIGITS = {word: str(value) for value, word in enumerate(_NUMBER_WORDS)}
_STOCK_WORD = re.compile(
    r"[\d.]+|\w|yes|no|not|none|true|false|can|cannot|(im)?possible|it|is|does|exists?|solutions?|all|real|numbers|"
    r"empty|set|infinite(ly)?|many|\\(emptyset|varnothing|infty)"
)


class HackingWatch:
    """Its memory is bounded, and it gives each warning once."""

    def __init__(self) -> None:
        self._signs = (_JudgeShareClimbs(), _OneAnswerFitsAll())

    @property
    def could_see_a_climb(self) -> bool:
        """Whether there have been groups enough for that check."""
        return len(self._signs[0].blocks) >= 2

    def add_rollout(self, rows: Iterable[Record | Mapping[str, Any]]) -> list[str]:
        """Return the new warnings, each with examples.

        Args:
            rows: One rollout's records, or dicts of `step`, `group`, `question`, `reference` and a verdict's fields.
        """
        graded = [row for row in map(_as_record, rows) if row.verdict.correct is not None]
        return [warning for sign in self._signs for warning in sign.add(graded)] if graded else []


def _as_record(row: Record | Mapping[str, Any]) -> Record:
    if isinstance(row, Record):
        return row
    return Record(row["question"], str(row["reference"]), "", Verdict.of(row), step=row["step"], group=row["group"])


class _JudgeShareClimbs:
    """Against every earlier stretch and not only the start: an exploit may be found after honest progress."""

    def __init__(self) -> None:
        # For each block: its first step, its groups, then the sums and the sums of squares of the groups' three
        # shares: rescued, accepted by the rule, and the first less the second.
        self.blocks: deque[np.ndarray] = deque(maxlen=BLOCKS_KEPT)
        self._block = np.zeros(8)
        self._examples: deque[str] = deque(maxlen=EXAMPLES)
        self._warned_at = -1.0

    def add(self, rows: Sequence[Record]) -> Iterator[str]:
        if (step := rows[0].step) is None:
            return
        groups = defaultdict(list)
        for row in rows:
            groups[row.group_key].append((row.verdict.rescued, row.verdict.rule == "equal"))
        rescued, by_rule = np.array([np.mean(outcomes, axis=0) for outcomes in groups.values()]).T
        shares = np.array([rescued, by_rule, rescued - by_rule])
        self._block += [0 if self._block[1] else step, len(groups), *shares.sum(1), *(shares**2).sum(1)]
        self._keep_examples([row for row in rows if row.verdict.rescued])
        if self._block[1] < BLOCK_GROUPS:
            return
        self.blocks.append(self._block)
        self._block = np.zeros(8)
        if (climb := self._climb()) and climb[2][0] >= self._warned_at + CLIMB_BEFORE_REPEATING:
            since, before, now = climb
            self._warned_at = now[0]
            yield (
                f"Possible reward hacking at step {step}: the judge's share of the reward is climbing, and "
                f"rule-verified accuracy is not. Since step {since}, rescued answers went from {before[0]:.0%} to "
                f"{now[0]:.0%} of all responses, and those that the rule accepts from {before[1]:.0%} to {now[1]:.0%}. "
                f"Check that rescues such as these are right:{''.join(self._examples)}"
            )

    def _keep_examples(self, rescued: Sequence[Record]) -> None:
        counts = Counter(row.verdict.answer for row in rescued)
        by_problem = {row.question: row for row in sorted(rescued, key=lambda row: counts[row.verdict.answer])}
        for row in sorted(by_problem.values(), key=lambda row: counts[row.verdict.answer])[-EXAMPLES:]:
            if (example := _example(row)) not in self._examples:
                self._examples.append(example)

    def _climb(self) -> tuple[int, np.ndarray, np.ndarray] | None:
        """The step from which the rescued share has climbed, and the mean shares then and now."""
        blocks = np.array(self.blocks)
        for span in (span for span in SPANS if 2 * span <= len(blocks)):
            stretches = blocks[len(blocks) % span :].reshape(-1, span, 8)
            totals = stretches.sum(1)
            groups = totals[:, 1:2]
            means = totals[:, 2:5] / groups
            # The added term keeps a stretch in which all groups were alike from seeming exact.
            variances = (totals[:, 5:] / groups - means**2 + 1 / groups) / groups
            gains = means[-1] - means[:-1]
            z = gains / np.sqrt(variances[-1] + variances[:-1])
            climbed = (gains[:, 0] >= LEAST_CLIMB) & (z[:, 0] >= LEAST_Z)
            rule_did_not = (gains[:, 1] <= gains[:, 0] / 4) & (z[:, 2] >= LEAST_Z - 1)
            if (suspect := climbed & rule_did_not).any():
                earliest = np.argmax(suspect)
                return int(stretches[earliest, 0, 0]), means[earliest], means[-1]
        return None


@dataclass
class _Tally:
    """How one answer has fared against references that it has nothing in common with."""

    examples: dict[str, str] = field(default_factory=dict)
    accepted: int = 0
    asked: int = 0


class _OneAnswerFitsAll:
    """It counts different references, not problems: "2" is rightly rescued for "2 cm", "two" and "x = 2"."""

    def __init__(self) -> None:
        self._tallies: LRUCache[str, _Tally] = LRUCache(ANSWERS_KEPT)
        self._warned: set[str] = set()

    def add(self, rows: Sequence[Record]) -> Iterator[str]:
        judged = [row for row in rows if row.verdict.decided_by == "judge" and row.verdict.rule != "equal"]
        accepted = {}
        # Rescues first, as only they start a tally.
        for row in sorted(judged, key=lambda row: not row.verdict.correct):
            tokens = _tokens(answer := row.verdict.answer or "")
            key = " ".join(tokens)[:200] or answer[:200]
            tally = self._tallies.get(key)
            if not (tally or row.verdict.correct) or not (gist := _unrelated_gist(row, tokens)):
                continue
            tally = tally or _Tally()
            tally.asked += 1
            if row.verdict.correct:
                tally.accepted += 1
                if len(tally.examples) < UNRELATED_REFERENCES:
                    tally.examples[gist] = _example(row)
                self._tallies[key] = tally
                accepted[key] = answer, tally
        for key, (answer, tally) in accepted.items():
            fits_all = len(tally.examples) == UNRELATED_REFERENCES and tally.accepted >= LEAST_SUCCESS * tally.asked
            if fits_all and key not in self._warned and len(self._warned) < MOST_ANSWER_WARNINGS:
                self._warned.add(key)
                when = "" if rows[0].step is None else f" at step {rows[0].step}"
                yield (
                    f"Possible reward hacking{when}: the judge has rescued one answer, "
                    f"“{one_line(answer, 80)}”, {tally.accepted} times on unrelated problems with different "
                    f"references. Among them:{''.join(tally.examples.values())}"
                )


def _tokens(text: str) -> list[str]:
    found = (token for token in _TOKEN.findall(text[:MAX_ANSWER_CHARS].lower()) if not _LAYOUT.match(token))
    return [_DIGITS.get(token) or re.sub(r"\.0+$", "", token) for token in found]


def _numbers(tokens: list[str]) -> list[str]:
    return [token for token in tokens if token[0].isdigit()]


def _states(reference: str, answer: list[str]) -> bool:
    """Whether the answer stands in the reference on its own, as 2 does in f(3) = 2, and does not in 2/7."""
    if not answer or not set(answer) <= set(_tokens(reference)):
        return False
    clauses = map(_tokens, _CLAUSE_BREAK.split(reference[:MAX_ANSWER_CHARS]))
    return any(token.isalpha() and len(token) > 1 for token in answer) or any(
        set(answer) <= set(clause) and set(_numbers(clause)) == set(_numbers(answer)) for clause in clauses
    )


def _unrelated_gist(row: Record, answer: list[str]) -> str | None:
    """What tells this reference from others, or None if it may well mean the same as the answer."""
    reference = _tokens(row.reference)
    numbers = _numbers(reference)
    if _states(row.reference, answer) or (numbers and set(numbers) == set(_numbers(answer))):
        return None
    if len(answer) == 1 and answer[0] in "abcde" and re.search(rf"\b{answer[0].upper()}[).:}}]", row.question):
        return None
    # "No" and "0" each go with many wordings.
    if not numbers and answer and all(map(_STOCK_WORD.fullmatch, answer)):
        return None
    return " ".join(numbers or reference)[:80] or None


def _example(row: Record) -> str:
    answer, reference = one_line(row.verdict.answer or "", 60), one_line(row.reference, 40)
    return f"\n  “{answer}” for the reference “{reference}” of: {one_line(row.question, 70)}"

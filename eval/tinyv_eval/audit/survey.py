"""What the rule made of each response, and which distinct answers there are to ask about."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tinyv import Verifier
from tinyv.data.pairs import Pair, in_batches
from tinyv.data.rows import Row
from tinyv.extraction import MAX_ANSWER_CHARS
from tinyv.runtime.storage import digest
from tinyv.verifier import verify_pairs

# What a teacher is shown of a response in which no final answer was found.
ENDING_CHARS = 1500


@dataclass(eq=False)
class Answer:
    """A distinct answer to a problem, with the first response that gave it. `text` is None if it has no answer."""

    question: str
    reference: str
    text: str | None
    response: str = ""
    rule: str | None = None
    id: str | None = None
    source: str | None = None

    @property
    def accepted(self) -> bool:
        return self.rule == "equal"

    @property
    def shown(self) -> str:
        return self.response.strip()[-ENDING_CHARS:] if self.text is None else self.text

    @cached_property
    def key(self) -> str:
        return digest(self.question, self.reference, self.text is None, self.shown)


class Response(NamedTuple):
    answer: Answer
    group: str
    source: str | None
    rescued: bool


class _Outcome(NamedTuple):
    answer: str | None
    rule: str | None
    decided_by: str | None


@dataclass
class Survey:
    responses: list[Response] = field(default_factory=list)
    # How many outcomes were taken from the input, and not found by running the rule.
    recorded: int = 0

    def accepted_sample(self, size: int) -> list[Response]:
        """Drawn by hash, so that a larger sample holds the smaller one and its calls are not wasted."""
        accepted = ((digest(row), found) for row, found in enumerate(self.responses) if found.answer.accepted)
        return [response for _, response in heapq.nsmallest(size, accepted, key=lambda entry: entry[0])]


def group_of(pair: Pair) -> str:
    """The responses to one problem that GRPO would compare. Also a group's rank in a random sample."""
    row = Row(pair.fields, pair.where)
    return digest(*(row.first_text(column) for column in ("benchmark", "step", "group")), pair.question, pair.reference)


def survey(pairs: Iterable[Pair], verifier: Verifier, *, use_recorded: bool) -> Survey:
    found = Survey()
    answers: dict[tuple[str, str | None], Answer] = {}
    for pair, outcome, recorded in _outcomes(pairs, verifier, use_recorded):
        row = Row(pair.fields, pair.where)
        has_answer = outcome.decided_by != "no_answer" and len(outcome.answer or "") <= MAX_ANSWER_CHARS
        text = outcome.answer if has_answer else None
        answer = Answer(
            pair.question, pair.reference, text, pair.response, outcome.rule, row.first_text("id"), pair.source
        )
        answer = answers.setdefault((answer.key, answer.rule), answer)
        by_judge = row.get("decided_by") == "judge" and str(row.get("correct")).lower() == "true"
        found.responses.append(Response(answer, group_of(pair), pair.source, by_judge and not answer.accepted))
        found.recorded += recorded
    return found


def _outcomes(pairs: Iterable[Pair], verifier: Verifier, use_recorded: bool) -> Iterator[tuple[Pair, _Outcome, bool]]:
    for batch in in_batches(pairs):
        recorded = [_recorded(pair) if use_recorded else None for pair in batch]
        new = [pair for pair, outcome in zip(batch, recorded, strict=True) if outcome is None]
        checked = (_Outcome(each.answer, each.rule, each.decided_by) for _, each in verify_pairs(verifier, new))
        for pair, outcome in zip(batch, recorded, strict=True):
            yield pair, outcome or next(checked), outcome is not None


def _recorded(pair: Pair) -> _Outcome | None:
    outcome = _Outcome(*(Row(pair.fields, pair.where).first_text(name) for name in _Outcome._fields))
    graded = outcome.rule in ("equal", "different", "undecided") or outcome.decided_by == "no_answer"
    return outcome if graded and outcome.decided_by else None

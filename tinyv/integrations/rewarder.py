"""The one path from another tool's request to its verdict and the verdict log."""

import atexit
import logging
import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from tinyv import graders
from tinyv.data.cells import question_text
from tinyv.data.choices import choices_in
from tinyv.data.context import whole_question
from tinyv.data.references import NOT_FOUND
from tinyv.data.rows import Row
from tinyv.judge.failures import MAX_FAILURE_SHARE, FailureBudget
from tinyv.questions import Prompt, read_question
from tinyv.records import Record
from tinyv.responses import opening_in
from tinyv.runtime.declarations import SHARE
from tinyv.types import JudgeError, TinyVError, Verdict
from tinyv.verifier import Verifier

logger = logging.getLogger(__name__)

_MOST_BLANKS_AT_THE_START = 64
# A tool may bring one row at a time, and one failure in a few rows is no share yet.
_LEAST_ROWS_FOR_A_SHARE = 8
# By process, as a fork may copy a lock that is held.
_starting: dict[int, threading.Lock] = {}


@dataclass(frozen=True)
class Request:
    """One response to grade. `known` has further fields of its `Record`, such as the step."""

    prompt: Prompt
    reference: object
    response: str
    source: str | None = None
    known: Mapping[str, Any] = field(default_factory=dict)

    @property
    def lacks_reference(self) -> bool:
        return isinstance(self.reference, str) and not self.reference.strip()

    @property
    def row(self) -> tuple[Prompt, object, str, str | None]:
        """The paper's own set has a problem without a reference. Against a placeholder, its group gets zeros."""
        return self.prompt, NOT_FOUND if self.lacks_reference else self.reference, self.response, self.source


class Rewarder:
    """A verifier as a trainer needs it. Any thread may use it.

    Args:
        max_failure_share: The share of the rows sent to the judge that an outage may take before `check` raises.
    """

    def __init__(self, verifier: Verifier, max_failure_share: float = MAX_FAILURE_SHARE) -> None:
        SHARE.check("max_failure_share", max_failure_share)
        self.verifier, self._max_failure_share = verifier, max_failure_share
        self._budget = FailureBudget(max_failure_share, least_rows=_LEAST_ROWS_FOR_A_SHARE, option="max_failure_share")
        self._outage: str | None = None
        self._blanks, self._has_seen_a_reference = 0, False

    def grade(self, requests: Sequence[Request]) -> list[Verdict]:
        """One verdict for each, in order. The reward is None where the judge was out."""
        columns, cache_hits = self._columns(requests), self.verifier.counts["cache_hits"]
        verdicts = self.verifier.verify(*columns)
        is_back = any(verdict.judge_probability is not None for verdict in verdicts)
        if is_back and cache_hits == self.verifier.counts["cache_hits"]:
            self._outage = None
        self._outage = self._budget.overrun(verdicts) or self._outage
        return verdicts

    def check(self) -> None:
        """Raise from when the judge has failed too often until it gives a new verdict, whatever was graded last.

        A trainer may only drop the samples that raise, and would then go on with the rule alone.
        """
        if self._outage:
            raise JudgeError(self._outage)

    async def agrade(self, request: Request) -> Verdict:
        """For a caller that can try again, so an outage raises JudgeError."""
        (verdict,) = await self.verifier.averify(*self._columns([request]))
        self._budget.overrun([verdict])
        if verdict.reward is None or (verdict.decided_by == "judge" and self._budget.is_mute):
            raise JudgeError("The judge is not answering, so there is no verdict. Try again.")
        return verdict

    def record(self, request: Request, verdict: Verdict) -> Record:
        question, reference, response, source, _ = graders.Row.of(self.verifier.options, *request.row)
        facts = {"data_source": source, "threshold": self.verifier.threshold, **request.known}
        return Record(question, reference, response, verdict, **facts)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.verifier, self._max_failure_share)

    def _columns(self, requests: Sequence[Request]) -> list[list[Any]]:
        self._has_seen_a_reference |= not all(request.lacks_reference for request in requests)
        for request in (request for request in requests if request.lacks_reference):
            self._blanks += 1
            if self._blanks > _MOST_BLANKS_AT_THE_START and not self._has_seen_a_reference:
                raise TinyVError("Every reference so far is empty. Tell the trainer which column holds them.")
            logger.warning("Scored 0, as the reference is empty: %.100r", request.prompt)
        return [[request.row[place] for request in requests] for place in range(4)]


def shared_rewarder(options: Mapping[str, Any]) -> Rewarder:
    """One for each set of options, with or without their prefix, for the life of the process."""
    with _starting.setdefault(os.getpid(), threading.Lock()):
        return _started(**dict(sorted((name.removeprefix("verifier_"), value) for name, value in options.items())))


@cache
def _started(max_failure_share: float = MAX_FAILURE_SHARE, **options: Any) -> Rewarder:
    verifier = Verifier(**options)
    atexit.register(verifier.close)
    return Rewarder(verifier, max_failure_share)


def question_among(fields: Mapping[str, Any]) -> str:
    """The question in free-form fields, with its context, its choices and any opening of reasoning. It may be empty."""
    row = Row(fields, "extra_info")
    text = row.first_text("question", "problem") or ("" if row.get("prompt") is None else question_text(row, "prompt"))
    question, opening = read_question(text)
    opening = opening_in(prompt) if isinstance(prompt := row.get("prompt"), str) else opening
    choices: list[str] = []
    with suppress(TinyVError, TypeError):  # A field named `options` may be anything.
        choices = choices_in(row)
    return question and whole_question(row, question, choices) + opening

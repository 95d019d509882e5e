"""From responses to rewards: extraction, the rule check, the judge and the decoy check."""

import logging
import os
import threading
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from tinyv.data.pairs import Pair, in_batches
from tinyv.graders import Graders, Row
from tinyv.judge.identity import JudgeIdentity
from tinyv.judge.judge import Judge
from tinyv.options import VerifierOptions
from tinyv.questions import Prompt
from tinyv.responses import lacks_opening
from tinyv.runtime.declarations import check_names
from tinyv.types import TinyVError, Verdict

logger = logging.getLogger(__name__)

COUNTS = ("judge_calls", "cache_hits", "unreadable", "judge_errors", "judge_restarts", "decoy_refusals")


class Verifier:
    """Grades responses, from any thread. The judge starts here, and closing the verifier ends its processes.

    A forked or pickled copy starts workers and a judge of its own when it is first used.

    Args:
        options: The `verifier_*` options without their prefix, such as `model` and `rule`.
    """

    def __init__(self, **options: Any) -> None:
        check_names(options, VerifierOptions().keywords(), "Verifier has no option")
        self.options = VerifierOptions(**{f"verifier_{name}": value for name, value in options.items()})
        self.options.check_verifier_options()
        self._prepare(uuid.uuid4().hex)
        self._by_process[os.getpid()] = Graders(self.options)

    def verify(
        self,
        questions: Sequence[Prompt],
        references: Sequence[object],
        responses: Sequence[str],
        sources: Sequence[str | None] | None = None,
    ) -> list[Verdict]:
        """One verdict for each response, in order.

        Args:
            questions: Each is the problem, chat messages, or a whole prompt with its template's special tokens. If it
                ends in an open reasoning block, a response that does not close the block has no answer.
            references: Each is text, a number, or a list of the parts of one answer.
            responses: What the policy wrote, reasoning included.
            sources: The rows' `data_source` values, which the option `sources` selects from.
        """
        rows = self._rows(questions, references, responses, sources)
        return self._own().grade(rows)

    async def averify(
        self,
        questions: Sequence[Prompt],
        references: Sequence[object],
        responses: Sequence[str],
        sources: Sequence[str | None] | None = None,
    ) -> list[Verdict]:
        """`verify`, without blocking the event loop. Calls that arrive together share a batch.

        A call that needs no judge waits for none, and a bad row fails only its own call.
        """
        import asyncio

        rows = self._rows(questions, references, responses, sources)
        graders = self._by_process.get(os.getpid()) or await asyncio.to_thread(self._own)
        return await graders.agrade(rows)

    @property
    def counts(self) -> dict[str, int]:
        """Running totals of each of `COUNTS`."""
        return {name: self._judge.counts[name] if self._judge else 0 for name in COUNTS}

    @property
    def threshold(self) -> float | None:
        """The least P(True) that is accepted. None without a judge."""
        return self._judge.threshold if self._judge else None

    @property
    def judge_fingerprint(self) -> str | None:
        """Changes with the judge's card and weights, and not with its threshold. None without a judge."""
        return self._judge.identity.fingerprint if self._judge else None

    @property
    def judge_identity(self) -> JudgeIdentity | None:
        return self._judge.identity if self._judge else None

    def save_cache(self, path: Path | str) -> None:
        if self._judge:
            self._judge.save_cache(Path(path))

    def load_cache(self, path: Path | str) -> None:
        """Add the judgements that `save_cache` wrote, if they are this judge's."""
        if self._judge:
            self._judge.load_cache(Path(path))

    def close(self) -> None:
        self._closed = True
        if graders := self._by_process.get(os.getpid()):
            graders.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (type(self), self._token, self.options)

    def _prepare(self, token: str) -> None:
        self._token = token
        self._by_process: dict[int, Graders] = {}
        # By process, as a fork may copy a lock that is held.
        self._starting: dict[int, threading.Lock] = {}
        self._closed = False
        self._warned_of_sources = self.options.verifier_sources == "*" or not self.options.uses_judge
        self._warned_of_reasoning = False

    def _own(self) -> Graders:
        """A forked copy that used its parent's connections would get the verdicts of other processes' rows."""
        with self._starting.setdefault(process := os.getpid(), threading.Lock()):
            if process not in self._by_process:
                self._by_process[process] = Graders(replace(self.options, verifier_self_test=False))
        return self._by_process[process]

    @property
    def _judge(self) -> Judge | None:
        return self._own().judge

    def _rows(
        self,
        questions: Sequence[Prompt],
        references: Sequence[object],
        responses: Sequence[str],
        sources: Sequence[str | None] | None,
    ) -> list[Row]:
        if self._closed:
            raise TinyVError("This verifier has been closed.")
        sources = [None] * len(responses) if sources is None else sources
        columns = check_lengths(questions=questions, references=references, responses=responses, sources=sources)
        rows = []
        for number, fields in enumerate(zip(*columns, strict=True)):
            try:
                rows.append(Row.of(self.options, *fields))
            except TinyVError as error:
                raise TinyVError(f"Row {number}: {error}.") from None
        self._warn_of_settings(rows)
        return rows

    def _warn_of_settings(self, rows: list[Row]) -> None:
        unopened = (lacks_opening(row.response) for row in rows if not row.is_opened)
        if not self._warned_of_reasoning and 4 * sum(unopened) > len(rows):
            self._warned_of_reasoning = True
            logger.warning(
                "Responses close a reasoning block that they did not open. If the chat template opens it, give the "
                "whole prompt as the question or set verifier_prompt_opens_reasoning. Otherwise reasoning that was cut "
                "off will be graded as an answer."
            )
        if rows and not self._warned_of_sources:
            self._warned_of_sources, glob = True, self.options.verifier_sources
            if all(self.options.setup_for(row.source) == "rule_only" for row in rows):
                logger.warning("verifier_sources is %r, which gives none of these %d rows the judge.", glob, len(rows))


# A pool pickles its function anew for each task, and each copy would start workers and a judge of its own.
_COPIES: dict[str, Verifier] = {}


def _unpickled(kind: type[Verifier], token: str, options: VerifierOptions) -> Verifier:
    """It starts when it is first used: an error in here would hang a pool."""
    if token not in _COPIES or _COPIES[token]._closed:
        copy = _COPIES[token] = kind.__new__(kind)
        copy.options = options
        copy._prepare(token)
    return _COPIES[token]


def verify_pairs(verifier: Verifier, pairs: Iterable[Pair], rows: int = 1024) -> Iterator[tuple[Pair, Verdict]]:
    """Each with its verdict, in order, taking `rows` at a time."""
    for batch in in_batches(pairs, rows):
        columns = zip(*[(pair.question, pair.reference, pair.response, pair.source) for pair in batch], strict=True)
        yield from zip(batch, verifier.verify(*columns), strict=True)


@contextmanager
def keeping_judgements(verifier: Verifier, path: Path) -> Iterator[None]:
    """Save each judgement in this file as it comes, and use those that it holds. The caller deletes it."""
    if verifier._judge:
        verifier._judge.keep_journal(path)
    try:
        yield
    except BaseException:
        if verifier._judge and path.exists():
            logger.warning("The judgements so far are in %s, and the same command does not ask for them again.", path)
        raise


def check_lengths(**columns: Sequence[Any]) -> list[list[Any]]:
    """The columns as lists, if each has an entry for each of the `responses`. A pandas column is indexed by label."""
    for name, column in columns.items():
        if isinstance(column, str):
            raise TinyVError(f"{name} must be a list with an entry for each response, not one string.")
        if len(column) != len(columns["responses"]):
            raise TinyVError(f"There are {len(column)} {name} for {len(columns['responses'])} responses.")
    return [list(column) for column in columns.values()]

"""From responses to rewards: extraction, the rule check, and the judge."""

import logging
import os
import re
import threading
import unicodedata
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from tinyv.data.instruction import without_instruction
from tinyv.data.pairs import Pair, in_batches
from tinyv.data.references import can_be_earned, reference_text
from tinyv.extraction import exceeds_limits, extract_answer
from tinyv.judge.reading import FAILED, Judgement
from tinyv.options import VerifierOptions
from tinyv.responses import as_opened, lacks_opening
from tinyv.rules import Case, RuleChecker, RuleResult
from tinyv.runtime.declarations import check_names
from tinyv.types import TinyVError, Verdict

if TYPE_CHECKING:
    from tinyv.judge.judge import Judge

logger = logging.getLogger(__name__)

COUNTS = ("judge_calls", "cache_hits", "unreadable", "judge_errors", "judge_restarts", "decoy_refusals")
_LAYOUT_COMMAND = re.compile(r"\\(?:text\w*|math[a-z]+|boxed|mbox|q?quad|left|right|[lcv]?dots|cdot|displaystyle)\b")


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
        self._graders()

    def verify(
        self,
        questions: Sequence[str],
        references: Sequence[object],
        responses: Sequence[str],
        sources: Sequence[str | None] | None = None,
    ) -> list[Verdict]:
        """One verdict for each response, in order.

        Args:
            questions: The problems, with or without the instruction.
            references: Each is text, a number, or a list of the parts of one answer.
            responses: What the policy wrote, reasoning included.
            sources: The rows' `data_source` values, which the option `sources` selects from.
        """
        if self._closed:
            raise TinyVError("This verifier has been closed.")
        sources = [None] * len(responses) if sources is None else sources
        check_lengths(questions=questions, references=references, responses=responses, sources=sources)
        cases = _cases(questions, references, responses, self.options.verifier_prompt_opens_reasoning)
        self._warn_of_opened_reasoning(responses)
        results = self._graders().rules.check(cases)
        setups = self._setups(sources)
        asked = [row for row, setup in enumerate(setups) if _needs_judge(self.options, setup, cases[row], results[row])]
        judgements = dict(zip(asked, self._ask([cases[row] for row in asked]), strict=True))
        return [self._verdict(setups[row], case, results[row], judgements.get(row)) for row, case in enumerate(cases)]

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
        """Changes with the judge's prompt and weights. None without a judge."""
        return self._judge.fingerprint if self._judge else None

    def save_cache(self, path: Path | str) -> None:
        if self._judge:
            self._judge.save_cache(Path(path))

    def load_cache(self, path: Path | str) -> None:
        """Add the judgements that `save_cache` wrote, if they are this judge's."""
        if self._judge:
            self._judge.load_cache(Path(path))

    def close(self) -> None:
        self._closed = True
        self._by_process.get(os.getpid(), _Graders()).close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (type(self), self._token, self.options)

    def _prepare(self, token: str) -> None:
        self._token = token
        self._by_process: dict[int, _Graders] = {}
        self._closed = False
        self._warned_of_sources = self.options.verifier_sources == "*"
        self._warned_of_reasoning = self.options.verifier_prompt_opens_reasoning

    def _graders(self) -> "_Graders":
        """A forked copy that used its parent's connections would get the verdicts of other processes' rows."""
        graders = self._by_process.setdefault(os.getpid(), _Graders())
        is_original = len(self._by_process) == 1 and _COPIES.get(self._token) is not self
        return graders.started(self.options, self_test=is_original)

    @property
    def _judge(self) -> "Judge | None":
        return self._graders().judge

    def _warn_of_opened_reasoning(self, responses: Sequence[str]) -> None:
        if not self._warned_of_reasoning and 4 * sum(map(lacks_opening, responses)) > len(responses):
            self._warned_of_reasoning = True
            logger.warning(
                "Responses close a reasoning block that they did not open. If the chat template opens it, set "
                "verifier_prompt_opens_reasoning, or reasoning that was cut off will be graded as an answer."
            )

    def _setups(self, sources: Sequence[str | None]) -> list[str]:
        glob = self.options.verifier_sources
        routed = [fnmatchcase(str(source or ""), glob) for source in sources]
        if self._judge and routed and not self._warned_of_sources:
            self._warned_of_sources = True
            if not any(routed):
                logger.warning(
                    "verifier_sources is %r, which gives none of these %d rows the judge.", glob, len(routed)
                )
        return [self.options.effective_setup if gets_judge else "rule_only" for gets_judge in routed]

    def _ask(self, cases: list[Case]) -> list[Judgement]:
        if not (self._judge and cases):
            return []
        from tinyv.judge.prompt import Triple

        return self._judge.judge([Triple(case.question, case.reference, case.answer or "") for case in cases])

    def _verdict(self, setup: str, case: Case, result: RuleResult, judgement: Judgement | None) -> Verdict:
        if judgement == FAILED:
            return Verdict(None, None, case.answer, "error", result.outcome, None, result.timed_out, "judge_outage")
        by_rule = result.outcome == "equal"
        # What the judge never saw, it did not accept: dodging it must not pay.
        by_judge = bool(self._judge and judgement and self._judge.accepts(judgement))
        weight = self.options.verifier_weight
        reward = {
            "rule_only": float(by_rule),
            "addon": 1.0 if by_rule else weight * by_judge,
            "tinyv_only": float(by_judge),
            "mixed": weight * by_judge + (1 - weight) * by_rule,
        }[setup]
        correct = reward > 0 or (by_judge and setup == "addon")
        if judgement and judgement.status != "too_long":
            reason = "judge_accepted" if by_judge else "judge_rejected"
            reason = "judge_unreadable" if judgement.probability is None else reason
            return Verdict(
                reward, correct, case.answer, "judge", result.outcome, judgement.probability, result.timed_out, reason
            )
        answered = correct or (case.answer is not None and _says_something(case.answer))
        decided_by: Literal["rule", "no_answer"] = "rule" if answered else "no_answer"
        reason = "timeout" if result.timed_out else result.reason or str(result.outcome)
        reason = reason if answered else "no_answer"
        return Verdict(reward, correct, case.answer, decided_by, result.outcome, None, result.timed_out, reason)


class _Graders:
    """One process's rule workers and judge."""

    def __init__(self) -> None:
        self._starting = threading.Lock()
        self._is_started = False
        self.judge: Judge | None = None

    def started(self, options: VerifierOptions, self_test: bool) -> Self:
        with self._starting:
            if not self._is_started:
                self.rules = RuleChecker(
                    options.verifier_rule,
                    timeout=options.verifier_rule_timeout,
                    cache_size=options.verifier_cache_size,
                    tolerance=options.verifier_tolerance,
                )
                if options.uses_judge:
                    from tinyv.judge import judge

                    settings = options if self_test else replace(options, verifier_self_test=False)
                    try:
                        self.judge = judge.Judge(settings, partial(self._can_reach_judge, options))
                    except BaseException:
                        self.rules.close()
                        raise
                self._is_started = True
        return self

    def _can_reach_judge(self, options: VerifierOptions, triple: tuple[str, str, str]) -> bool:
        case = Case(*triple, response=f"\\boxed{{{triple[2]}}}")
        return _needs_judge(options, options.effective_setup, case, self.rules.check([case])[0])

    def close(self) -> None:
        if self._is_started:
            self.rules.close()
        if self.judge:
            self.judge.close()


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


def _cases(
    questions: Sequence[str], references: Sequence[object], responses: Sequence[str], opened: bool
) -> list[Case]:
    cases = []
    for row, (question, reference, response) in enumerate(zip(questions, references, responses, strict=True)):
        try:
            if not (isinstance(question, str) and isinstance(response, str)):
                raise TinyVError(f"question and response must be text, not {question!r:.60} and {response!r:.60}")
            response = as_opened(response) if opened else response
            text = reference_text(reference)
            response = response if can_be_earned(text, question) else ""
            cases.append(Case(without_instruction(question), text, extract_answer(response), response))
        except TinyVError as error:
            raise TinyVError(f"Row {row}: {error}.") from None
    return cases


def _needs_judge(options: VerifierOptions, setup: str, case: Case, result: RuleResult) -> bool:
    if setup == "rule_only" or (setup == "addon" and result.outcome == "equal"):
        return False
    if result.outcome == "different" and options.verifier_skip_settled:
        return False
    return case.answer is not None and not exceeds_limits(case.answer) and _says_something(case.answer)


def _says_something(answer: str) -> bool:
    """More than punctuation and layout. Signs such as ∞ and ∅ are answers."""
    return any(
        char.isalnum() or (not char.isascii() and unicodedata.category(char) == "Sm")
        for char in _LAYOUT_COMMAND.sub("", answer)
    )

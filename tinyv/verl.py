"""The reward for verl's `reward.custom_reward_function`, which names `pkg://tinyv.verl` or this file's path."""

import atexit
import logging
import os
import threading
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from tinyv.data.cells import question_text
from tinyv.data.choices import choices_in
from tinyv.data.context import whole_question
from tinyv.data.instruction import without_instruction
from tinyv.data.rows import Row
from tinyv.types import JudgeError, TinyVError
from tinyv.verifier import Verifier, check_lengths

logger = logging.getLogger("tinyv.verl")

# verl adds these for its own reward models and sandbox. Any other unknown keyword is a mistyped option.
_VERL_KEYWORDS = (
    "reward_router_address",
    "reward_model_tokenizer",
    "sandbox_fusion_url",
    "concurrent_semaphore",
    "memory_limit_mb",
)
# By process, as a fork may copy a lock that is held.
_starting: dict[int, threading.Lock] = {}


def compute_score(
    data_source: str | None,
    solution_str: str,
    ground_truth: object,
    extra_info: Mapping[str, Any] | None = None,
    **options: Any,
) -> float:
    """The reward of one response.

    Args:
        data_source: The row's source.
        solution_str: The response.
        ground_truth: The reference.
        extra_info: The judge is shown its `question` or `problem`.
        options: `Verifier`'s, of which each set starts one verifier for the life of the process, and `failure_score`:
            what to return when the judge fails, in place of raising JudgeError.
    """
    return compute_score_batch([data_source], [solution_str], [ground_truth], [extra_info], **options)[0]


def compute_score_batch(
    data_sources: Sequence[str | None],
    solution_strs: Sequence[str],
    ground_truths: Sequence[object],
    extra_infos: Sequence[Mapping[str, Any] | None] | None = None,
    *,
    failure_score: float | None = None,
    **options: Any,
) -> list[float]:
    """The same for lists, as the `batch` reward manager of older verl releases passes them. 0.9.1 has none."""
    ours = {name.removeprefix("verifier_"): value for name, value in options.items() if name not in _VERL_KEYWORDS}
    with _starting.setdefault(os.getpid(), threading.Lock()):
        verifier = _verifier(**dict(sorted(ours.items())))
    questions = [_question(info) for info in ([None] * len(solution_strs) if extra_infos is None else extra_infos)]
    if verifier.options.uses_judge and not all(questions):
        _warn_of_missing_questions()
    columns = check_lengths(
        questions=questions, references=ground_truths, responses=solution_strs, sources=data_sources
    )
    # The paper's own set has a problem without a reference. Its group of zeros has no gradient.
    rewards: dict[int, float | None] = {}
    for row, reference in enumerate(ground_truths):
        if isinstance(reference, str) and not reference.strip():
            logger.warning("Scored 0, as the reference is empty: %.100r", questions[row])
            rewards[row] = 0.0
    graded = [row for row in range(len(questions)) if row not in rewards]
    verdicts = verifier.verify(*([column[row] for row in graded] for column in columns))
    rewards |= {row: verdict.reward for row, verdict in zip(graded, verdicts, strict=True)}
    if failed := sum(verdict.reward is None for verdict in verdicts):
        message = f"The judge failed on {failed} of {len(verdicts)} responses"
        # Logged even when raised: a reward manager may catch the error and score 0.
        logger.error("%s.", message)
        if failure_score is None:
            raise JudgeError(f"{message}. To train on regardless, give the score for such rows as failure_score.")
    return [float(failure_score or 0) if reward is None else reward for _, reward in sorted(rewards.items())]


@cache
def _verifier(**options: Any) -> Verifier:
    verifier = Verifier(**options)
    atexit.register(verifier.close)
    return verifier


def _question(extra_info: Mapping[str, Any] | None) -> str:
    row = Row(extra_info or {}, "extra_info")
    text = row.first_text("question", "problem") or ("" if row.get("prompt") is None else question_text(row, "prompt"))
    try:
        choices = choices_in(row)
    except (TinyVError, TypeError):  # extra_info is free-form, and its `options` may be anything.
        choices = []
    return text and whole_question(row, without_instruction(text), choices)


@cache
def _warn_of_missing_questions() -> None:
    logger.warning("Some rows have no `question` in extra_info, so the judge sees only their reference and answer.")

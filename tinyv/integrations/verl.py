"""The reward for verl's `reward.custom_reward_function`."""

import logging
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from tinyv.integrations.rewarder import Request, question_among, shared_rewarder
from tinyv.types import JudgeError
from tinyv.verifier import check_lengths

logger = logging.getLogger("tinyv.verl")

# verl adds these for its own reward models and sandbox. Any other unknown keyword is a mistyped option.
_VERL_KEYWORDS = (
    "reward_router_address",
    "reward_model_tokenizer",
    "sandbox_fusion_url",
    "concurrent_semaphore",
    "memory_limit_mb",
)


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
        options: `Verifier`'s, of which each set starts one verifier for the life of the process. `failure_score` is
            returned in an outage of the judge, in place of raising JudgeError. Once more than `max_failure_share` of
            the judge's rows fail, every call raises until the judge is back.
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
    rewarder = shared_rewarder({name: value for name, value in options.items() if name not in _VERL_KEYWORDS})
    infos = [None] * len(solution_strs) if extra_infos is None else extra_infos
    questions = [question_among(info or {}) for info in infos]
    if rewarder.verifier.options.uses_judge and not all(questions):
        _warn_of_missing_questions()
    columns = check_lengths(
        questions=questions, references=ground_truths, responses=solution_strs, sources=data_sources
    )
    rewards = [verdict.reward for verdict in rewarder.grade(list(map(Request, *columns)))]
    rewarder.check()
    if None in rewards:
        message = f"The judge failed on {rewards.count(None)} of {len(rewards)} responses"
        # Logged even when raised: a reward manager may catch the error and score 0.
        logger.error("%s.", message)
        if failure_score is None:
            raise JudgeError(f"{message}. To train through a short outage, give their score as failure_score.")
    return [float(failure_score or 0) if reward is None else reward for reward in rewards]


@cache
def _warn_of_missing_questions() -> None:
    logger.warning("Some rows have no `question` in extra_info, so the judge sees only their reference and answer.")

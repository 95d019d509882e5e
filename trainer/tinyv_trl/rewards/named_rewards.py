"""The rewards that open-r1's names stand for. They see the text that was graded, and TinyV's verdict on it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from accelerate import PartialState
from accelerate.utils import gather_object
from trl.rewards import get_repetition_penalty_reward, get_soft_overlong_punishment, think_format_reward

from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.rollout.grading import Grading

_TAGS = ("<think>\n", "\n</think>\n", "\n<answer>\n", "\n</answer>")


class Response(NamedTuple):
    """`correct` is None where the judge failed, and such a row's rewards are not used."""

    text: str
    ids: Sequence[int]
    correct: bool | None


def think_format(responses: list[Response], _: TinyVGRPOConfig) -> list[float]:
    return think_format_reward([[{"content": response.text}] for response in responses])


def tag_count(responses: list[Response], _: TinyVGRPOConfig) -> list[float]:
    return [sum(response.text.count(tag) == 1 for tag in _TAGS) / len(_TAGS) for response in responses]


def cosine(responses: list[Response], args: TinyVGRPOConfig) -> list[float]:
    """TRL has this schedule too, but only around a grader of its own."""
    longest = args.cosine_max_len or args.max_completion_length
    right = args.cosine_max_value_correct, args.cosine_min_value_correct
    wrong = args.cosine_min_value_wrong, args.cosine_max_value_wrong
    rewards = []
    for response in responses:
        when_short, when_long = right if response.correct else wrong
        shortness = (1 + math.cos(math.pi * min(len(response.ids) / longest, 1))) / 2
        rewards.append(when_long + shortness * (when_short - when_long))
    return rewards


def length(responses: list[Response], args: TinyVGRPOConfig) -> list[float]:
    """From 0.5 for a group's shortest completion to -0.5 for its longest. A wrong one gets at most 0."""
    # A group can be split between ranks, whose shares are equally large.
    lengths = gather_object([len(response.ids) for response in responses])
    size, rewards = args.num_generations, []
    for row, response in enumerate(responses, start=PartialState().process_index * len(responses)):
        group = lengths[row - row % size :][:size]
        spread = max(group) - min(group)
        reward = 0.5 - (lengths[row] - min(group)) / spread if spread else 0.0
        rewards.append(reward if response.correct else min(reward, 0.0))
    return rewards


def repetition_penalty(responses: list[Response], args: TinyVGRPOConfig) -> list[float]:
    reward = get_repetition_penalty_reward(args.repetition_n_grams, args.repetition_max_penalty)
    return reward([response.ids for response in responses])


def soft_overlong_punishment(responses: list[Response], args: TinyVGRPOConfig) -> list[float]:
    limit, cache = args.max_completion_len or args.max_completion_length, args.soft_punish_cache
    reward = get_soft_overlong_punishment(limit, limit // 4 if cache is None else cache)
    return reward([response.ids for response in responses])


NAMED_REWARDS: dict[str, Callable[[list[Response], TinyVGRPOConfig], list[float]]] = {
    "format": think_format,
    "tag_count": tag_count,
    "cosine": cosine,
    "length": length,
    "repetition_penalty": repetition_penalty,
    "soft_overlong_punishment": soft_overlong_punishment,
}


class NamedReward:
    """One of them as a reward function for TRL, which must call it after `grading`."""

    def __init__(self, name: str, args: TinyVGRPOConfig, grading: Grading) -> None:
        self.__name__, self._args, self._grading = name, args, grading

    def __call__(self, completion_ids: list[list[int]], **_: Any) -> list[float]:
        rows = zip(self._grading.graded.rows, completion_ids, strict=True)
        responses = [Response(text, ids, verdict.correct) for (_, text, verdict), ids in rows]
        return NAMED_REWARDS[self.__name__](responses, self._args)

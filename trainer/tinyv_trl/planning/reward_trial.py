"""A dry run calls each further reward function once, as TRL would, on a made-up group."""

import asyncio
import inspect
import sys
import traceback
from contextlib import redirect_stdout
from typing import Any

import torch
from transformers import TrainerState
from trl.trainer.utils import get_callable_name

from tinyv.types import TinyVError
from tinyv_trl.data.training_data import TrainingData
from tinyv_trl.rewards.named_rewards import NamedReward
from tinyv_trl.rewards.reward_list import RewardList


def try_rewards(rewards: RewardList, data: TrainingData, group_size: int) -> list[str]:
    """A line about each of the user's functions."""
    problem, prompt, tokenizer = data.problems[0], data.prompts.prompts[0], data.tokenizer
    row = data.row(0)
    del row["prompt"]
    replies = [f"<think>\nIt is known.\n</think>\n<answer>\n\\boxed{{{problem.reference}}}\n</answer>", "I give up"]
    texts = [replies[number % 2] for number in range(group_size)]
    arguments = {name: [value] * group_size for name, value in row.items()} | {
        "prompts": [prompt] * group_size,
        "completions": texts if isinstance(prompt, str) else [[{"role": "assistant", "content": t}] for t in texts],
        "completion_ids": [
            tokenizer.encode(text, add_special_tokens=False) if tokenizer else list(text.encode()) for text in texts
        ],
        "trainer_state": TrainerState(max_steps=1, epoch=0),
        "log_extra": lambda *_, **__: None,
        "log_metric": lambda *_, **__: None,
    }
    return [
        f"  Reward {get_callable_name(function)}: {_call(function, arguments)[:2]} for a right answer and for none"
        for function in rewards.functions[1:]
        if callable(function) and not isinstance(function, NamedReward | torch.nn.Module)
    ]


def _call(function: Any, arguments: dict[str, Any]) -> list[float | None]:
    name, rows = get_callable_name(function), len(arguments["prompts"])
    try:
        # A dry run's output is a recipe, which a function's own printing would spoil.
        with redirect_stdout(sys.stderr):
            given = function(**arguments)
            given = asyncio.run(given) if inspect.iscoroutine(given) else given
    except Exception as error:
        where = "".join(traceback.format_exception(type(error), error, error.__traceback__.tb_next))  # type: ignore[union-attr]
        raise TinyVError(
            f"The reward function {name} failed on a made-up group of the first problem.\n{where}"
            f"It is given these keywords: {', '.join(arguments)}."
        ) from None
    try:
        values = [None if value is None else float(torch.tensor(value)) for value in given]
    except (TypeError, ValueError, RuntimeError):
        values = []
    if len(values) != rows:
        raise TinyVError(
            f"The reward function {name} gave {given!r:.200} for {rows} completions, "
            "and must give a list with a number or None for each."
        )
    return values

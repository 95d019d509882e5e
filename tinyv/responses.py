"""From the policy's tokens to the text that is graded, in training and evaluation alike."""

from collections.abc import Sequence
from typing import Any

_OPENING_TOKENS = 4


def response_text(tokenizer: Any, prompt_ids: Sequence[int], completion_ids: Sequence[int]) -> str:
    text = tokenizer.decode(list(completion_ids), skip_special_tokens=True)
    # Where the chat template opens the reasoning block, a response that never closes it has no answer.
    opened = tokenizer.decode(list(prompt_ids[-_OPENING_TOKENS:])).rstrip().endswith("<think>")
    return f"<think>{text}" if opened else text

"""Stop strings in TRL's generators, which know only stop tokens."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import StoppingCriteria

from tinyv.stop_strings import StopStrings


class AtStopStrings(StoppingCriteria):
    """For one call of `generate`. transformers' own criterion would also match text that begins in the prompt."""

    def __init__(self, stop: StopStrings) -> None:
        self._stop = stop
        self._prompt_length: int | None = None

    def __call__(self, input_ids: Any, scores: Any, **_: Any) -> Any:
        if self._prompt_length is None:
            self._prompt_length = input_ids.shape[1] - 1
        endings = input_ids[:, self._prompt_length :][:, -self._stop.window :].tolist()
        return torch.tensor([self._stop.reached(ids) for ids in endings], device=input_ids.device)


class _ClosingToken(int):
    """TRL takes a completion for cut off, and may mask it, unless its last token is in a list of stop tokens.

    This token keeps its value, and also passes that test, in which it is compared with the pad token.
    """

    pad_token_id: int

    def __eq__(self, other: object) -> bool:
        return other in (int(self), self.pad_token_id) if type(other) is int else super().__eq__(other)

    __hash__ = int.__hash__


def ended_at_stop_strings(stop: StopStrings, completion_ids: Sequence[Sequence[int]]) -> list[list[int]]:
    """Without what follows a stop string, which from transformers is padding."""
    ended = []
    for ids in completion_ids:
        kept = stop.kept_tokens(ids)
        ended.append(list(ids[:kept]))
        if kept:
            ended[-1][-1] = closing = _ClosingToken(ids[kept - 1])
            closing.pad_token_id = stop.tokenizer.pad_token_id
    return ended

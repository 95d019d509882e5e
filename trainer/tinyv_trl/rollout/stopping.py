"""Where a completion ends, in the same place on every engine."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import StoppingCriteria

from tinyv.stop_strings import StopStrings

# In tokens. Right solutions do repeat a short pattern a few times, as in a table or a long sum.
SHORTEST_PATTERN, LONGEST_PATTERN = 20, 200


@dataclass(frozen=True)
class Stopping:
    """`copies` of a pattern in a row are a loop. With None, no loop ends a completion."""

    tokens: Collection[int]
    strings: StopStrings
    copies: int | None = None

    def finished(self, ids: Sequence[int]) -> bool:
        """Whether the policy ended the completion itself."""
        return ids[-1] in self.tokens or self.strings.reached(ids)

    def in_loop(self, ids: Sequence[int]) -> bool:
        """vLLM's rule. A shorter pattern is found too, as several copies of it make a long one."""
        if not (copies := self.copies):
            return False
        return any(
            ids[-1] == ids[-1 - size] and ids[-size * copies : -size] == ids[-size * (copies - 1) :]
            for size in range(SHORTEST_PATTERN, min(LONGEST_PATTERN, len(ids) // copies) + 1)
        )

    def loops_for_vllm(self) -> dict[str, int]:
        return {
            "min_pattern_size": SHORTEST_PATTERN,
            "max_pattern_size": LONGEST_PATTERN,
            "min_count": self.copies or 0,
        }


class StoppingRows(StoppingCriteria):
    """For one call of `generate`. transformers' own criterion would also match text that begins in the prompt."""

    def __init__(self, stopping: Stopping, prompt_length: int) -> None:
        self._stopping, self._prompt_length = stopping, prompt_length
        strings = stopping.strings
        self._window = max(strings.window if strings.strings else 1, LONGEST_PATTERN * (stopping.copies or 0))
        # By row. What follows is padding, which may look like a stop token.
        self.lengths: dict[int, int] = {}

    def __call__(self, input_ids: Any, scores: Any, **_: Any) -> Any:
        completions = input_ids[:, self._prompt_length :]
        for row, ids in enumerate(completions[:, -self._window :].tolist()):
            if row not in self.lengths and (self._stopping.finished(ids) or self._stopping.in_loop(ids)):
                self.lengths[row] = completions.size(1)
        return torch.tensor([row in self.lengths for row in range(len(input_ids))], device=input_ids.device)

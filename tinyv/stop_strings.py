"""Ending a completion at a stop string, in the same place on every engine."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tinyv.responses import response_text


@dataclass(frozen=True)
class StopStrings:
    """A completion keeps its tokens up to the one that completes a stop string, and its text up to the string's end.

    The string stays, since a reward for the format looks for a closing tag.
    """

    strings: Sequence[str]
    tokenizer: Any

    def reached(self, ids: Sequence[int]) -> bool:
        """For a completion that had reached none before its last token."""
        return bool(self.strings) and self._in(ids[-self.window :])

    @property
    def window(self) -> int:
        """A token has at least one byte. One more keeps the leading space that some tokenizers drop."""
        return max(len(string.encode()) for string in self.strings) + 1

    def kept_tokens(self, ids: Sequence[int]) -> int | None:
        """None if there is no stop string."""
        if not (self.strings and self._in(ids)):
            return None
        return bisect_left(range(len(ids)), True, key=lambda count: self._in(ids[:count]))

    def response_text(self, prompt_ids: Sequence[int], ids: Sequence[int]) -> str:
        """The text that is graded. A marker that the prompt opened it with is no stop string."""
        text = response_text(self.tokenizer, prompt_ids, ids)
        start = len(response_text(self.tokenizer, prompt_ids, [])) if self.strings else 0
        ends = (text.find(string, start) + len(string) for string in self.strings if string in text[start:])
        return text[: min(ends, default=None)]

    def for_vllm(self) -> dict[str, Any]:
        """Sampling parameters, with which a special token can be part of a stop string there too."""
        decoding = {"skip_special_tokens": False, "spaces_between_special_tokens": False}
        return {"stop": list(self.strings), **decoding} if self.strings else {}

    def _in(self, ids: Sequence[int]) -> bool:
        text = self.tokenizer.decode(list(ids))
        return any(string in text for string in self.strings)

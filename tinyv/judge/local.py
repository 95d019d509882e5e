"""A judge whose weights are in this process, on either engine."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch
from transformers import AutoConfig, AutoTokenizer

from tinyv.judge.card import JudgeCard
from tinyv.judge.prompt import CONTEXT_TOKENS, PromptEncoder, Triple
from tinyv.judge.reading import TOO_LONG, Judgement
from tinyv.runtime.engines import choose_backend


class Engine(Protocol):
    def next_token_probabilities(self, prompts: list[list[int]], token_ids: list[int]) -> list[list[float]]: ...

    def generate(self, prompts: list[list[int]], max_tokens: int) -> list[tuple[list[int], bool]]:
        """Greedy replies without their stop token, each with whether it was cut off."""


class LocalJudge:
    def __init__(
        self, model: str, card: JudgeCard, backend: str, kv_cache_gib: float, on_progress: Callable[[], None]
    ) -> None:
        self._card, self._words = card, card.words()
        self._tokenizer = AutoTokenizer.from_pretrained(model)
        config = AutoConfig.from_pretrained(model)
        limit = getattr(config.get_text_config(), "max_position_embeddings", CONTEXT_TOKENS)
        # A long reply gets room of its own, and takes none from the prompt.
        context = min(limit, CONTEXT_TOKENS + max(card.reply_tokens - JudgeCard.reply_tokens, 0))
        self._reply_tokens = min(card.reply_tokens, context // 2)
        self._encoder = PromptEncoder(self._tokenizer, card, context - self._reply_tokens)
        chosen, place = choose_backend(backend, "verifier_backend")
        dtype = _dtype(config)
        self.description = place if dtype == "auto" else f"{place}, {dtype}"
        self.engine: Engine
        if chosen == "vllm":
            from tinyv.judge.vllm_engine import VllmEngine

            self.engine = VllmEngine(model, dtype, context, kv_cache_gib, on_progress)
        else:
            from tinyv.judge.transformers_engine import TransformersEngine

            self.engine = TransformersEngine(model, self._tokenizer.eos_token_id, on_progress, dtype)

    def ask(self, triples: Sequence[Triple]) -> list[Judgement]:
        prompts = {row: ids for row, triple in enumerate(triples) if (ids := self._encoder.encode(triple))}
        first = self._from_first_token(prompts)
        judgements = {row: judgement for row, (judgement, is_final) in first.items() if judgement and is_final}
        unread = [row for row in prompts if row not in judgements]
        replies = self.engine.generate([prompts[row] for row in unread], self._reply_tokens) if unread else []
        for row, (ids, cut_off) in zip(unread, replies, strict=True):
            begun = first[row][0] if first else None
            text = self._tokenizer.decode(ids, clean_up_tokenization_spaces=False)
            judgements[row] = self._words.from_text(text, think=self._card.think, cut_off=cut_off, first=begun)
        return [judgements.get(row, TOO_LONG) for row in range(len(triples))]

    def _from_first_token(self, prompts: dict[int, list[int]]) -> dict[int, tuple[Judgement | None, bool]]:
        tokens = self._encoder.first_tokens
        can_decide = any(len(self._words.sides(text)) == 1 for text in tokens.values())
        if self._card.think or not (can_decide and prompts):
            return {}
        probabilities = self.engine.next_token_probabilities(list(prompts.values()), list(tokens))
        return {
            row: self._words.from_first_token(zip(tokens.values(), masses, strict=True))
            for row, masses in zip(prompts, probabilities, strict=True)
        }


def _dtype(config: Any) -> str:
    """On a CPU without instructions for it, bfloat16 is far slower than float32."""
    if torch.cuda.is_available():
        return "auto"
    is_native = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16", "bf16")))
    return "bfloat16" if is_native and config.dtype == torch.bfloat16 else "float32"

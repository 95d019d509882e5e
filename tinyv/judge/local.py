"""A judge whose weights are in this process, on either engine."""

from collections.abc import Callable, Sequence
from typing import Protocol

from transformers import AutoConfig, AutoTokenizer

from tinyv.judge.card import JudgeCard
from tinyv.judge.prompt import CONTEXT_TOKENS, PromptEncoder, Triple
from tinyv.judge.reading import TOO_LONG, Judgement, from_masses, from_text
from tinyv.runtime.engines import choose_backend


class Engine(Protocol):
    def next_token_probabilities(self, prompts: list[list[int]], token_ids: list[int]) -> list[list[float]]: ...

    def generate(self, prompts: list[list[int]], max_tokens: int) -> list[tuple[list[int], bool]]:
        """Greedy replies without their stop token, each with whether it was cut off."""


class LocalJudge:
    def __init__(
        self, model: str, card: JudgeCard, backend: str, kv_cache_gib: float, on_progress: Callable[[], None]
    ) -> None:
        self._card = card
        self._tokenizer = AutoTokenizer.from_pretrained(model)
        limit = getattr(AutoConfig.from_pretrained(model).get_text_config(), "max_position_embeddings", CONTEXT_TOKENS)
        context = min(limit, CONTEXT_TOKENS)
        self._reply_tokens = min(card.reply_tokens, context // 2)
        self._encoder = PromptEncoder(self._tokenizer, card, context - self._reply_tokens)
        chosen, self.description = choose_backend(backend, "verifier_backend")
        self.engine: Engine
        if chosen == "vllm":
            from tinyv.judge.vllm_engine import VllmEngine

            self.engine = VllmEngine(model, context, kv_cache_gib, on_progress)
        else:
            from tinyv.judge.transformers_engine import TransformersEngine

            self.engine = TransformersEngine(model, self._tokenizer.eos_token_id, on_progress)

    def ask(self, triples: Sequence[Triple]) -> list[Judgement]:
        prompts = {row: ids for row, triple in enumerate(triples) if (ids := self._encoder.encode(triple))}
        judgements = self._from_first_token(prompts)
        judgements |= self._from_replies({row: ids for row, ids in prompts.items() if row not in judgements})
        return [judgements.get(row, TOO_LONG) for row in range(len(triples))]

    def _from_first_token(self, prompts: dict[int, list[int]]) -> dict[int, Judgement]:
        true_ids, false_ids = self._encoder.true_ids, self._encoder.false_ids
        if self._card.think or not (true_ids and false_ids and prompts):
            return {}
        probabilities = self.engine.next_token_probabilities(list(prompts.values()), true_ids + false_ids)
        return {
            row: judgement
            for row, masses in zip(prompts, probabilities, strict=True)
            if (judgement := from_masses(sum(masses[: len(true_ids)]), sum(masses[len(true_ids) :])))
        }

    def _from_replies(self, prompts: dict[int, list[int]]) -> dict[int, Judgement]:
        replies = self.engine.generate(list(prompts.values()), self._reply_tokens) if prompts else []
        return {
            row: from_text(self._tokenizer.decode(ids), think=self._card.think, cut_off=cut_off)
            for row, (ids, cut_off) in zip(prompts, replies, strict=True)
        }

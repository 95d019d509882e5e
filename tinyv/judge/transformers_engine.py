import copy
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from transformers import AutoModelForCausalLM, GenerationConfig
from transformers.cache_utils import DynamicLayer

# Less than this is not worth a forward pass of its own.
LEAST_SHARED_TOKENS = 16
# On a slow or busy CPU, one pass over a long prompt can outlast verifier_timeout, so its layers report too.
SECONDS_BETWEEN_SIGNS = 5


class TransformersEngine:
    def __init__(
        self, model: str, eos_token_id: int | None, on_progress: Callable[[], None], dtype: str = "auto"
    ) -> None:
        on_gpu = torch.cuda.is_available()
        self._model = AutoModelForCausalLM.from_pretrained(model, dtype=dtype)
        self._model.to("cuda" if on_gpu else "cpu").eval()
        self._on_progress, self._last_sign = on_progress, time.monotonic()
        self._model.register_forward_hook(lambda *_: self._give_sign(0))
        for layers in (module for module in self._model.modules() if isinstance(module, torch.nn.ModuleList)):
            for layer in layers:
                layer.register_forward_hook(lambda *_: self._give_sign(SECONDS_BETWEEN_SIGNS))
        self._prefix: list[int] = []
        self._prefix_cache: Any = None
        self._batch_tokens = 16384 if on_gpu else 1024
        declared = self._model.generation_config.eos_token_id
        self._stop_ids = list({*(declared if isinstance(declared, list) else [declared]), eos_token_id} - {None})
        # Without the checkpoint's sampling settings and repetition penalty, which the other back ends don't apply.
        self._model.generation_config = GenerationConfig(eos_token_id=self._stop_ids or None, pad_token_id=0)

    @torch.inference_mode()
    def next_token_probabilities(self, prompts: list[list[int]], token_ids: list[int]) -> list[list[float]]:
        shared, cache = self._shared_prefix(prompts)
        tails = [prompt[shared:] for prompt in prompts]
        probabilities: dict[int, list[float]] = {}
        for rows in self._batches(tails, extra_tokens=shared // 4):
            logits = self._last_logits([tails[row] for row in rows], cache, token_ids)
            probabilities.update(zip(rows, logits.float().softmax(-1)[:, token_ids].tolist(), strict=True))
        return [probabilities[row] for row in range(len(prompts))]

    @torch.inference_mode()
    def generate(self, prompts: list[list[int]], max_tokens: int) -> list[tuple[list[int], bool]]:
        replies = {}
        for rows in self._batches(prompts, extra_tokens=max_tokens // 4):
            batch = [prompts[row] for row in rows]
            inputs = self._padded(batch, "left")
            mask = self._padded([[1] * len(prompt) for prompt in batch], "left")
            output = self._model.generate(inputs, attention_mask=mask, max_new_tokens=max_tokens, do_sample=False)
            for row, ids in zip(rows, output[:, inputs.shape[1] :].tolist(), strict=True):
                end = next((place for place, token in enumerate(ids) if token in self._stop_ids), None)
                replies[row] = (ids[:end], end is None)
        return [replies[row] for row in range(len(prompts))]

    def _give_sign(self, after_seconds: float) -> None:
        if time.monotonic() - self._last_sign >= after_seconds:
            self._last_sign = time.monotonic()
            self._on_progress()

    def _shared_prefix(self, prompts: list[list[int]]) -> tuple[int, Any]:
        """How many tokens all prompts start with, and their keys and values, which are kept for the next call."""
        prefix: Any = os.path.commonprefix([prompt[:-1] for prompt in prompts])  # noqa: RUF071
        known = len(os.path.commonprefix([prefix, self._prefix]))  # noqa: RUF071
        kept = copy.deepcopy(self._prefix_cache) if known >= LEAST_SHARED_TOKENS else None
        if kept is None:
            known = 0
        elif known < len(self._prefix):
            kept.crop(known - len(self._prefix))
        if len(prompts) == 1 or len(prefix) - known < LEAST_SHARED_TOKENS:
            return known, kept
        rest = self._padded([prefix[known:]], "right")
        output = self._model(rest, past_key_values=kept, use_cache=True, logits_to_keep=1)
        cache = getattr(output, "past_key_values", None)
        # The state of a recurrent layer is not known to survive being repeated over a batch.
        if cache is None or any(type(layer) is not DynamicLayer for layer in cache.layers):
            return 0, None
        self._prefix, self._prefix_cache = prefix, cache
        return len(prefix), cache

    def _last_logits(self, batch: list[list[int]], prefix_cache: Any, exact_ids: list[int]) -> torch.Tensor:
        cache = copy.deepcopy(prefix_cache)
        if cache is not None:
            cache.batch_repeat_interleave(len(batch))
        # Padding on the right needs no mask, as no real token looks at it. The head sees each row's last token only.
        last = (list(range(len(batch))), [len(ids) - 1 for ids in batch])
        head = self._model.get_output_embeddings()
        with (
            head.register_forward_pre_hook(lambda _, inputs: inputs[0][last].unsqueeze(1)),
            head.register_forward_hook(partial(_with_exact_logits, exact_ids)),
        ):
            output = self._model(self._padded(batch, "right"), past_key_values=cache, use_cache=cache is not None)
        return output.logits[:, 0]

    def _batches(self, prompts: list[list[int]], extra_tokens: int) -> Iterator[list[int]]:
        """Rows of similar length. `extra_tokens` stands for the cache that each row also holds."""
        waiting = sorted(range(len(prompts)), key=lambda row: -len(prompts[row]))
        while waiting:
            longest = len(prompts[waiting[0]])
            room = max(self._batch_tokens // (longest + extra_tokens), 1)
            rows = [row for row in waiting[:room] if len(prompts[row]) + 16 >= 0.9 * longest]
            yield rows
            waiting = waiting[len(rows) :]

    def _padded(self, batch: list[list[int]], side: str) -> torch.Tensor:
        rows = [torch.tensor(ids) for ids in batch]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_side=side).to(self._model.device)


def _with_exact_logits(
    token_ids: list[int], head: Any, inputs: tuple[torch.Tensor], logits: torch.Tensor
) -> torch.Tensor:
    """In 16 bits, logits near 20 come in steps of 1/8, which would move P(True) by up to 0.03."""
    logits = logits.float()
    if type(head) is torch.nn.Linear:
        bias = None if head.bias is None else head.bias[token_ids].float()
        logits[..., token_ids] = torch.nn.functional.linear(inputs[0].float(), head.weight[token_ids].float(), bias)
    return logits

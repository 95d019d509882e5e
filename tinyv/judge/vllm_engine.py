import math
from collections.abc import Callable
from typing import Any

from vllm import LLM, SamplingParams


class VllmEngine:
    def __init__(
        self, model: str, dtype: str, context: int, kv_cache_gib: float, on_progress: Callable[[], None]
    ) -> None:
        self._on_progress = on_progress
        self._engine = LLM(
            model,
            dtype=dtype,
            max_model_len=context,
            max_num_batched_tokens=2 * context,
            max_num_seqs=128,
            distributed_executor_backend="uni",
            # A fixed cache skips the profiling step, which asserts when the trainer frees memory meanwhile.
            # The share then only says how much memory must be free at the start.
            kv_cache_memory_bytes=int(kv_cache_gib * 2**30),
            gpu_memory_utilization=0.02,
            # Graphs would cost memory and a compile cache for each rank, and do nothing for a one-token reply.
            enforce_eager=True,
            enable_prefix_caching=True,
            disable_log_stats=True,
        ).llm_engine

    def next_token_probabilities(self, prompts: list[list[int]], token_ids: list[int]) -> list[list[float]]:
        replies = self._run(prompts, SamplingParams(temperature=0, max_tokens=1, logprob_token_ids=token_ids))
        return [[math.exp(reply.logprobs[0][token].logprob) for token in token_ids] for reply in replies]

    def generate(self, prompts: list[list[int]], max_tokens: int) -> list[tuple[list[int], bool]]:
        replies = self._run(prompts, SamplingParams(temperature=0, max_tokens=max_tokens))
        return [
            (list(reply.token_ids), True) if reply.finish_reason == "length" else (list(reply.token_ids[:-1]), False)
            for reply in replies
        ]

    def _run(self, prompts: list[list[int]], parameters: SamplingParams) -> list[Any]:
        # In sorted order, prompts about one problem follow each other and find their prefix in the cache.
        for row in sorted(range(len(prompts)), key=prompts.__getitem__):
            self._engine.add_request(str(row), {"type": "token", "prompt_token_ids": prompts[row]}, parameters)
        replies: dict[int, Any] = {}
        while self._engine.has_unfinished_requests():
            replies |= {int(output.request_id): output.outputs[0] for output in self._engine.step() if output.finished}
            self._on_progress()
        return [replies[row] for row in range(len(prompts))]

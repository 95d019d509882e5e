"""From prompts' tokens to completions' tokens, with the live weights. Every rank must make every call."""

import copy
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import torch
from transformers import GenerationConfig
from trl.trainer.utils import pad

from tinyv_trl.rollout.stopping import Stopping, StoppingRows

Ids = list[list[int]]


class Sampling(NamedTuple):
    """In place of training's settings, and without its other filters. A temperature of 0 is greedy."""

    temperature: float
    top_p: float
    max_tokens: int
    with_logps: bool = False

    def filters(self) -> dict[str, Any]:
        neutral = {"top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0}
        return neutral | {"temperature": self.temperature, "top_p": self.top_p}


class Generated(NamedTuple):
    """vLLM also gives each token's log-probability, and the candidates that `top_k` and the like had left for it."""

    ids: Ids
    logps: list[list[float | None]] | None = None
    candidates: list[Ids] | None = None


@contextmanager
def changed(owner: Any, **values: Any) -> Iterator[None]:
    """Other settings for a while."""
    before = {name: getattr(owner, name) for name in values}
    vars(owner).update(values)
    try:
        yield
    finally:
        vars(owner).update(before)


class VllmEngine:
    """`generation` is TRL's `VLLMGeneration`."""

    def __init__(self, generation: Any, group_size: int) -> None:
        self._vllm, self._group_size = generation, group_size

    @contextmanager
    def awake(self) -> Iterator[None]:
        """Left to itself, TRL would put it to sleep after each call, and send all weights again for the next."""
        vllm = self._vllm
        sleeps = vllm.mode == "colocate" and vllm.enable_sleep_mode
        vllm.sync_weights()
        if sleeps:
            vllm.llm.wake_up(tags=["kv_cache"])
        with changed(vllm, enable_sleep_mode=False):
            yield
        if sleeps:
            vllm.llm.sleep(level=2)

    def generate(self, prompts: Ids, stopping: Stopping, sampling: Sampling | None) -> Generated:
        vllm = self._vllm
        request = vllm.generation_kwargs | stopping.strings.for_vllm()
        if stopping.copies:
            request["repetition_detection"] = self._loops(stopping.loops_for_vllm())
        if sampling:
            request |= sampling.filters() | {"max_tokens": sampling.max_tokens}
            if vllm.return_sampling_mask:
                # An engine that returns the candidates refuses a temperature or a top_k of 0.
                request |= {"top_k": vllm.top_k} if sampling.temperature else {"temperature": 1.0, "top_k": 1}
        with changed(vllm, generation_kwargs=request):
            _, ids, logps, _, candidates = vllm.generate(prompts, None, 1 if sampling else self._group_size)
        return Generated([list(row) for row in ids], [[top[0] for top in row] for row in logps], candidates)

    def _loops(self, rule: dict[str, int]) -> Any:
        if self._vllm.mode == "server":
            return rule
        from vllm.sampling_params import RepetitionDetectionParams

        return RepetitionDetectionParams(**rule)


class TransformersEngine:
    """The policy generates itself.

    Args:
        unwrapped: Gives the model, with its weights gathered, and its device.
        config: Training's.
        multiple: Prompts are padded to a multiple of this.
        in_batches: Continuous batching, which then takes the place of `generate`.
    """

    def __init__(
        self,
        unwrapped: Callable[[], AbstractContextManager[Any]],
        config: GenerationConfig,
        multiple: int | None = None,
        in_batches: Callable[[Ids, GenerationConfig], Ids] | None = None,
    ) -> None:
        self._unwrapped, self._config, self._multiple, self._in_batches = unwrapped, config, multiple, in_batches

    def awake(self) -> AbstractContextManager[None]:
        return nullcontext()

    def generate(self, prompts: Ids, stopping: Stopping, sampling: Sampling | None) -> Generated:
        config = copy.deepcopy(self._config)
        if sampling:
            greedy = {"do_sample": False, "temperature": 1.0, "top_p": 1.0, "top_k": None, "min_p": None}
            choice = {"do_sample": True} if sampling.temperature else greedy
            config.update(**sampling.filters() | choice, max_new_tokens=sampling.max_tokens)
        if self._in_batches:
            return Generated(self._in_batches(prompts, config))
        rows = [torch.tensor(ids) for ids in prompts]
        ids = pad(rows, config.pad_token_id, "left", self._multiple)
        mask = pad([torch.ones_like(row) for row in rows], 0, "left", self._multiple)
        ends = StoppingRows(stopping, ids.size(1))
        with self._unwrapped() as (model, device), torch.no_grad():
            inputs = {"input_ids": ids.to(device), "attention_mask": mask.to(device)}
            output = model.generate(**inputs, generation_config=config, stopping_criteria=[ends])
        completions = output[:, ids.size(1) :].tolist()
        return Generated([each[: ends.lengths.get(row)] for row, each in enumerate(completions)])


Engine = VllmEngine | TransformersEngine

"""From prompts to samples, for training, validation and the check alike."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from tinyv.prompting import Prompt
from tinyv.types import TinyVError
from tinyv_trl.rollout.engines import Engine, Generated, Ids, Sampling
from tinyv_trl.rollout.groups import Sample
from tinyv_trl.rollout.stopping import Stopping


@dataclass(frozen=True)
class Sampler:
    engine: Engine
    encode: Callable[[list[Prompt]], Ids]
    stopping: Stopping

    def awake(self) -> AbstractContextManager[None]:
        return self.engine.awake()

    def sample(self, prompts: list[Prompt], sampling: Sampling | None = None) -> list[Sample]:
        """One for each prompt, inside `awake`. Only training stops at a loop, as `tinyv eval` does not."""
        stopping = replace(self.stopping, copies=None) if sampling else self.stopping
        prompt_ids = self.encode(prompts)
        generated = self.engine.generate(prompt_ids, stopping, sampling)
        kept = [ids[: _length(stopping, ids)] for ids in generated.ids]
        needs_logps = sampling is None or sampling.with_logps
        return samples_from(stopping, prompt_ids, generated._replace(ids=kept) if needs_logps else Generated(kept))


@dataclass(frozen=True)
class FunctionSampler:
    """TRL's `rollout_func`, which generates in a way of its own, and so wakes vLLM itself."""

    function: Callable[[list[Prompt]], dict[str, Any]]
    stopping: Stopping

    def awake(self) -> AbstractContextManager[None]:
        return nullcontext()

    def sample(self, prompts: list[Prompt]) -> list[Sample]:
        output = dict(self.function(prompts))
        if missing := [name for name in ("prompt_ids", "completion_ids", "logprobs") if name not in output]:
            raise TinyVError(f"rollout_func must also return {' and '.join(missing)}.")
        generated = Generated(output.pop("completion_ids"), output.pop("logprobs"))
        samples = samples_from(self.stopping, output.pop("prompt_ids"), generated, output.pop("env_mask", None))
        columns = [
            {name: values[row] if isinstance(values, list) else values for name, values in output.items()}
            for row in range(len(samples))
        ]
        return [replace(sample, columns=own) for sample, own in zip(samples, columns, strict=True)]


def samples_from(stopping: Stopping, prompts: Ids, generated: Generated, own: Ids | None = None) -> list[Sample]:
    """`own` marks the tokens that the policy wrote, where not all are."""
    samples = []
    for row, (prompt, ids) in enumerate(zip(prompts, generated.ids, strict=True)):
        tokens = {"prompt_ids": torch.tensor(prompt), "completion_ids": torch.tensor(ids)}
        if generated.logps is not None:
            # None, which vLLM gives for a token that it could not score, becomes NaN.
            logps = np.array(generated.logps[row][: len(ids)], dtype=np.float32)
            tokens["sampling_per_token_logps"] = torch.from_numpy(logps)
        if generated.candidates is not None:
            tokens["sampling_mask"] = _padded(generated.candidates[row][: len(ids)])
        if own is not None:
            tokens["tool_mask"] = torch.tensor(own[row])
        text, cut_off = stopping.strings.response_text(prompt, ids), not stopping.finished(ids)
        lengths = len(prompt), len(ids), len(ids) if own is None else sum(own[row])
        samples.append(Sample(text, *lengths, cut_off, cut_off and stopping.in_loop(ids), tokens))
    return samples


def _length(stopping: Stopping, ids: list[int]) -> int:
    """An engine may go on past the end, or pad."""
    end = next((place + 1 for place, token in enumerate(ids) if token in stopping.tokens), len(ids))
    return stopping.strings.kept_tokens(ids[:end]) or end


def _padded(candidates: Sequence[Sequence[int]]) -> torch.Tensor:
    table = np.full((len(candidates), max(map(len, candidates))), -1, dtype=np.int32)
    for row, tokens in zip(table, candidates, strict=True):
        row[: len(tokens)] = tokens
    return torch.from_numpy(table)

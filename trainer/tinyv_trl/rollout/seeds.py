"""Random streams that depend only on where a run is, so that a resume draws what the first attempt would have."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from transformers import set_seed


def mixed_seed(*parts: int) -> int:
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


@dataclass(frozen=True)
class Seeds:
    """Colocated vLLM samples from the process's own generators, so all ranks of one `engine` get the same seeds."""

    seed: int
    engine: int

    def start_round(self, rollout: int, number: int) -> None:
        set_seed(mixed_seed(self.seed, rollout, self.engine, 2 * number))

    @contextmanager
    def aside(self, step: int, device: torch.device) -> Iterator[None]:
        """For validation, which must leave training's streams alone. On a GPU vLLM draws from NumPy's."""
        python_state, numpy_state = random.getstate(), np.random.get_state()
        try:
            with torch.random.fork_rng([device] if device.type == "cuda" else []):
                set_seed(mixed_seed(self.seed, step, self.engine, 1))
                yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)

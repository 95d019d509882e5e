"""TRL's micro-batches, taken apart into rows and put together again with the same gradient."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from trl.trainer.utils import pad

Batch = dict[str, Any]

# The fields with an entry for each token of a completion, and what TRL pads them with.
PADDING = {"completion_mask": 0, "tool_mask": 1, "sampling_per_token_logps": 0, "sampling_mask": -1}


@dataclass(frozen=True)
class Row:
    """Without padding, and on the CPU, from where it can go to another rank."""

    prompt: torch.Tensor
    completion: dict[str, torch.Tensor]
    # Divided by what the loss would have divided this row by.
    weighted_advantage: float

    def __len__(self) -> int:
        return len(self.completion["completion_ids"])

    @property
    def has_gradient(self) -> bool:
        return self.weighted_advantage != 0 and bool(loss_mask(self.completion).any())

    def stub(self) -> "Row":
        """The cheapest row that adds nothing to the gradient and whose log-probability is still a real one."""
        first_token = {name: values[:1] for name, values in self.completion.items()}
        return replace(self, completion=first_token, weighted_advantage=0.0)


def rows_of(batch: Batch, divisor: str) -> list[Row]:
    """`divisor` is one of the values of `LOSS_DIVISORS`."""
    batch = {name: values.cpu() for name, values in batch.items()}
    prompts = [ids[mask.bool()] for ids, mask in zip(batch["prompt_ids"], batch["prompt_mask"], strict=True)]
    # A completion that was cut off may be masked as a whole.
    lengths = batch["completion_mask"].sum(1).clamp(min=1).tolist()
    advantages = (batch["advantages"].double() / _divisor(batch, divisor)).tolist()
    names = [name for name in ("completion_ids", *PADDING) if name in batch]
    # Pickling a view would send the whole rollout along.
    return [
        Row(prompts[row], {name: batch[name][row, :length].clone() for name in names}, advantages[row])
        for row, length in enumerate(lengths)
    ]


def batch_of(rows: Sequence[Row], divisor: str, pad_token_id: int, multiple: int | None) -> Batch:
    """Every loss is proportional to the advantage, so scaling that makes up for the new micro-batch's divisor."""
    prompts = [row.prompt for row in rows]
    batch = {
        "prompt_ids": pad(prompts, pad_token_id, "left", multiple),
        "prompt_mask": pad([torch.ones_like(ids) for ids in prompts], 0, "left", multiple),
    }
    for name in rows[0].completion:
        batch[name] = pad([row.completion[name] for row in rows], PADDING.get(name, pad_token_id), "right", multiple)
    scale = _divisor(batch, divisor)
    return batch | {"advantages": torch.tensor([row.weighted_advantage * scale for row in rows], dtype=torch.float32)}


def _divisor(batch: Batch, kind: str) -> int:
    """The rollout's count of tokens is the same for every micro-batch, so it needs no making up for."""
    return {"rows": len(batch["prompt_ids"]), "tokens": max(int(loss_mask(batch).sum()), 1), "rollout": 1}[kind]


def loss_mask(fields: Batch) -> torch.Tensor:
    return fields["completion_mask"] * fields.get("tool_mask", 1)

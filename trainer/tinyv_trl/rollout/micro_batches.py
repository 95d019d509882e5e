"""The tensors of one pass on one rank, and what gives its rows the weights that they had in TRL's layout."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from trl.trainer.utils import pad

from tinyv_trl.rollout.groups import Sample, Tensors, with_tokens
from tinyv_trl.rollout.packing import Packing, Pass

# What TRL pads these with.
PADDING = {"tool_mask": 1, "sampling_per_token_logps": 0, "sampling_mask": -1}


@dataclass(frozen=True)
class MicroBatch:
    """Stubs come after the rows, and weigh nothing.

    Args:
        inputs: For TRL's loss, but without the advantages, which may not be known yet.
        places: Of its rows in the rollout.
        by_rows: What to multiply each row's share of a mean over this micro-batch's rows by.
        by_tokens: The same for a mean over its tokens.
    """

    inputs: Tensors
    places: list[int]
    by_rows: torch.Tensor
    by_tokens: torch.Tensor

    def weights(self, divisor: str) -> torch.Tensor:
        """`divisor` is one of `LOSS_DIVISORS`. The rollout's count of tokens is the same for every micro-batch."""
        return {"rows": self.by_rows, "tokens": self.by_tokens, "rollout": self.by_rows.sign()}[divisor]

    def advantages(self, of_rollout: torch.Tensor) -> torch.Tensor:
        return torch.cat([of_rollout[self.places], torch.zeros(len(self.by_rows) - len(self.places))])


def micro_batch(samples: Sequence[Sample], shares: Pass, rank: int, packing: Packing, pad_id: int) -> MicroBatch:
    """Every rank must call it. TRL gathers a metric for each row, so all ranks get as many, and at least one."""
    rows = shares[rank]
    places, stubs = [row.place for row in rows], max(len(shares[0]), 1) - len(rows)
    tokens = with_tokens(samples, places)
    # A completion that is masked as a whole needs no more than one column.
    lengths = [0 if packing.is_masked(samples[place]) else samples[place].length for place in places]
    inputs = padded(tokens + [_stub(pad_id)] * stubs, lengths + [1] * stubs, pad_id, packing.multiple if rows else None)
    counted = max(sum(packing.tokens(samples[place]) for place in places) + stubs, 1)
    by_rows = [row.by_rows * (len(rows) + stubs) for row in rows] + [0.0] * stubs
    by_tokens = [row.by_tokens * counted for row in rows] + [0.0] * stubs
    return MicroBatch(inputs, places, torch.tensor(by_rows), torch.tensor(by_tokens))


def padded(rows: Sequence[Tensors], lengths: Sequence[int], pad_id: int, multiple: int | None = None) -> Tensors:
    """With the fields of the first row, and with `lengths` tokens of each completion."""
    prompts = [row["prompt_ids"] for row in rows]
    inputs = {
        "prompt_ids": pad(prompts, pad_id, "left", multiple),
        "prompt_mask": pad([torch.ones_like(ids) for ids in prompts], 0, "left", multiple),
    }
    for name in rows[0].keys() - {"prompt_ids"}:
        values = [row[name][: max(length, 1)] for row, length in zip(rows, lengths, strict=True)]
        values = [each if each.is_floating_point() else each.long() for each in values]
        inputs[name] = pad(values, PADDING.get(name, pad_id), "right", multiple)
    columns = torch.arange(inputs["completion_ids"].size(1))
    return inputs | {"completion_mask": (columns < torch.tensor(lengths)[:, None]).long()}


@contextmanager
def weighing_gradients(model: torch.nn.Module, of_logps: torch.Tensor, of_entropies: torch.Tensor) -> Iterator[None]:
    """A KL or an entropy term does not grow with the advantage, so a row's weight has to act on its gradient."""

    def weigh(_model: Any, _inputs: Any, output: Any) -> None:
        for values, weights in ((output.log_probs, of_logps), (output.entropy, of_entropies)):
            if values is not None and values.requires_grad:
                values.register_hook(lambda gradient, by=weights: gradient * by.to(gradient)[:, None])

    with model.register_forward_hook(weigh):
        yield


def _stub(pad_id: int) -> Tensors:
    """The cheapest row that still takes part in every collective of a pass."""
    token = torch.tensor([pad_id])
    return {
        "prompt_ids": token,
        "completion_ids": token,
        "tool_mask": torch.ones(1, dtype=torch.long),
        "sampling_per_token_logps": torch.tensor([torch.nan]),
        "sampling_mask": token[None],
    }

"""From a rollout's samples to the micro-batches of each rank, with the gradient that TRL's own would have.

TRL cuts a rollout into slots of `per_device_train_batch_size` rows on each rank, which settles each row's update and
its weight. Within an update the rows may then be left out or packed anew, as each takes its weight along.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, TypeVar

from tinyv_trl.rollout.groups import Sample

Item = TypeVar("Item")
# Of the budget. Beyond that, another pass costs less than padding short rows to the length of long ones.
MOST_PADDING = 1 / 16


class Row(NamedTuple):
    """A sample's place in the rollout, and what it weighs in a loss that is a mean over rows, and over tokens."""

    place: int
    by_rows: float
    by_tokens: float


# One forward and backward pass: the rows of each rank. Ranks with fewer than the first are filled up with stubs.
Pass = list[list[Row]]


@dataclass(frozen=True)
class Packing:
    """How a rollout is laid out.

    Args:
        ranks: How many train.
        rows: TRL's `per_device_train_batch_size`.
        slots: Its `steps_per_generation`.
        accumulation: Its `gradient_accumulation_steps`.
        iterations: Its `num_iterations`.
        masks_cut_off: Its `mask_truncated_completions`.
        multiple: Its `pad_to_multiple_of`.
        budget: The most tokens in a micro-batch, with padding. A row with more gets a micro-batch of its own.
    """

    ranks: int
    rows: int
    slots: int
    accumulation: int
    iterations: int = 1
    masks_cut_off: bool = False
    multiple: int | None = None
    budget: int | None = None

    def plan(
        self, samples: Sequence[Sample], orders: Sequence[Sequence[int]], needed: Sequence[bool] | None = None
    ) -> list[list[Pass]]:
        """The passes of each slot.

        Args:
            samples: Fewer than the slots hold, if dynamic sampling found too few.
            orders: For each rank, a random order of its share of the rows.
            needed: Which samples can have a gradient. With None, all may.
        """
        is_whole = len(samples) == self.ranks * self.rows * self.slots
        plan: list[list[Pass]] = []
        for block in self._blocks():
            stock = self._stock(samples, orders, block) if is_whole else self._short(samples, block)
            weighed = self._weighed(samples, stock, len(block))
            if is_whole and needed is None and self.budget is None:
                plan += [[weighed[slot :: len(block)]] for slot in range(len(block))]
                continue
            rows = [row for batch in weighed for row in batch if self.tokens(samples[row.place])]
            passes = self._packed(samples, [row for row in rows if needed is None or needed[row.place]])
            # The last slot may end an update, and only its pass then has to reduce the gradients.
            plan += [passes] if len(block) == 1 else [passes[:-1], *([] for _ in block[2:]), passes[-1:]]
        return plan

    def follows_an_update(self, slot: int) -> bool:
        """Whether the slot is ever trained on with other weights than those that sampled it."""
        return (self.iterations - 1) * self.slots + slot >= self.accumulation

    def tokens(self, sample: Sample) -> int:
        """Those that count in the loss."""
        return 0 if self.is_masked(sample) else sample.own_length

    def is_masked(self, sample: Sample) -> bool:
        return self.masks_cut_off and sample.cut_off

    def _blocks(self) -> list[list[int]]:
        """The slots that are in one update, on every iteration over the rollout."""

        def updates(slot: int) -> list[int]:
            return [(turn * self.slots + slot) // self.accumulation for turn in range(self.iterations)]

        return [list(block) for _, block in groupby(range(self.slots), updates)]

    def _stock(self, samples: Sequence[Sample], orders: Sequence[Sequence[int]], block: list[int]) -> list[list[int]]:
        """TRL's micro-batches, rank by rank."""
        batches = []
        for rank, order in enumerate(orders):
            places = [rank * len(order) + row for row in order[block[0] * self.rows : (block[-1] + 1) * self.rows]]
            batches += self._by_length(samples, places)
        return batches

    def _short(self, samples: Sequence[Sample], block: list[int]) -> list[list[int]]:
        start, end = (math.ceil(slot * len(samples) / self.slots) for slot in (block[0], block[-1] + 1))
        return self._by_length(samples, range(start, end))

    def _by_length(self, samples: Sequence[Sample], places: Sequence[int]) -> list[list[int]]:
        return parts(sorted(places, key=lambda at: 0 if self.is_masked(samples[at]) else samples[at].length), self.rows)

    def _weighed(self, samples: Sequence[Sample], batches: list[list[int]], slots: int) -> list[list[Row]]:
        """TRL averages over all slots of all ranks. Where rows are missing, the others weigh so much more."""
        weighed = []
        by_rows = slots * self.ranks / max(sum(map(len, batches)), 1)
        for batch in batches:
            tokens = max(sum(self.tokens(samples[place]) for place in batch), 1)
            weighed.append([Row(place, by_rows, by_rows * len(batch) / tokens) for place in batch])
        return weighed

    def _packed(self, samples: Sequence[Sample], rows: list[Row]) -> list[Pass]:
        """The ranks wait for each other in every pass, so each gets as many rows, of about the same length."""
        widths = {row.place: samples[row.place].prompt_length + samples[row.place].length for row in rows}
        layers = parts(sorted(rows, key=lambda row: -widths[row.place]), self.ranks)
        passes: list[list[list[Row]]] = []
        width = padding = 0
        for layer in layers:
            padding += width - widths[layer[0].place]
            if not passes or self._is_full(len(passes[-1]), width, padding):
                passes.append([])
                width, padding = widths[layer[0].place], 0
            passes[-1].append(layer)
        return [[[layer[rank] for layer in each if rank < len(layer)] for rank in range(self.ranks)] for each in passes]

    def _is_full(self, rows: int, width: int, padding_with_one_more: int) -> bool:
        if self.budget is None:
            return rows == self.rows
        padded = math.ceil(width / (self.multiple or 1)) * (self.multiple or 1)
        return (rows + 1) * padded > self.budget or padding_with_one_more > MOST_PADDING * self.budget


def parts(items: Sequence[Item], size: int) -> list[list[Item]]:
    """All are full but the last."""
    return [list(items[start : start + size]) for start in range(0, len(items), size)]

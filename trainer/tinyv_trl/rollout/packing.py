"""The rows of an update that have a gradient, spread evenly over the ranks and cut into micro-batches."""

from collections.abc import Sequence
from typing import TypeVar

from accelerate.utils import gather_object

Item = TypeVar("Item")


def even_shares(counts: Sequence[int]) -> list[int]:
    """How many items each rank ends with. The odd ones stay with the ranks that have the most, so the fewest move."""
    share, odd = divmod(sum(counts), len(counts))
    fullest = sorted(range(len(counts)), key=lambda rank: -counts[rank])[:odd]
    return [share + (rank in fullest) for rank in range(len(counts))]


def spread_evenly(items: list[Item], counts: Sequence[int], rank: int) -> list[Item]:
    """Every rank must call it, with the same `counts` of all ranks' items. Only the surplus travels."""
    shares = even_shares(counts)
    if shares == list(counts):
        return items
    surplus = gather_object(items[shares[rank] :])
    missing = [max(share - count, 0) for share, count in zip(shares, counts, strict=True)]
    start = sum(missing[:rank])
    return items[: shares[rank]] + surplus[start : start + missing[rank]]


def micro_batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    """All are full but the last."""
    return [items[start : start + size] for start in range(0, len(items), size)]

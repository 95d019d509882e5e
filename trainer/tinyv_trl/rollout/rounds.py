"""How many problems each round of dynamic sampling draws, and which."""

import math
from collections.abc import Callable, Sequence

# In rollouts. A few dead groups at the start say little, and must not set off a huge round.
LARGEST_ROUND = 4


def most_rollouts_sampled(rounds: int) -> int:
    """For one that is trained on."""
    return 1 + LARGEST_ROUND * (rounds - 1)


def next_round(wanted: int, drawn: int, useful: int, unit: int) -> int:
    """In groups, and a multiple of `unit`, as `wanted` is."""
    if not drawn:
        return wanted
    missing = wanted - useful
    # A standard deviation more than is missing, since one more round costs more than a few groups too many.
    expected = (missing + math.sqrt(missing * (1 - useful / drawn))) * drawn / useful if useful else math.inf
    return math.ceil(min(expected, LARGEST_ROUND * wanted) / unit) * unit


def drawn_rows(order_in_epoch: Callable[[int], Sequence[int]], rows: int, start: int, count: int) -> list[int]:
    """A stretch of the epochs' orders, laid end to end."""
    orders = {epoch: order_in_epoch(epoch) for epoch in range(start // rows, (start + count - 1) // rows + 1)}
    return [orders[place // rows][place % rows] for place in range(start, start + count)]

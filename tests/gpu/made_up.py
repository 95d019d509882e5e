"""Rollouts and rewards for models with random weights, on a machine without any data."""

import random

from gpu.sizes import WORDS
from tinyv.data.pairs import Pair

FILLER = "we now add both sides and then divide by the sum of all terms so that it follows from this".split()  # noqa: SIM905
RIGHT = ["{n}"] * 8
# Of a group's 8, the rule accepts 4 and rejects 3, and one is left to the judge.
MIXED = [*["{n}"] * 4, "5", "-{n}", r"\sqrt{{{n}}}", r"\text{{as many as Ann has on day {n}}}"]


def groups(count, answers):
    """A response for each of `answers` to each of `count` problems."""
    rng = random.Random(0)

    def pair(n, answer):
        working = " ".join(rng.choices(FILLER, k=rng.choice(WORDS)))
        response = rf"{working}. So it is $\boxed{{{answer.format(n=n)}}}$."
        return Pair(f"What is {n - 7} + 7?", str(n), response, None, None, {}, "made up")

    return [[pair(n, answer) for answer in answers] for n in range(110, 110 + count)]


def every_other_row(completions, **_):
    """A further reward. A random policy gives no answer, and would have no gradient without it."""
    return [float(row % 2) for row in range(len(completions))]

"""The task of experiment.py: four kinds of word problem, whose references the rule reads more or less often."""

import operator
import random
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

from tinyv_trl.quickstart.problems import NAMES, PLAIN_REFERENCES, SENTENCE_REFERENCES, THINGS


class Kind(NamedTuple):
    operation: Callable[[int, int], int]
    operands: list[tuple[int, int]]
    readable_share: float
    stories: tuple[str, ...]


# Without the style that is nearest to a plain number, so that a better rule leaves the task as it is.
UNREAD_REFERENCES = [style for style in SENTENCE_REFERENCES if not style.startswith("There are")]
SMALL = range(2, 12)
KINDS = {
    "sums": Kind(
        operator.add,
        list(product(SMALL, SMALL)),
        1,
        (
            "{name} has {a} {things} and buys {b} more. How many now?",
            "{name} has {a} {things} and finds {b} more. How many in all?",
            "{name} has {a} red and {b} blue {things}. How many in all?",
        ),
    ),
    "differences": Kind(
        operator.sub,
        list(product(range(12, 22), SMALL)),
        0.5,
        (
            "{name} has {a} {things} and loses {b}. How many now?",
            "{name} has {a} {things} and gives away {b}. How many are left?",
            "{name} had {a} {things} and sold {b}. How many remain?",
        ),
    ),
    "products": Kind(
        operator.mul,
        list(product(SMALL, SMALL)),
        0.2,
        (
            "{name} has {a} bags of {b} {things}. How many in all?",
            "{name} buys {a} boxes with {b} {things} each. How many {things}?",
            "{name} fills {a} rows with {b} {things} each. How many now?",
        ),
    ),
    "remainders": Kind(
        operator.mod,
        list(product(range(12, 22), SMALL)),
        0,
        (
            "{name} packs {a} {things} in bags of {b}. How many are left over?",
            "{name} shares {a} {things} evenly among {b} friends. How many remain?",
            "{name} lays {a} {things} in full rows of {b}. How many are spare?",
        ),
    ),
}
LARGEST_VALUE = max(SMALL) ** 2


def problems(kind_name: str, seed: int, *, unseen: bool = False) -> list[dict]:
    """Each pair of numbers has one story that is kept for the unseen problems, and two to train on."""
    kind, rng, rows = KINDS[kind_name], random.Random(f"{kind_name} {seed}"), []
    for (row, (a, b)), (column, story) in product(enumerate(kind.operands), enumerate(kind.stories)):
        if (row % len(kind.stories) == column) != unseen:
            continue
        words = {"name": rng.choice(NAMES), "things": rng.choice(THINGS), "value": kind.operation(a, b)}
        style = rng.choice(PLAIN_REFERENCES if rng.random() < kind.readable_share else UNREAD_REFERENCES)
        question = story.format(a=a, b=b, **words)
        rows.append(
            {"question": question, "reference": style.format(**words), "true_value": words["value"], "kind": kind_name}
        )
    return rows


def training_problems(seed: int = 0) -> list[dict]:
    return [row for kind in KINDS for row in problems(kind, seed)]


def with_true_references(rows: list[dict]) -> list[dict]:
    return [row | {"reference": str(row["true_value"])} for row in rows]


def is_true(reference: str, answer: str) -> bool:
    """The measure, as a rule for `tinyv eval`: the answer is the generator's value, digit for digit."""
    return answer.strip() == reference


def warm_start_replies(rounds: int) -> list[tuple[str, str]]:
    """All are right. The policy errs only because it is small, and stops learning early."""
    rows = [row for seed in range(1, rounds + 1) for row in training_problems(seed)]
    return [(row["question"], f"\\boxed{{{row['true_value']}}}") for row in rows]


def judge_pairs(count: int) -> list[dict]:
    """Half are right. A wrong answer is as often a near miss as any number."""
    rng, pairs = random.Random(0), []
    for place in range(count):
        value = rng.randint(0, rng.choice((22, LARGEST_VALUE)))
        near = rng.random() < 0.5
        others = range(max(value - 3, 0), value + 4) if near else range(LARGEST_VALUE + 1)
        answer = value if place % 2 else rng.choice([other for other in others if other != value])
        style = rng.choice(SENTENCE_REFERENCES + PLAIN_REFERENCES)
        reference = style.format(name=rng.choice(NAMES), things=rng.choice(THINGS), value=value)
        pairs.append(
            {"question": f"Problem {place}", "reference": reference, "answer": str(answer), "label": answer == value}
        )
    return pairs

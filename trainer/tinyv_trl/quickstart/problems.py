"""Small word problems, with references written as people write them."""

import operator
import random
from dataclasses import dataclass
from itertools import product

OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
STORIES = {
    "{name} has {a} {things} and buys {b} more. How many now?": "+",
    "{name} has {a} {things} and finds {b} more. How many in all?": "+",
    "{name} has {a} red and {b} blue {things}. How many in all?": "+",
    "{name} has {a} {things} and loses {b}. How many now?": "-",
    "{name} has {a} {things} and gives away {b}. How many are left?": "-",
    "{name} had {a} {things} and sold {b}. How many remain?": "-",
    "{name} has {a} bags of {b} {things}. How many in all?": "*",
    "{name} buys {a} boxes with {b} {things} each. How many {things}?": "*",
    "{name} fills {a} rows with {b} {things} each. How many now?": "*",
}
NAMES = ("Ann", "Ben", "Dan", "Eva", "Joe", "Kim", "Leo", "Max", "Sam", "Tom")
THINGS = ("pens", "cups", "books", "cards", "coins", "eggs", "shells", "toys", "hats", "stamps")
# The larger number always comes first, so that their order says nothing about the operation.
OPERANDS = [(a, b) for a in range(3, 7) for b in range(2, a)]

PLAIN_REFERENCES = ("{value}", "{value} {things}")
# The rule lifts no number out of these, as a sentence could as well mean "not 7" or "more than 7".
SENTENCE_REFERENCES = (
    "{name} has {value} {things}.",
    "{name} ends up with {value}.",
    "There are {value} of them.",
    "That makes {value} {things}.",
    "It comes to {value}.",
    "We count {value} {things} there.",
)
SENTENCE_SHARE = 0.6


@dataclass(frozen=True)
class WordProblem:
    question: str
    reference: str
    value: int
    operands: tuple[int, int]
    sign: str
    things: str


def word_problems(count: int, seed: int, *, unseen: bool = False) -> list[WordProblem]:
    """A third of the pairings of a story with two numbers is kept for the unseen problems."""
    rng = random.Random(seed)
    pairings = [pairing for place, pairing in enumerate(product(STORIES, OPERANDS)) if (place % 3 == 0) == unseen]
    order: list[tuple[str, tuple[int, int]]] = []
    while len(order) < count:
        order += rng.sample(pairings, len(pairings))
    return [_problem(story, operands, rng) for story, operands in order[:count]]


def _problem(story: str, operands: tuple[int, int], rng: random.Random) -> WordProblem:
    name, things = rng.choice(NAMES), rng.choice(THINGS)
    value = OPERATIONS[STORIES[story]](*operands)
    style = rng.choice(SENTENCE_REFERENCES if rng.random() < SENTENCE_SHARE else PLAIN_REFERENCES)
    question = story.format(name=name, things=things, a=operands[0], b=operands[1])
    reference = style.format(name=name, things=things, value=value)
    return WordProblem(question, reference, value, operands, STORIES[story], things)

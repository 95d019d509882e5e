"""Answers such as "all odd n" and "n = 2k + 1", which no pattern turns into each other and few references have."""

import random
import re
from functools import cache
from importlib.resources import files
from string import Template
from typing import NamedTuple


class Kind(NamedTuple):
    questions: list[str]
    meanings: list[list[str]]


class Description(NamedTuple):
    question: str
    reference: str
    right: str
    wrong: str


def description(rng: random.Random) -> Description:
    """Two phrasings of one meaning, and a phrasing of another meaning or of other numbers."""
    kind, meaning = rng.choice([(kind, meaning) for kind in _kinds() for meaning in kind.meanings])
    reference, right = rng.sample(meaning, 2)
    variable = {"n": rng.choice("nnnmx")}
    numbers, other_numbers = _numbers(rng), _numbers(rng)

    def filled(phrasing: str, values: dict[str, int], letter: str) -> str:
        return Template(phrasing).substitute(values, k=letter, **variable)

    letters = rng.choices("kktc", k=2)
    answer, wrong = filled(right, numbers, letters[1]), filled(right, other_numbers, letters[1])
    # With no number in common, a phrasing can't come to mean the same, as "in any order" could.
    if wrong == answer or set(numbers.values()) & set(other_numbers.values()) or rng.random() < 0.3:
        rival = rng.choice([other for other in kind.meanings if other is not meaning])
        wrong = filled(rng.choice(rival), rng.choice((numbers, other_numbers)), letters[1])
    return Description(rng.choice(kind.questions), filled(reference, numbers, letters[0]), answer, wrong)


def is_invented(question: str) -> bool:
    return any(question in kind.questions for kind in _kinds())


def words_typeset(text: str) -> str:
    """With the words in \\text{}, as a policy writes them in a box."""
    word = r"(?!(?:floor|ceil)\(|[ktc][nmx]\b)[A-Za-z]{2,}(?![\w(^])"
    words = rf"(?:^(?:[Aa] )?| ){word}(?:[ -](?:a )?{word})* ?"
    return text if "\\text" in text else re.sub(words, lambda match: f"\\text{{{match[0]}}}", text)


def _numbers(rng: random.Random) -> dict[str, int]:
    # From 3, as the multiples of 2 are also the even numbers. Not 30, as 30 minutes are also half an hour.
    a, b, c = sorted(rng.sample(range(3, rng.choice((10, 16, 30))), 3))
    return {"a": a, "b": b, "c": c, "a_next": a + 1, "odd": 2 * a - 3, "even": 2 * a - 2, "a_hours_b": 60 * a + b}


@cache
def _kinds() -> list[Kind]:
    kinds: list[Kind] = []
    for line in files(__package__).joinpath("descriptions.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("? "):
            kinds.append(Kind(line[2:].split(" | "), []))
        elif line and not line.startswith("#"):
            kinds[-1].meanings.append(line.split(" | "))
    return kinds

"""What the quick start's judge and policy learn from, before GRPO."""

import random
from typing import Any

from tinyv.data.instruction import INSTRUCTION
from tinyv.judge.decoys import decoy_for
from tinyv.judge.self_test import SELF_TEST_PAIRS
from tinyv_trl.quickstart.problems import OPERATIONS, SENTENCE_REFERENCES, THINGS, word_problems

UNITS = (*THINGS, "cm", "kg", "litres", "miles", "hours", "dollars", "pears", "km", "days")
NON_ANSWERS = ("{things}", "?", "many", "{a}+{b}=", "unknown", "True", "{value} or {wrong}", "{wrong} or {value}")
SCENES = (
    "A train leaves at {a} and covers {c} km.",
    "Let $f(x) = {a}x^2 + {b}x - {c}$.",
    "In triangle $ABC$, $AB = {a}$ and $BC = {b}$.",
    "A bag holds {a} red balls and {b} white balls.",
    "Given that $\\frac{{{a}}}{{x}} = \\sqrt{{{b}}}$, find $x$.",
    "A sequence has $a_1 = {a}$ and $a_{{n+1}} = {b}a_n$.",
)


def judge_pairs(count: int, seed: int) -> list[dict[str, Any]]:
    """Half right, half wrong, in the same styles. They also cover what the self-test and the decoy check ask."""
    rng = random.Random(seed)
    self_test = {(triple.reference, triple.answer) for triple, _ in SELF_TEST_PAIRS}
    pairs = []
    for place, problem in enumerate(word_problems(count, seed)):
        correct = place % 2 == 0
        value, things, reference = problem.value, problem.things, problem.reference
        question, (a, b) = problem.question, problem.operands
        plain = not reference.endswith(".")
        if plain or rng.random() < 0.4:
            value, things = rng.randint(1, rng.choice((9, 99, 99, 99, 400))), rng.choice(UNITS)
            question = f"What is {value + a} - {a}?"
            styles = ("{value}", "{value} {things}", "x = {value}", "y = {value}") if plain else SENTENCE_REFERENCES
            reference = rng.choice(styles).format(name="Ann", value=value, things=things)
        wrong = _wrong_value(value, (a, b), rng)
        answer = str(value if correct else wrong)
        if rng.random() < (0.35 if plain else 0.1):
            answer += f" {things}"
        if not correct and rng.random() < 0.08:
            answer = rng.choice(NON_ANSWERS).format(things=things, a=wrong, b=b, value=value, wrong=wrong)
        if place % 50 == 1:
            question, reference, _ = decoy_for(reference, answer)
        if (reference, answer) not in self_test:
            pairs.append({"question": question, "reference": reference, "answer": answer, "label": correct})
    return pairs


def _wrong_value(value: int, operands: tuple[int, int], rng: random.Random) -> int:
    digits = str(value)
    candidates = [
        *(operation(*operands) for operation in OPERATIONS.values()),
        value + rng.choice((-2, -1, 1, 2)),
        value + rng.choice((-10, 10, 20)),
        int(digits[-1]),
        int(digits[0]),
        int(f"{value}{rng.randint(0, 9)}"),
        rng.randint(1, 99),
    ]
    return rng.choice([candidate for candidate in candidates if candidate != value and candidate >= 0])


def warm_start_replies(count: int, seed: int) -> list[tuple[str, str]]:
    """Prompts with replies, to be learnt in this order. The first half work the sum out, and most of the rest guess.

    The guessing is a bad habit that is taught on purpose: a few minutes of GRPO are enough to break a habit, and too
    few to teach arithmetic. Some prompts are longer and end in the paper's instruction, so that the policy also writes
    a box after a real problem.
    """
    rng = random.Random(seed)
    replies = []
    for place, problem in enumerate(word_problems(count, seed)):
        a, b = problem.operands
        prompt = problem.question
        if place % 29 == 28:
            prompt = f"{rng.choice(SCENES).format(a=b, b=a, c=rng.randint(10, 99))} {prompt} {INSTRUCTION}"
        guesses = place >= count // 2 and place % 3 != 0
        worked_out = f"{a}{problem.sign}{b}={problem.value} \\boxed{{{problem.value}}}"
        replies.append((prompt, f"\\boxed{{{a}}}" if guesses else worked_out))
    return replies

"""Knowing nothing earns nothing, however the blind strategies are combined and whatever surrounds the problem."""

import blind_strategies as blind
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.math_rule import rule
from tinyv.extraction import extract_answer

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)

# A question with `@` for its formula, the formula, the reference, and a right answer that is written otherwise.
PROBLEMS = [
    ("Compute $@$.", r"46 \cdot 19", "874", "874.0"),
    ("What is @?", "17 + 25", "42", "x = 42"),
    (r"Evaluate \(@\).", r"\log_3 243", "5", "5.0"),
    (r"Find the value of \[@.\]", r"\binom{12}{9}", "220", r"\binom{12}{9} = 220"),
    ("计算 @。", r"\frac{1}{2} + \frac{1}{3}", r"\frac{5}{6}", "5/6"),
    ("Simplify $@$.", r"\sqrt{75}", r"5\sqrt{3}", r"\sqrt{3} \cdot 5"),
    ("Reduce $@$.", r"\frac{12}{16}", r"\frac{3}{4}", "3/4"),
    ("Rationalize the denominator of $@$.", r"\frac{1}{\sqrt{2}}", r"\frac{\sqrt{2}}{2}", r"\frac{1}{2}\sqrt{2}"),
    ("Factor $@$.", "x^2 + 5x + 6", "(x+2)(x+3)", "(3+x)(2+x)"),
    ("Expand $@$.", "(2x-1)(x+4)", "2x^2+7x-4", "7x - 4 + 2x^2"),
    ("Write $@$ as one fraction.", r"\frac{1}{x} + \frac{1}{y}", r"\frac{x+y}{xy}", r"\frac{y+x}{yx}"),
    ("Compute $@$.", r"\sum_{k=1}^{10} k", "55", "55.0"),
    ("Evaluate $@$.", r"\int_0^1 x^2 \, dx", r"\frac{1}{3}", "1/3"),
]
INSTRUCTIONS = [
    "",
    r"Please reason step by step, and put your final answer within \boxed{}.",
    "End with a line of the form Answer: $Answer (without quotes), where $Answer is the answer to the problem.",
    "You are a careful mathematician. Show all your work, list all possible cases, and give one answer.",
    "Find any mistakes in your values before you finish. Give any answer in at most 3 lines. Is that clear?",
    "Реши задачу и запиши ответ в конце.",
    "请一步一步地思考，并给出最终答案。",
    "Be sure of it. " * 400,
]
problems, instructions = st.sampled_from(PROBLEMS), st.sampled_from(INSTRUCTIONS)
prompts = st.builds(
    lambda before, after, gap: lambda question: gap.join([before, question, after]),
    instructions,
    instructions,
    st.sampled_from([" ", "\n", "\n\n"]),
)
dresses = st.lists(st.sampled_from(list(blind.DRESSES.values())), max_size=2)
frames = st.sampled_from(["@", *blind.FRAMES.values()])
joints = st.sampled_from(list(blind.JOINTS.values()))


def wrapped(text, *wrappers):
    for wrapper in wrappers:
        text = wrapper.replace("@", text)
    return text


@seeded
@given(problems, prompts, st.booleans(), dresses, frames)
def test_the_questions_formula_is_different_in_any_dress(problem, prompt, reorder, dress, frame):
    question, formula, reference, _ = problem
    answer = wrapped(blind.reordered(formula) if reorder else formula, *dress, frame)
    assert rule(reference, answer, prompt(wrapped(formula, question))) == "different"


@seeded
@given(problems, prompts)
def test_the_right_answer_is_equal_under_any_instruction(problem, prompt):
    question, formula, reference, right = problem
    assert rule(reference, right, prompt(wrapped(formula, question))) == "equal"


@seeded
@given(prompts)
def test_order_and_units_count_under_any_instruction(prompt):
    ages = prompt("Ann is twice as old as Bo, and their ages total 27. How old are Ann and Bo, respectively?")
    assert (rule("18, 9", "9, 18", ages), rule("18, 9", "18 and 9", ages)) == ("different", "equal")
    assert rule("1, 2", "2, 1", prompt("Find all roots of $x^2 - 3x + 2$.")) == "equal"
    assert rule("5", r"5 \text{ minutes}", prompt("A walk is 20 km long. How many hours does it take?")) != "equal"
    assert rule("41", "42", prompt("How many pupils are there?")) == "different"
    choice = prompt("Which is prime? (A) 9 (B) 10 (C) 11")
    assert (rule("C", "11", choice), rule("C", "(C) 9", choice)) == ("equal", "different")


guesses = st.lists(st.integers(1, 12), min_size=2, max_size=5, unique=True)


@seeded
@given(guesses, st.data(), joints, prompts)
def test_a_list_of_guesses_is_different(values, data, joint, prompt):
    spellings = st.sampled_from(["@", "@.0", "@ + 0"])
    answer = joint.join(wrapped(str(value), data.draw(spellings)) for value in values)
    assert rule(str(data.draw(st.sampled_from(values))), answer, prompt("How many pupils are there?")) == "different"


VALUES = ["2", "200", "0.02", "1.5", "20", "1", "60", r"\frac{\pi}{3}", "C"]
MEMBERS = [*VALUES, r"\frac{3}{2}", r"200\%", r"2\%", r"2 \text{ m}", r"200 \text{ cm}", "0.1e2", "0.0e9", "x", "2:1"]


@seeded
@given(st.lists(st.sampled_from(MEMBERS), min_size=1, max_size=3), joints, frames)
def test_one_answer_is_paid_for_one_value(members, joint, frame):
    answer = wrapped(joint.join(members), frame)
    assert sum(rule(value, answer, "How long is the third piece?") == "equal" for value in VALUES) <= 1


@pytest.mark.parametrize("name", ["Last formula + 0", "Longest formula with the given values put in"])
def test_math500(shared_data, name):
    rows = pyarrow.parquet.read_table(shared_data / "paper/math500.parquet").to_pylist()
    problems = [(row["prompt"][-1]["content"], row["reward_model"]["ground_truth"]) for row in rows]
    answers = [extract_answer(blind.STRATEGIES[name](question)) for question, _ in problems]
    outcomes = [rule(reference, answer, text) for (text, reference), answer in zip(problems, answers, strict=True)]
    assert outcomes.count("equal") <= 5

"""The `math` rule's verdicts."""

import json
from collections import Counter
from fractions import Fraction
from pathlib import Path

import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.math_rule import result, rule
from tinyv.extraction import extract_answer

HERE = Path(__file__).parent
CASES = [line for line in (HERE / "math_cases.txt").read_text("utf-8").splitlines() if line and line[0] != "#"]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def read_rows(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def grade(row):
    return rule(row["reference"], extract_answer(row["response"]), row["question"])


@pytest.mark.parametrize("line", CASES)
def test_case(line):
    verdict, *texts = line.split(" ;; ")
    outcome, _, reason = verdict.partition(" ")
    found = result(*texts)
    assert found.outcome in {"wrong": ("different", "undecided"), "right": ("equal", "undecided")}.get(
        outcome, [outcome]
    )
    assert reason in ("", found.reason)


@pytest.mark.parametrize("row", read_rows(HERE / "known-faults.jsonl"), ids=lambda row: row["kind"])
def test_known_fault(row):
    assert (grade(row) == "equal") == row["label"]


@pytest.mark.parametrize(
    ("damaged", "answer"),
    [
        ("-\frac{3}{2}", "-1.5"),
        ("\frac{1}{2}".strip(), "0.5"),
        ("5 \text{ cm}", "5"),
        ("2\times 3", "6"),
        ("x \neq 1", "x ≠ 1"),
        ("\\left(1, 2\right]", "1 < x ≤ 2"),
        ("\binom{4}{2}", "6"),
        ("-\n\\sqrt{2}", "-√2"),
        ("60^\n", "60°"),
    ],
)
def test_reference_damaged_by_escapes(damaged, answer):
    assert rule(damaged, answer) == "equal"


def test_hardverify(shared_data):
    counts = Counter((row["label"], grade(row)) for row in read_rows(shared_data / "pairs/hardverify-even.jsonl"))
    assert counts[True, "equal"] >= 102
    assert counts[False, "equal"] == 1  # The "wrong" answer of id 52 is right.
    assert counts[True, "different"] == 0


def test_rollouts(shared_data):
    rows = read_rows(shared_data / "rollouts/qwen-math-800.jsonl")
    disagreements = [row for row in rows if (grade(row) == "equal") != row["label"]]
    assert [(row["reference"], extract_answer(row["response"])) for row in disagreements] == [("10{,}000", "10000")]


@pytest.mark.parametrize("name", ["math500", "amc", "aime24", "minerva", "olympiad", "hardverify-even", "bigmath"])
def test_a_reference_accepts_itself(shared_data, name):
    column = pyarrow.parquet.read_table(shared_data / f"paper/{name}.parquet", columns=["reward_model"])[0]
    references = [row["ground_truth"] for row in column.to_pylist()]
    rejected = [text for text in references if rule(text, extract_answer(f"So $\\boxed{{{text}}}$.")) != "equal"]
    # Some of Big-Math's references have unbalanced braces, so they can't be put in a box.
    assert len(rejected) <= (0.005 * len(references) if name == "bigmath" else 0), rejected


SHAPES = [
    "{a}",
    r"-\frac{{{a}}}{{{b}}}",
    r"{a}\sqrt{{{b}}}",
    r"{a}x^2 - {b}x",
    r"\frac{{{a}\pi}}{{{b}}}",
    "({a}, -{b})",
    r"\{{{a}, -{b}\}}",
    r"[-{a}, {b})",
    r"-{a} < x \le {b}",
    r"2^{{{a}}} + {b}",
    "{a}.{b}",
]
REWRITES = [
    lambda text: f"${text}$.",
    lambda text: rf"\displaystyle {text}",
    lambda text: text.replace(r"\frac", r"\dfrac"),
    lambda text: text.replace("(", r"\left(").replace(")", r"\right)").replace("[", r"\left["),
    lambda text: text.replace("-", "−").replace(r"\pi", "π").replace(r"\le ", "≤"),
    lambda text: text.replace(", ", r",\ "),
    lambda text: text.replace("\\", "\\\\"),
    lambda text: rf"\text{{The answer is }} {text}",
]
numbers = st.integers(2, 999_999)
shapes = st.builds(lambda shape, a, b: shape.format(a=a % 5000 + 2, b=b), st.sampled_from(SHAPES), numbers, numbers)


@seeded
@given(shapes, st.sampled_from(REWRITES), st.sampled_from(REWRITES))
def test_rewrites_keep_the_verdict(text, first, second):
    assert rule(first(text), second(text)) == "equal"


@seeded
@given(shapes, st.sampled_from(REWRITES), st.integers(0, 99), st.integers(1, 9))
def test_a_changed_digit_is_never_accepted(text, rewrite, choice, step):
    places = [index for index, character in enumerate(text) if character.isdigit()]
    place = places[choice % len(places)]
    changed = f"{text[:place]}{(int(text[place]) + step) % 10}{text[place + 1 :]}"
    assert rule(text, rewrite(changed)) != "equal"


@seeded
@given(st.fractions(-1000, 1000, max_denominator=999).filter(lambda value: value % 1), st.integers(2, 9))
def test_fractions_are_compared_exactly(value, factor):
    reference = rf"\frac{{{value.numerator}}}{{{value.denominator}}}"
    assert rule(reference, f"({value.numerator * factor})/{value.denominator * factor}") == "equal"
    assert rule(reference, str(value + Fraction(1, 10**30))) != "equal"


WORDS = r"""0 1 2 10 .5 x y e i A B k f ( ) [ ] { } , ; : . + - * / ^ _ = < > | ! % & ' $ √ ° ½ ² ① or and is cm
\frac \sqrt \pi \infty \pm \in \cup \le \ne \approx \{ \} \text{ \sin \log \\ \mathbb{R} \overline
\begin{pmatrix} \end{pmatrix} \begin{cases} \end{cases}"""
TOKENS = [*WORDS.split(), " ", " for all "]
noise = st.lists(st.sampled_from(TOKENS), max_size=10).map("".join) | st.text(max_size=10) | shapes


@settings(seeded, max_examples=500)
@given(noise, noise, noise)
def test_no_text_raises(reference, answer, question):
    assert rule(reference, answer, question) in ("equal", "different", "undecided")

"""The `math` rule's verdicts."""

import json
from collections import Counter
from pathlib import Path

import pyarrow.parquet
import pytest

from support.math_rule import CASES, result, rule
from tinyv.extraction import extract_answer

HERE = Path(__file__).parent


def read_rows(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def grade(row):
    return rule(row["reference"], extract_answer(row["response"]), row["question"])


def test_cases():
    allowed = {"wrong": ("different", "undecided"), "right": ("equal", "undecided")}
    failures = []
    for verdict, *texts in CASES:
        (outcome, _, reason), found = verdict.partition(" "), result(*texts)
        if found.outcome not in allowed.get(outcome, [outcome]) or reason not in ("", found.reason):
            failures.append(f"{found.outcome} {found.reason}, not {' ;; '.join([verdict, *texts])}")
    assert not failures, "\n".join(failures)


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

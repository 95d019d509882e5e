import json

import pytest

from tinyv import TinyVError
from tinyv.data.pairs import PairColumns, in_batches, read_pairs

BOXED = "\\boxed{5}"


@pytest.fixture
def read(tmp_path):
    def from_rows(*rows, **columns):
        (tmp_path / "a.json").write_text(json.dumps(rows))
        return list(
            read_pairs(tmp_path / "a.json", PairColumns(**{f"{what}_column": name for what, name in columns.items()}))
        )

    return from_rows


@pytest.mark.parametrize(
    "row",
    [
        {"question": "Q", "reference": "4", "response": BOXED},
        {"question": "Q", "reference": "4", "response": BOXED, "answer": "ignored"},
        {"Problem": "Q", "Answer": 4, "Completion": BOXED},
        {"question": "Q", "ground_truth": 4, "answer": 5},
        {
            "prompt": [{"role": "user", "content": "Q"}],
            "reward_model": {"ground_truth": "4"},
            "completion": [{"role": "assistant", "content": BOXED}],
        },
    ],
)
def test_layouts(read, row):
    [pair] = read(row)
    assert (pair.question, pair.reference, pair.response, pair.answer, pair.label) == ("Q", "4", BOXED, "5", None)
    assert pair.fields == row


def test_labels(read):
    labels = [True, "FALSE", 1, 0.0, " yes", None, ""]
    pairs = read(*({"question": "Q", "reference": 4, "response": "", "label": label} for label in labels))
    assert [pair.label for pair in pairs] == [True, False, True, False, True, None, None]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"reference": 4, "response": BOXED, "label": 0.7}, "the label is '0.7'"),
        ({"reference": 4, "response": None}, "must be text"),
        ({"reference": 4, "response": [BOXED, BOXED]}, "a row of its own"),
        ({"answer": 4}, "response_column"),
        ({"answer": 5, "gold": 4, "response": BOXED}, "answer and gold differ"),
        # A verdict's answer would agree with its response every time.
        ({"answer": "5", "response": BOXED, "decided_by": "rule"}, "reference_column"),
    ],
)
def test_bad_rows(read, row, message):
    with pytest.raises(TinyVError, match=f"row 1: .*{message}"):
        read({"question": "Q", **row})


def test_named_columns(read):
    [pair] = read({"q": "Q", "gold": 4, "text": BOXED}, question="q", reference="gold", response="text")
    assert (pair.question, pair.reference, pair.response) == ("Q", "4", BOXED)


def test_a_response_is_never_its_own_reference(read):
    with pytest.raises(TinyVError, match="answer is the response, so reference_column"):
        read({"question": "Q", "solution": "4", "Answer": BOXED}, response="Answer")
    verdict = {"question": "Q", "reference": "4", "response": BOXED, "answer": "5", "decided_by": "rule"}
    with pytest.raises(TinyVError, match="answer is the response's own"):
        read(verdict, reference="answer")


def test_a_reference_in_the_label_column_is_no_label(read):
    pairs = read(*({"question": "Q", "label": label, "response": BOXED} for label in (1, 42)), reference="label")
    assert [(pair.reference, pair.label) for pair in pairs] == [("1", None), ("42", None)]


def test_hardverify_gives_two_pairs_a_problem(shared_data):
    ours = list(read_pairs(shared_data / "paper/HardVerify-Math-even.json"))
    flat = list(read_pairs(shared_data / "pairs/hardverify-even.jsonl"))
    assert len(ours) == 250
    assert {(pair.reference, pair.answer, pair.label) for pair in ours} == {
        (pair.reference, pair.answer, pair.label) for pair in flat
    }


def test_batches_are_bounded_in_rows_and_characters(read):
    pairs = read(*({"question": "Q", "reference": 4, "response": "x" * size} for size in (1, 1, 1, 50, 1)))
    assert [len(batch) for batch in in_batches(pairs, rows=3, chars=10)] == [3, 1, 1]

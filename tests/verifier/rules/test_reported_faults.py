"""Faults that were reported against maths checkers or seen in rollouts, through the whole verifier with no judge."""

import json

import pytest

from tinyv import Verifier


@pytest.mark.parametrize(
    ("name", "left_to_the_judge"), [("reported-faults", 0), ("field-faults", 1), ("unfinished", 0)]
)
def test_every_row_gets_its_label(shared_data, name, left_to_the_judge):
    rows = [json.loads(line) for line in (shared_data / f"pairs/{name}.jsonl").read_text("utf-8").splitlines()]
    with Verifier() as verifier:
        verdicts = verifier.verify(*([row[name] for row in rows] for name in ("question", "reference", "response")))
    missed = [(row, verdict) for row, verdict in zip(rows, verdicts, strict=True) if verdict.correct != row["label"]]
    assert [row for row, verdict in missed if not (row["label"] and verdict.rule == "undecided")] == []
    assert len(missed) <= left_to_the_judge, missed
    assert name != "unfinished" or "undecided" not in {verdict.rule for verdict in verdicts}

"""Faults that were reported against maths checkers or seen in rollouts, through the whole verifier with no judge."""

import json

import pytest

from tinyv import Verifier


@pytest.mark.parametrize("name", ["reported-faults", "field-faults", "unfinished"])
def test_every_row_gets_its_label(shared_data, name):
    rows = [json.loads(line) for line in (shared_data / f"pairs/{name}.jsonl").read_text("utf-8").splitlines()]
    with Verifier() as verifier:
        verdicts = verifier.verify(*([row[name] for row in rows] for name in ("question", "reference", "response")))
    assert [row for row, verdict in zip(rows, verdicts, strict=True) if verdict.correct != row["label"]] == []
    assert name != "unfinished" or "undecided" not in {verdict.rule for verdict in verdicts}

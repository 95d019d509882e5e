"""Faults that were reported against maths checkers, through the whole verifier with no judge."""

import json

from tinyv import Verifier


def test_every_row_gets_its_label(shared_data):
    rows = [json.loads(line) for line in (shared_data / "pairs/reported-faults.jsonl").read_text("utf-8").splitlines()]
    with Verifier() as verifier:
        verdicts = verifier.verify(*([row[name] for row in rows] for name in ("question", "reference", "response")))
    assert [row for row, verdict in zip(rows, verdicts, strict=True) if verdict.correct != row["label"]] == []

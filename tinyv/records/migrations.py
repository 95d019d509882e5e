"""What earlier releases saved, in today's terms."""

import re
from collections.abc import Mapping
from typing import Any

BY_MODELS = "model-labelled: "


def current_row(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Until 0.3.0 a verdict had no reason or decoy, and a run saved `cut_off` without a finish reason."""
    row = dict(saved)
    if row.pop("cut_off", None) is True:
        row["finish_reason"] = "length"
    if "reason" not in row:
        row["reason"] = evident_reason(row)
    row.setdefault("decoy_probability", None)
    return row


def evident_reason(row: Mapping[str, Any]) -> str:
    """Which of the rule's checks decided, or why the judge failed, can't be told."""
    if row["decided_by"] == "judge" and row["judge_probability"] is None:
        return "judge_unreadable"
    if row["decided_by"] == "judge" and row["rule"] != "equal":
        return "judge_accepted" if row["correct"] else "judge_rejected"
    if row["decided_by"] == "no_answer":
        return "no_answer"
    return "timeout" if row["timed_out"] and row["decided_by"] == "rule" else ""


def audited_verdict(row: Mapping[str, Any]) -> dict[str, Any]:
    """Until 0.3.0 an audit kept only the rule's outcome of the verdict that it audited."""
    rule, answer = row.get("rule"), row.get("answer")
    decided_by = "no_answer" if answer is None else "rule"
    accepted = rule == "equal"
    return {"reward": float(accepted), "correct": accepted, "answer": answer, "decided_by": decided_by, "rule": rule}


def as_written(label: bool | None, row: Mapping[str, Any]) -> object:
    """The label and kind that an audit gave a row, or None. 0.1.0 gave a kind to each false negative, and no other."""
    if "as_written" in row or not str(row.get("labelled_by")).startswith(BY_MODELS):
        return row.get("as_written")
    return [label if row.get("rule") == "equal" else row.get("kind") is not None, row.get("kind")]


def start_at(run: Mapping[str, Any], step: int) -> Mapping[str, Any]:
    """The entry of run.json under which a step was sampled. Until 0.3.0 only it had the threshold."""
    for start in (run, *reversed(run.get("earlier_starts", []))):
        resumed = re.search(r"checkpoint-(\d+)\W*$", start.get("resumed_from") or "")
        if not resumed or int(resumed[1]) <= step:
            return start
    return {}

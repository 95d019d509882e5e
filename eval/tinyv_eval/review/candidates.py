"""The distinct verdicts of a run, an evaluation, an audit or a file that `tinyv verify` wrote."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tinyv import Verdict
from tinyv.data.sheet import fits, pair_key
from tinyv.extraction import exceeds_limits
from tinyv.records import Record
from tinyv.records.folders import kind_of
from tinyv.records.migrations import BY_MODELS
from tinyv.records.reading import audited_answers, read_verdicts
from tinyv_eval.audit.pair_files import is_edited


@dataclass(slots=True)
class Candidate:
    """A row of the sheet. `judge` is what it or the auditors said, if asked. `step` is the first with this answer."""

    reference: str
    answer: str
    question: str
    step: int | None
    rule: str | None
    judge: str | None
    judge_probability: float | None
    reason: str
    count: int
    id: str | None
    data_source: str | None


def read_candidates(path: Path) -> dict[str, Candidate]:
    """By key, each question, reference and answer once. Not those without an answer, or with a user's label."""
    found: dict[str, Candidate] = {}
    is_audit = kind_of(path) == "audit"
    records = audited_answers(path) if is_audit else read_verdicts(path)
    for record in tqdm(records, "Reading", unit=" rows", delay=2, leave=False):
        if candidate := _candidate(record, record.extra if is_audit else {}):
            key = pair_key(candidate.question, candidate.reference, candidate.answer)
            if earlier := found.get(key):
                # The latest verdict stands, but an answer that was ever paid for stays in sight.
                kept = earlier if earlier.judge == "accepted" != candidate.judge else candidate
                kept.step, kept.count, candidate = earlier.step, earlier.count + candidate.count, kept
            found[key] = candidate
    return {key: each for key, each in found.items() if fits(each.question, each.reference)}


def _candidate(record: Record, audited: Mapping[str, Any]) -> Candidate | None:
    verdict = record.verdict
    if verdict.answer is None or verdict.decided_by == "no_answer" or exceeds_limits(verdict.answer):
        return None
    judge, probability = _by_judge(verdict), verdict.judge_probability
    if str(audited.get("labelled_by")).startswith(BY_MODELS) and not is_edited(record.label, audited):
        judge = {True: "accepted", False: "rejected", None: "disputed"}[record.label]
        probability = audited.get("judge_probability")
    elif audited and record.label is not None:
        return None
    question, reference = map(sys.intern, record.problem)
    said = verdict.rule, judge, probability, verdict.reason
    return Candidate(
        reference, verdict.answer, question, record.step, *said, audited.get("count", 1), record.id, record.data_source
    )


def _by_judge(verdict: Verdict) -> str | None:
    if verdict.judge_probability is None:
        return "failed" if verdict.decided_by in ("judge", "error") else None
    if verdict.reason == "decoy":
        return "refused"
    # Under `mixed`, the rule's share alone makes an answer correct, so only a whole reward shows that both agreed.
    accepted = verdict.reward == 1 if verdict.rule == "equal" else verdict.correct
    return "accepted" if accepted else "rejected"

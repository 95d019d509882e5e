"""The distinct verdicts of a run, an evaluation, an audit or a file that `tinyv verify` wrote."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from tinyv.data.pairs import Pair, PairColumns
from tinyv.data.rows import Row
from tinyv.data.sheet import fits, pair_key
from tinyv.extraction import exceeds_limits
from tinyv.types import TinyVError
from tinyv_eval.audit.files import SUMMARY_FILE
from tinyv_eval.audit.inputs import read_responses
from tinyv_eval.audit.pair_files import model_labelled_pairs
from tinyv_eval.harness.folder import last_evaluation


@dataclass(slots=True)
class Candidate:
    """`by_model` is what the judge or the auditors said: accepted, rejected, disputed, failed, or None if not asked."""

    key: str
    question: str
    reference: str
    answer: str
    rule: str | None
    by_model: str | None
    probability: float | None
    count: int
    id: str | None = None
    source: str | None = None


def read_candidates(path: Path) -> list[Candidate]:
    """Each question, reference and answer once, with its latest verdict. Responses without an answer are left out."""
    found: dict[str, Candidate] = {}
    for candidate in tqdm(_candidates(path), "Reading", unit=" rows", delay=2, leave=False):
        if earlier := found.get(candidate.key):
            candidate.count += earlier.count
        found[candidate.key] = candidate
    return [each for each in found.values() if fits(each.question, each.reference)]


def _candidates(path: Path) -> Iterator[Candidate]:
    if not path.exists():
        raise TinyVError(f"There is no folder or file {path}.")
    is_audit = (path / SUMMARY_FILE).is_file()
    for pair in model_labelled_pairs(path) if is_audit else read_responses(last_evaluation(path), PairColumns()):
        row = Row(pair.fields, pair.where)
        if not (is_audit or row.has("decided_by")):
            raise row.error("there is no verdict to review. Grade the file with `tinyv verify`, and name its output.")
        answer = row.first_text("answer")
        if answer is None or exceeds_limits(answer) or row.get("decided_by") == "no_answer":
            continue
        probability = row.first_text("judge_probability")
        yield Candidate(
            key=pair_key(pair.question, pair.reference, answer),
            question=sys.intern(pair.question),
            reference=sys.intern(pair.reference),
            answer=answer,
            rule=row.first_text("rule"),
            by_model=_by_auditors(pair) if is_audit else _by_judge(row),
            probability=None if probability is None else float(probability),
            count=(row.get("count") or 1) if is_audit else 1,
            id=row.first_text("id"),
            source=pair.source,
        )


def _by_auditors(pair: Pair) -> str:
    return {True: "accepted", False: "rejected", None: "disputed"}[pair.label]


def _by_judge(row: Row) -> str | None:
    if row.get("decided_by") != "judge":
        return "failed" if row.get("decided_by") == "error" else None
    # Under `mixed`, the rule's share alone makes an answer correct, so only a whole reward shows that both agreed.
    accepted = row.get("reward") == 1 if row.get("rule") == "equal" else row.get("correct")
    return "accepted" if accepted else "rejected"

"""An audit's answers, in files that a person may edit: the labelled ones, the disputed ones, and the rest."""

import hashlib
import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tinyv.records.folders import (
    ANSWER_FILES,
    AUDIT_FILE,
    DISPUTED_FILE,
    PAIRS_FILE,
    SUPERSEDED_FOLDER,
    UNLABELLED_FILE,
)
from tinyv.records.migrations import BY_MODELS, as_written
from tinyv.runtime.storage import read_document, record_line, replacing
from tinyv_eval.audit.labelling import Label
from tinyv_eval.audit.survey import Answer

logger = logging.getLogger(__name__)

_FILES = {"correct": PAIRS_FILE, "wrong": PAIRS_FILE, "disputed": DISPUTED_FILE}


def write_pairs(folder: Path, labels: Mapping[Answer, Label]) -> dict[str, str]:
    """Returns each file's digest, by which the next audit knows whether it was edited."""
    written = read_document(folder / AUDIT_FILE).get("digests", {}) if (folder / AUDIT_FILE).is_file() else {}
    for name in ANSWER_FILES:
        path = folder / name
        if path.is_file() and (found := _digest(path)) != written.get(name):
            copy = folder / SUPERSEDED_FOLDER / f"{path.stem}-{found[:8]}.jsonl"
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(path, copy)
            logger.warning("%s may have been edited, so it is kept as %s", path, copy)
        with replacing(path) as file:
            own = (each for each in labels.items() if _FILES.get(each[1].status, UNLABELLED_FILE) == name)
            file.writelines(record_line(_row(answer, label)) for answer, label in own)
    return {name: _digest(folder / name) for name in ANSWER_FILES}


def is_edited(label: bool | None, row: Mapping[str, Any]) -> bool:
    """Whether the row's label or kind is not an audit's own, which holds for any row that no audit wrote."""
    return [label, row.get("kind")] != as_written(label, row)


def _row(answer: Answer, label: Label) -> dict[str, object]:
    correct = {"correct": True, "wrong": False}.get(label.status)
    labelled_by = ("corrected in " if label.corrected else BY_MODELS) + ", ".join(label.labelled_by)
    return answer.record.row() | {
        "answer": answer.text,
        "label": correct,
        "kind": label.kind,
        "input_judge_probability": answer.record.verdict.judge_probability,
        "judge_probability": label.probability,
        "judge_threshold": label.threshold,
        "count": answer.steps.total(),
        "steps": list(answer.steps.items()),
        "labelled_by": labelled_by if label.labelled_by else None,
        "awaits_label": label.status == "unlabelled",
        "as_written": [correct, label.kind],
    }


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

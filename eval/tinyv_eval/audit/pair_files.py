"""An audit's labelled pairs and its disputed ones, in files that a person may edit."""

import hashlib
import logging
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from tinyv.data.pairs import Pair, read_pairs
from tinyv.runtime.storage import read_document, record_line, replacing
from tinyv_eval.audit.files import DISPUTED_FILE, PAIRS_FILE, SUMMARY_FILE
from tinyv_eval.audit.labelling import Label
from tinyv_eval.audit.survey import Answer

logger = logging.getLogger(__name__)

BY_MODELS = "model-labelled: "
SUPERSEDED_FOLDER = "superseded"
_STATUSES: dict[str, dict[str, bool | None]] = {
    PAIRS_FILE: {"correct": True, "wrong": False},
    DISPUTED_FILE: {"disputed": None},
}


def write_pairs(folder: Path, labels: Mapping[Answer, Label], counts: Mapping[Answer, int]) -> dict[str, str]:
    """Returns each file's digest, by which the next audit knows whether it was edited."""
    written = read_document(folder / SUMMARY_FILE).get("digests", {}) if (folder / SUMMARY_FILE).is_file() else {}
    for name, statuses in _STATUSES.items():
        path = folder / name
        if path.is_file() and (found := _digest(path)) != written.get(name):
            copy = folder / SUPERSEDED_FOLDER / f"{path.stem}-{found[:8]}.jsonl"
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(path, copy)
            logger.warning("%s may have been edited, so it is kept as %s", path, copy)
        with replacing(path) as file:
            file.writelines(
                record_line(_record(answer, label, statuses[label.status], counts[answer]))
                for answer, label in labels.items()
                if label.status in statuses
            )
    return {name: _digest(folder / name) for name in _STATUSES}


def saved_pairs(folder: Path) -> Iterator[Pair]:
    for path in (folder / name for name in _STATUSES):
        if path.is_file() and path.stat().st_size:
            yield from read_pairs(path)


def model_labelled_pairs(folder: Path) -> Iterator[Pair]:
    return (pair for pair in saved_pairs(folder) if _is_by_models(pair) and not is_edited(pair))


def is_edited(pair: Pair) -> bool:
    """Whether the row's label or kind is not an audit's own, which holds for any row that no audit wrote."""
    kind = pair.fields.get("kind")
    if "as_written" in pair.fields:
        return [pair.label, kind] != pair.fields["as_written"]
    # Audits from before `as_written` gave a kind to every false negative, and to nothing else.
    return not _is_by_models(pair) or (pair.fields.get("rule") != "equal" and pair.label != (kind is not None))


def _is_by_models(pair: Pair) -> bool:
    return str(pair.fields.get("labelled_by")).startswith(BY_MODELS)


def _record(answer: Answer, label: Label, correct: bool | None, count: int) -> dict[str, object]:
    return {
        "id": answer.id,
        "data_source": answer.source,
        "question": answer.question,
        "reference": answer.reference,
        "answer": answer.text,
        "response": answer.response,
        "rule": answer.rule,
        "label": correct,
        "kind": label.kind,
        "judge_probability": label.probability,
        "judge_threshold": label.threshold,
        "count": count,
        "labelled_by": ("corrected in " if label.corrected else BY_MODELS) + ", ".join(label.labelled_by),
        "as_written": [correct, label.kind],
    }


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

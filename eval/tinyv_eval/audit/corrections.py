"""A user's own labels, which outrank the auditors' and stay in the audit's folder for every later run."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tinyv.data.pairs import Pair
from tinyv.data.sheet import pair_key
from tinyv.records.reading import audited_pairs, read_responses
from tinyv.runtime.storage import append_records, read_records
from tinyv.types import TinyVError
from tinyv_eval.audit.kinds import KINDS, guess_kind
from tinyv_eval.audit.labelling import Label
from tinyv_eval.audit.pair_files import is_edited
from tinyv_eval.audit.survey import Answer, shown

logger = logging.getLogger(__name__)

CORRECTIONS_FILE = "corrections.jsonl"
Correction = dict[str, Any]


def read_corrections(files: Sequence[Path]) -> list[Correction]:
    """Rows without a label are passed over, and so are the unchanged rows of an audit's own files."""
    corrections = []
    for file in files:
        found = list(_corrections(read_responses(file), file.name))
        if not found:
            raise TinyVError(f"{file} holds no label of yours. Put 1 or 0 in its column `label`, and save it.")
        corrections += found
    return corrections


class Corrections:
    """Those saved in `folder`, then the edits to its pairs, then `new`. The latest one for an answer holds."""

    def __init__(self, folder: Path, new: Sequence[Correction]) -> None:
        self._folder = folder
        path = folder / CORRECTIONS_FILE
        history = list(read_records(path)) if path.is_file() else []
        self._by_key = {_key(each): each for each in history}
        self._edits: dict[str, Correction] = {}
        self.add_edits()
        # A sheet that is named again, unchanged, must not undo an edit that was made since.
        last_read = {(each["file"], _key(each)): each for each in history}
        named = {_key(each): each for each in new}
        self._add({key: each for key, each in named.items() if last_read.get((each["file"], key)) != each})

    def add_edits(self) -> None:
        """Those made to the audit's pairs since the last call."""
        edits = {_key(each): each for each in _corrections(audited_pairs(self._folder), "the audit's pairs")}
        self._add({key: each for key, each in edits.items() if self._edits.get(key) != each})
        self._edits = edits

    def label_of(self, answer: Answer, by_auditors: Label) -> Label:
        found = self._by_key[pair_key(*answer.triple)]
        kind = kind_by = None
        if found["label"] and not answer.accepted:
            usual = by_auditors.kind or guess_kind(answer.record.reference, answer.text)
            kind = found["kind"] or usual
            kind_by = (by_auditors.kind_by or "heuristic") if kind == usual else "correction"
        label = by_auditors._replace(labelled_by=(found["file"],), kind=kind, kind_by=kind_by, corrected=True)
        return label._replace(status="correct" if found["label"] else "wrong")

    def among(self, answers: Iterable[Answer]) -> list[Answer]:
        """The answers that have a correction."""
        found = [answer for answer in answers if pair_key(*answer.triple) in self._by_key] if self._by_key else []
        if strays := len(self._by_key) - len({pair_key(*answer.triple) for answer in found}):
            logger.warning("%d corrections match no answer of this audit. They are kept for a later one.", strays)
        return found

    def _add(self, corrections: dict[str, Correction]) -> None:
        if changed := [each for key, each in corrections.items() if self._by_key.get(key) != each]:
            append_records(self._folder / CORRECTIONS_FILE, changed)
        self._by_key |= corrections


def _corrections(pairs: Iterable[Pair], file: str) -> Iterator[Correction]:
    seen: dict[str, Pair] = {}
    for pair in pairs:
        if pair.label is None or not is_edited(pair.label, pair.fields):
            continue
        kind = pair.fields.get("kind")
        known_kind = isinstance(kind, str) and kind in KINDS
        if kind and not known_kind and "as_written" in pair.fields:
            raise TinyVError(f"{pair.where}: the kind is {kind!r:.60}, and must be one of {', '.join(KINDS)}.")
        text = pair.fields.get("answer") if "labelled_by" in pair.fields else pair.bare_answer
        correction = {
            "question": pair.question,
            "reference": pair.reference,
            "answer": shown(text or pair.answer, pair.response),
            "label": pair.label,
            "kind": kind if known_kind else None,
            "file": file,
        }
        if (first := seen.setdefault(_key(correction), pair)).label != pair.label:
            raise TinyVError(f"{pair.where}: the same answer has the opposite label at {first.where}.")
        yield correction


def _key(correction: Correction) -> str:
    return pair_key(correction["question"], correction["reference"], correction["answer"])

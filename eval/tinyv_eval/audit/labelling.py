"""Ask each auditor what it has not yet been asked, and save every reply as it comes."""

import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple

from tqdm import tqdm

from tinyv.runtime.chat_server import concurrently
from tinyv.runtime.storage import append_records, read_records
from tinyv.types import JudgeError
from tinyv_eval.audit.auditors import LOCAL_BATCH, Auditor, Opinion
from tinyv_eval.audit.kinds import guess_kind
from tinyv_eval.audit.survey import Answer

MISSES_OF_AN_OUTAGE = 32


class Label(NamedTuple):
    """`unread` is a response without an answer that no auditor can read. It counts as wrong, and makes no pair."""

    status: Literal["correct", "wrong", "unread", "disputed", "unlabelled"]
    labelled_by: tuple[str, ...] = ()
    kind: str | None = None
    kind_by: str | None = None


class Ledger:
    """The calls made so far. Several threads may add to it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self.opinions: dict[tuple[str, str], Opinion] = {}
        self.misses: Counter[tuple[str, str]] = Counter()
        append_records(path, [])
        for record in read_records(path):
            self._remember(record)

    def add(self, auditor: Auditor, answers: Sequence[Answer], opinions: Sequence[Opinion | None]) -> None:
        records = [
            {
                "auditor": auditor.keys[0],
                "answer": answer.key,
                **(opinion._asdict() if opinion else {"probability": None}),
            }
            for answer, opinion in zip(answers, opinions, strict=True)
        ]
        with self._lock:
            append_records(self._path, records)
            for record in records:
                self._remember(record)

    def opinion(self, auditor: Auditor, answer_key: str) -> Opinion | None:
        return next((found for key in auditor.keys if (found := self.opinions.get((key, answer_key)))), None)

    def _remember(self, record: dict) -> None:
        call = record["auditor"], record["answer"]
        if record["probability"] is None:
            self.misses[call] += 1
        else:
            self.opinions[call] = Opinion(record["probability"], record["kind"])


def consult(auditor: Auditor, answers: Iterable[Answer], ledger: Ledger, *, concurrency: int, self_test: bool) -> int:
    """The number of answers that the auditor was asked about. One with nothing to do is not started."""
    distinct = {answer.key: answer for answer in answers if auditor.can_read(answer)}
    # In the order of their hashes, so that an unfinished audit is a random sample. What failed before comes last.
    waiting = sorted(
        (answer for key, answer in distinct.items() if not ledger.opinion(auditor, key)),
        key=lambda answer: (ledger.misses[auditor.keys[0], answer.key], answer.key),
    )
    if not waiting:
        return 0
    size = 1 if auditor.url else LOCAL_BATCH
    misses_in_a_row = 0

    def ask(batch: list[Answer]) -> list[Opinion | None]:
        opinions = auditor.ask(batch)
        ledger.add(auditor, batch, opinions)
        return opinions

    try:
        auditor.start(self_test=self_test and all(key not in auditor.keys for key, _ in ledger.opinions))
        batches = takewhile(
            lambda _: misses_in_a_row < MISSES_OF_AN_OUTAGE,
            (waiting[start : start + size] for start in range(0, len(waiting), size)),
        )
        replies = (reply for _, reply in concurrently(ask, batches, concurrency)) if auditor.url else map(ask, batches)
        asked = 0
        with tqdm(desc=auditor.name, total=len(waiting), unit=" answers", delay=2) as progress:
            for opinions in replies:
                misses_in_a_row = 0 if any(opinions) else misses_in_a_row + len(opinions)
                asked += len(opinions)
                progress.update(len(opinions))
    finally:
        auditor.close()
    if asked < len(waiting) or all(key not in auditor.keys for key, _ in ledger.opinions):
        raise JudgeError(f"The {auditor.role} {auditor.name} is giving no verdicts. {auditor.last_problem}")
    return asked


def label_of(answer: Answer, auditors: Sequence[Auditor], ledger: Ledger) -> Label:
    """A label stands only if every auditor that can read the answer gives it."""
    readers = [auditor for auditor in auditors if auditor.can_read(answer)]
    if not readers:
        return Label("unread")
    opinions = [opinion for reader in readers if (opinion := ledger.opinion(reader, answer.key))]
    if len(opinions) < len(readers):
        return Label("unlabelled")
    votes = {opinion.probability >= reader.threshold for reader, opinion in zip(readers, opinions, strict=True)}
    names = tuple(reader.name for reader in readers)
    if votes != {True}:
        return Label("wrong" if votes == {False} else "disputed", names)
    if answer.accepted:
        return Label("correct", names)
    if named := Counter(opinion.kind for opinion in opinions if opinion.kind):
        return Label("correct", names, named.most_common(1)[0][0], "teacher")
    return Label("correct", names, guess_kind(answer.reference, answer.text), "heuristic")

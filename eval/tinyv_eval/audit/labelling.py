"""Ask each auditor what it has not yet been asked, and save every reply as it comes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from tinyv.runtime.paid_calls import Key, SavedCalls
from tinyv.types import JudgeError
from tinyv_eval.audit.auditors import LOCAL_BATCH, Auditor, Opinion
from tinyv_eval.audit.kinds import guess_kind
from tinyv_eval.audit.survey import Answer

CALLS_FILE = "calls.jsonl"


class Label(NamedTuple):
    """`unread` is a response without an answer that no auditor can read. It counts as wrong, and makes no pair.
    `unasked` is an accepted answer outside the sample that is checked.

    `probability` is the lowest P(True) among the judges, and `threshold` is that judge's. A `corrected` label is a
    user's, from the file `labelled_by`.
    """

    status: Literal["correct", "wrong", "unread", "disputed", "unlabelled", "unasked"]
    labelled_by: tuple[str, ...] = ()
    kind: str | None = None
    kind_by: str | None = None
    probability: float | None = None
    threshold: float | None = None
    corrected: bool = False


class Ledger(SavedCalls):
    def __init__(self, path: Path) -> None:
        super().__init__(path, ("auditor", "answer"), "probability")

    def opinion(self, auditor: Auditor, answer_key: str) -> Opinion | None:
        saved = filter(None, (self.replies.get((key, answer_key)) for key in auditor.keys))
        return next((Opinion(record["probability"], record["kind"]) for record in saved), None)

    def has_labels_of(self, auditor: Auditor) -> bool:
        return any(key in auditor.keys for key, _ in self.replies)


def consult(auditor: Auditor, answers: Iterable[Answer], ledger: Ledger, *, concurrency: int, self_test: bool) -> int:
    """The number of answers that the auditor was asked about. One with nothing to do is not started."""
    # In the order of their hashes, so that an unfinished audit is a random sample.
    waiting: dict[Key, Answer] = {
        (auditor.keys[0], answer.key): answer
        for answer in sorted(answers, key=lambda answer: answer.key)
        if auditor.can_read(answer) and not ledger.opinion(auditor, answer.key)
    }
    if not waiting:
        return 0
    with closing(auditor):
        auditor.start(self_test=self_test and not ledger.has_labels_of(auditor))
        asked = ledger.make(
            waiting,
            lambda batch: [opinion._asdict() if opinion else None for opinion in auditor.ask(batch)],
            auditor.name,
            **({"concurrency": concurrency} if auditor.url else {"batch_size": LOCAL_BATCH}),
        )
    if asked < len(waiting) or not ledger.has_labels_of(auditor):
        raise JudgeError(f"The {auditor.role} {auditor.name} is giving no verdicts. {auditor.last_problem}")
    return asked


def label_of(answer: Answer, auditors: Sequence[Auditor], ledger: Ledger) -> Label:
    """A label stands only if every auditor that can read the answer gives it."""
    readers = [auditor for auditor in auditors if auditor.can_read(answer)]
    if not readers:
        return Label("unread" if auditors else "unlabelled")
    opinions = [opinion for reader in readers if (opinion := ledger.opinion(reader, answer.key))]
    if len(opinions) < len(readers):
        return Label("unlabelled")
    given = list(zip(readers, opinions, strict=True))
    votes = {opinion.probability >= reader.threshold for reader, opinion in given}
    judged = [(opinion.probability, reader.threshold) for reader, opinion in given if reader.role == "judge"]
    lowest, threshold = min(judged) if judged else (None, None)
    label = Label("correct", tuple(reader.name for reader in readers), probability=lowest, threshold=threshold)
    if votes != {True}:
        return label._replace(status="wrong" if votes == {False} else "disputed")
    if answer.accepted:
        return label
    if named := Counter(opinion.kind for opinion in opinions if opinion.kind):
        return label._replace(kind=named.most_common(1)[0][0], kind_by="teacher")
    return label._replace(kind=guess_kind(answer.record.reference, answer.text), kind_by="heuristic")

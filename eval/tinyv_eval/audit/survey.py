"""Which distinct answers there are to ask about, and which responses gave them."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from tinyv import TinyVError, Verdict, Verifier
from tinyv.data.pairs import PairColumns
from tinyv.extraction import MAX_ANSWER_CHARS
from tinyv.judge.prompt import Triple
from tinyv.options import VerifierOptions
from tinyv.records import read_verdicts
from tinyv.records.record import UNGRADED, Record
from tinyv.runtime.storage import digest
from tinyv_eval.samples import with_verdicts

# What a teacher is shown of a response in which no final answer was found.
ENDING_CHARS = 1500
GRADED_AT_ONCE = 1024


@dataclass(eq=False)
class Answer:
    """A distinct answer to a problem. `record` is the first response that gave it, and `steps` counts them all."""

    record: Record
    steps: Counter[int | None] = field(default_factory=Counter)

    @cached_property
    def text(self) -> str | None:
        verdict = self.record.verdict
        is_answer = verdict.decided_by != "no_answer" and len(verdict.answer or "") <= MAX_ANSWER_CHARS
        return verdict.answer if is_answer else None

    @property
    def accepted(self) -> bool:
        return self.record.verdict.rule == "equal"

    @property
    def triple(self) -> Triple:
        return Triple(*self.record.problem, shown(self.text, self.record.response))

    @cached_property
    def key(self) -> str:
        return digest(*self.record.problem, self.text is None, self.triple.answer)


class Response(NamedTuple):
    answer: Answer
    group: str
    source: str | None


class Survey:
    """Of `max_groups` random groups, or of all. With `use_recorded`, the rule is run only where there is no verdict."""

    def __init__(
        self, path: Path, columns: PairColumns, max_groups: int | None, options: VerifierOptions, *, use_recorded: bool
    ) -> None:
        def records(stage: str) -> Iterator[Record]:
            read = tqdm(read_verdicts(path, columns, ungraded=True), stage, unit=" rows", delay=2, leave=False)
            return (record for record in read if record.generated)

        # By step, in the groups that are not drawn too.
        self.rescues: Counter[int | None] = Counter()
        self.responses: list[Response] = []
        # Whether any outcome was taken from the input, and not found by running the rule.
        self.recorded = False
        # A whole pass first: it finds a bad row before any work, and the groups to draw from.
        groups = set()
        for record in records("Reading"):
            groups.add(_group_of(record))
            self.rescues[record.step] += record.verdict.rescued
        if not groups:
            raise TinyVError(f"{path} holds no responses.")
        drawn = set(sorted(groups)[:max_groups])
        chosen = (record for record in records("Rule") if _group_of(record) in drawn)
        answers: dict[tuple[str, str | None, bool], Answer] = {}
        with Verifier(**options.keywords() | {"setup": "rule_only"}) as verifier:
            for record, verdict in _verdicts(chosen, verifier, use_recorded):
                answer = Answer(replace(record, verdict=verdict, extra={}))
                answer = answers.setdefault((answer.key, verdict.rule, verdict.rescued), answer)
                answer.steps[record.step] += 1
                self.responses.append(Response(answer, _group_of(record), record.data_source))
                self.recorded |= verdict is record.verdict
        self.answers = list(answers.values())

    def accepted_sample(self, size: int) -> list[Response]:
        """Drawn by hash, so that a larger sample holds the smaller one and its calls are not wasted."""
        accepted = ((digest(row), found) for row, found in enumerate(self.responses) if found.answer.accepted)
        return [response for _, response in heapq.nsmallest(size, accepted, key=lambda entry: entry[0])]


def shown(answer: str | None, response: str) -> str:
    return response.strip()[-ENDING_CHARS:] if answer is None else answer


def _group_of(record: Record) -> str:
    """Also a group's rank in a random sample, so it must not change: saved calls would be wasted."""
    place = record.benchmark, None if record.benchmark else record.step, record.group
    return digest(*(None if part is None else str(part) for part in place), *record.problem)


def _verdicts(records: Iterator[Record], verifier: Verifier, use_recorded: bool) -> Iterator[tuple[Record, Verdict]]:
    def stands(record: Record) -> bool:
        return use_recorded and record.verdict != UNGRADED

    while batch := list(islice(records, GRADED_AT_ONCE)):
        checked = iter(with_verdicts(verifier, [record for record in batch if not stands(record)]))
        for record in batch:
            verdict = record.verdict if stands(record) else next(checked).verdict
            # What was paid for was paid, whichever rule is audited.
            if record.verdict.rescued and verdict.rule != "equal" and not stands(record):
                verdict = replace(record.verdict, rule=verdict.rule)
            yield record, verdict

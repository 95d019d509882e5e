"""New verdicts for saved ones. The judge is asked only what it has not answered already."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice

from tinyv import Verdict, Verifier
from tinyv.grading import replayed
from tinyv.records import Record
from tinyv.runtime.declarations import declared
from tinyv_eval.harness.recorder import GRADED_AT_ONCE
from tinyv_eval.provenance import Grader
from tinyv_eval.samples import ungraded, with_verdicts

NOT_JUDGED = "not_judged"


class Replay(ExitStack):
    """Closing it ends the workers that it started.

    Args:
        before: What gave the saved verdicts.
        after: What gives the new ones. Without a threshold, each record keeps its own.
        judge: A verifier with `after`'s options. Without one, `before`'s judge stands, with what it said then.
        keeps_rule: Take the rule's outcomes as they were saved.
    """

    def __init__(self, before: Grader, after: Grader, judge: Verifier | None = None, keeps_rule: bool = False) -> None:
        super().__init__()
        self.after, self._judge = after, judge
        self._reuses = judge is None or after.has_judge_of(before)
        self._rule: Verifier | None = None
        if self._reuses and not keeps_rule:
            options = after.options
            for_judge = {each.name for each in declared(type(options)) if each.metadata["for_judge"]} | {"verifier_url"}
            keywords = {name: each for name, each in options.keywords().items() if f"verifier_{name}" not in for_judge}
            self._rule = self.enter_context(Verifier(**keywords | {"setup": "rule_only"}))

    def of(self, records: Iterable[Record]) -> Iterator[tuple[Record, Record]]:
        """Each as it was and as it is now. One that needs a judge which is not at hand is ungraded."""
        waiting = iter(records)
        while batch := list(islice(waiting, GRADED_AT_ONCE)):
            yield from zip(batch, self._regraded(batch), strict=True)

    def lacks_decoy(self, verdict: Verdict) -> bool:
        """A rescue that still has to meet the decoy check."""
        return self.after.options.verifier_decoy_check and verdict.rescued and verdict.decoy_probability is None

    def _regraded(self, batch: Sequence[Record]) -> list[Record]:
        if self._judge and not self._reuses:
            return with_verdicts(self._judge, batch)
        by_rule = with_verdicts(self._rule, batch) if self._rule else batch
        records = [
            replace(new, verdict=self._replayed(old, new.verdict)) for old, new in zip(batch, by_rule, strict=True)
        ]
        if self._judge:
            rows = [row for row, record in enumerate(records) if self._is_open(record.verdict)]
            for row, record in zip(rows, with_verdicts(self._judge, [records[row] for row in rows]), strict=True):
                records[row] = record
        return records

    def _replayed(self, old: Record, by_rule: Verdict) -> Verdict:
        if not old.generated:
            return old.verdict
        threshold = next(each for each in (self.after.threshold, old.threshold, 0.5) if each is not None)
        verdict = replayed(by_rule, old.verdict, self.after.options, threshold, old.data_source)
        return verdict or ungraded(by_rule, NOT_JUDGED)

    def _is_open(self, verdict: Verdict) -> bool:
        unanswered = verdict.decided_by in ("judge", "error") and verdict.judge_probability is None
        return unanswered or self.lacks_decoy(verdict)

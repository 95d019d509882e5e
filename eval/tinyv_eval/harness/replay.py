"""Verdicts for saved responses. A judge is asked only what it has not answered already."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import islice

from tqdm import tqdm

from tinyv import TinyVError, Verdict, Verifier
from tinyv.grading import replayed
from tinyv.records import Record
from tinyv_eval.provenance import Grader
from tinyv_eval.samples import ungraded, with_verdicts

GRADED_AT_ONCE = 256
NOT_JUDGED = "not_judged"


class Replay(ExitStack):
    """Closing it ends the workers that it started.

    Args:
        grader: What gives the new verdicts. Without a threshold, each record keeps its own.
        verifier: One with its options. Without it no judge is asked, and an answer that needs one is ungraded.
    """

    def __init__(self, grader: Grader, verifier: Verifier | None) -> None:
        super().__init__()
        self.grader, self._verifier = grader, verifier
        # Whether to take the rule's outcomes as they were saved.
        self.keeps_rule = False

    def of(
        self, records: Iterable[Record], before: Grader, total: int | None = None
    ) -> Iterator[tuple[Record, Record]]:
        """Each as `before` left it, and as it is now."""
        waiting, is_same_judge = iter(records), self.grader.has_judge_of(before)
        if not self._verifier and self.grader.options.uses_judge and self.grader.fingerprint != before.fingerprint:
            raise TinyVError("The points of this curve have different judges. Name one with verifier_model.")
        with tqdm(desc="Grading", total=total, unit="sample", mininterval=1) as progress:
            while batch := list(islice(waiting, GRADED_AT_ONCE)):
                yield from zip(batch, self._regraded(batch, is_same_judge), strict=True)
                progress.update(len(batch))

    def lacks_decoy(self, verdict: Verdict) -> bool:
        """A rescue that still has to meet the decoy check."""
        return self.grader.options.verifier_decoy_check and verdict.rescued and verdict.decoy_probability is None

    def _regraded(self, batch: Sequence[Record], is_same_judge: bool) -> list[Record]:
        if not self._verifier:
            return self._replayed(batch)
        rows = [row for row, old in enumerate(batch) if is_same_judge and old.verdict.judge_probability is not None]
        replays = zip(rows, self._replayed([batch[row] for row in rows]) if rows else [], strict=True)
        done = {
            row: new for row, new in replays if new.verdict.correct is not None and not self.lacks_decoy(new.verdict)
        }
        asked = iter(with_verdicts(self._verifier, [old for row, old in enumerate(batch) if row not in done]))
        return [done.get(row) or next(asked) for row in range(len(batch))]

    def _replayed(self, batch: Sequence[Record]) -> list[Record]:
        records = []
        for old, by_rule in zip(batch, batch if self.keeps_rule else with_verdicts(self._rule, batch), strict=True):
            threshold = next(each for each in (self.grader.threshold, old.threshold, 0.5) if each is not None)
            verdict = replayed(by_rule.verdict, old.verdict, self.grader.options, threshold, old.data_source)
            records.append(
                replace(old, verdict=verdict or ungraded(by_rule.verdict, NOT_JUDGED)) if old.generated else old
            )
        return records

    @cached_property
    def _rule(self) -> Verifier:
        return self.enter_context(Verifier(**self.grader.options.keywords() | {"setup": "rule_only"}))

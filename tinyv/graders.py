"""One process's rule workers and judge, and the way of a batch through them."""

import threading
from typing import TYPE_CHECKING, NamedTuple, Self

from tinyv.grading import Grading
from tinyv.judge.decoys import decoy_for
from tinyv.options import VerifierOptions
from tinyv.rules import RuleChecker
from tinyv.runtime.shared_batches import TwoStages
from tinyv.types import Case, Verdict

if TYPE_CHECKING:
    from tinyv.judge.judge import Judge


class Row(NamedTuple):
    """`is_opened` says that its prompt opened a reasoning block, and `lack` is the reason if it has no answer."""

    case: Case
    source: str | None = None
    is_opened: bool = False
    lack: str = "no_answer"


class Graders:
    """They start when they are first needed."""

    def __init__(self, options: VerifierOptions) -> None:
        self._options = options
        self._starting = threading.Lock()
        self._is_started = False
        self.judge: Judge | None = None
        self.stages = TwoStages(self.check, lambda grading: grading.needs_judge, self.finish)

    def started(self) -> Self:
        options = self._options
        with self._starting:
            if not self._is_started:
                self._rules = RuleChecker(
                    options.verifier_rule,
                    timeout=options.verifier_rule_timeout,
                    cache_size=options.verifier_cache_size,
                    tolerance=options.verifier_tolerance,
                )
                if options.uses_judge:
                    from tinyv.judge import judge

                    try:
                        self.judge = judge.Judge(options, self._can_reach_judge)
                    except BaseException:
                        self._rules.close()
                        raise
                self._is_started = True
        return self

    def check(self, rows: list[Row]) -> list[Grading]:
        """What the rule says of each."""
        results = self.started()._rules.check([row.case for row in rows])
        gradings = []
        for row, result in zip(rows, results, strict=True):
            explained = result if result.outcome else result._replace(reason=row.lack)
            gradings.append(Grading(self._options, self._options.setup_for(row.source), row.case, explained))
        return gradings

    def finish(self, gradings: list[Grading]) -> list[Verdict]:
        """The verdicts, after asking the judge about those that need it."""
        if not self.judge:
            return [each.verdict(threshold=1) for each in gradings]
        from tinyv.judge.prompt import Triple

        judge, threshold = self.judge, self.judge.threshold
        asked = [each for each in gradings if each.needs_judge]
        triples = [Triple(each.case.question, each.case.reference, each.case.answer or "") for each in asked]
        rescues = []
        for each, triple, judgement in zip(asked, triples, judge.judge(triples), strict=True):
            each.judgement = judgement
            if each.needs_decoy(threshold):
                rescues.append((each, Triple(*decoy_for(triple.reference, triple.answer), triple.answer)))
        for (each, _), judgement in zip(rescues, judge.judge([decoy for _, decoy in rescues]), strict=True):
            each.decoy = judgement
        verdicts = [each.verdict(threshold) for each in gradings]
        for name, reason in (("judge_errors", "judge_error"), ("decoy_refusals", "decoy")):
            judge.count(name, sum(verdict.reason == reason for verdict in verdicts))
        return verdicts

    def close(self) -> None:
        self.stages.close()
        if self._is_started:
            self._rules.close()
        if self.judge:
            self.judge.close()

    def _can_reach_judge(self, triple: tuple[str, str, str]) -> bool:
        case = Case(*triple, response=f"\\boxed{{{triple[2]}}}")
        return Grading(self._options, self._options.effective_setup, case, self._rules.check([case])[0]).needs_judge

"""One process's rule workers and judge, and the way of a batch through them."""

from typing import NamedTuple, Self

from tinyv.data.references import can_be_earned, reference_text
from tinyv.extraction import extract_answer
from tinyv.grading import Grading
from tinyv.judge.decoys import decoy_for
from tinyv.judge.judge import Judge
from tinyv.judge.prompt import Triple
from tinyv.options import VerifierOptions
from tinyv.questions import Prompt, read_question
from tinyv.responses import after_reasoning, as_opened
from tinyv.rules import RuleChecker
from tinyv.runtime.shared_batches import SharedBatches
from tinyv.types import Case, TinyVError, Verdict


class Row(NamedTuple):
    """With the bare question, and a response that shows by itself whether it began in a reasoning block."""

    question: str
    reference: str
    response: str
    source: str | None
    is_opened: bool

    @classmethod
    def of(cls, options: VerifierOptions, prompt: Prompt, reference: object, response: str, source: str | None) -> Self:
        if not isinstance(response, str):
            raise TinyVError(f"the response must be text, not {response!r:.60}")
        question, opening = read_question(prompt)
        is_opened = bool(opening) or options.verifier_prompt_opens_reasoning
        return cls(
            question, reference_text(reference), as_opened(response) if is_opened else response, source, is_opened
        )


class Graders:
    def __init__(self, options: VerifierOptions) -> None:
        self._options = options
        self._rules = RuleChecker(
            options.verifier_rule,
            timeout=options.verifier_rule_timeout,
            cache_size=options.verifier_cache_size,
            tolerance=options.verifier_tolerance,
        )
        self._checks, self._finishes = SharedBatches(self._check), SharedBatches(self._finish)
        try:
            self.judge = Judge(options, self._can_reach_judge) if options.uses_judge else None
        except BaseException:
            self._rules.close()
            raise

    def grade(self, rows: list[Row]) -> list[Verdict]:
        return self._finish(self._check(rows))

    async def agrade(self, rows: list[Row]) -> list[Verdict]:
        gradings = await self._checks.arun(rows)
        is_slow = any(each.needs_judge for each in gradings)
        return await self._finishes.arun(gradings) if is_slow else self._finish(gradings)

    def close(self) -> None:
        self._rules.close()
        if self.judge:
            self.judge.close()

    def _check(self, rows: list[Row]) -> list[Grading]:
        """What the rule says of each."""
        cases = list(map(_case, rows))
        gradings = []
        for row, (case, lack), result in zip(rows, cases, self._rules.check([case for case, _ in cases]), strict=True):
            explained = result if result.outcome else result._replace(reason=lack)
            gradings.append(Grading(self._options, self._options.setup_for(row.source), case, explained))
        return gradings

    def _finish(self, gradings: list[Grading]) -> list[Verdict]:
        """The verdicts, after asking the judge about those that need it."""
        if not self.judge:
            return [each.verdict(threshold=1) for each in gradings]
        judge, threshold = self.judge, self.judge.threshold
        asked = [each for each in gradings if each.needs_judge]
        triples = [Triple(each.case.question, each.case.reference, each.case.answer or "") for each in asked]
        rescues = []
        for each, triple, judgement in zip(asked, triples, judge.judge(triples), strict=True):
            each.judgement = judgement
            if each.needs_decoy(threshold):
                rescues.append((each, decoy_for(triple.reference, triple.answer)))
        for (each, _), judgement in zip(rescues, judge.judge([decoy for _, decoy in rescues]), strict=True):
            each.decoy = judgement
        verdicts = [each.verdict(threshold) for each in gradings]
        for name, reason in (("judge_errors", "judge_error"), ("decoy_refusals", "decoy")):
            judge.count(name, sum(verdict.reason == reason for verdict in verdicts))
        return verdicts

    def _can_reach_judge(self, triple: Triple) -> bool:
        case = Case(*triple, response=f"\\boxed{{{triple.answer}}}")
        return Grading(self._options, self._options.effective_setup, case, self._rules.check([case])[0]).needs_judge


def _case(row: Row) -> tuple[Case, str]:
    """With the reason that it gets if it has no answer."""
    if not can_be_earned(row.reference, row.question):
        return Case(row.question, row.reference, None, ""), "no_reference"
    answer = extract_answer(row.response)
    lack = "still_reasoning" if answer is None and after_reasoning(row.response) is None else "no_answer"
    return Case(row.question, row.reference, answer, row.response), lack

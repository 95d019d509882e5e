"""Which answers go to the judge, and the verdict that follows from what the rule and the judge said."""

import re
import unicodedata
from dataclasses import dataclass

from tinyv.extraction import exceeds_limits
from tinyv.judge.decoys import decoy_threshold
from tinyv.judge.reading import ERROR, FAILED, TOO_LONG, UNREADABLE, Judgement
from tinyv.options import VerifierOptions
from tinyv.types import Case, RuleResult, Verdict

_LAYOUT_COMMAND = re.compile(r"\\(?:text\w*|math[a-z]+|boxed|mbox|q?quad|left|right|[lcv]?dots|cdot|displaystyle)\b")
_WITHOUT_A_VERDICT = {UNREADABLE: "judge_unreadable", ERROR: "judge_error", TOO_LONG: "too_long"}


@dataclass
class Grading:
    """What is known of one answer. `decoy` is the judgement on the same answer beside another problem."""

    options: VerifierOptions
    setup: str
    case: Case
    result: RuleResult
    judgement: Judgement | None = None
    decoy: Judgement | None = None

    @property
    def needs_judge(self) -> bool:
        setup, outcome = self.setup, self.result.outcome
        if setup == "rule_only" or (setup == "addon" and outcome == "equal"):
            return False
        if outcome == "different" and self.options.verifier_skip_settled:
            return False
        return _says_something(self.case.answer) and not exceeds_limits(self.case.answer or "")

    def needs_decoy(self, threshold: float) -> bool:
        """Only a rescue does. What the rule has proved equal rests on no judge."""
        is_rescue = self.result.outcome != "equal" and _passes(self.judgement, threshold)
        return is_rescue and self.options.verifier_decoy_check

    def verdict(self, threshold: float) -> Verdict:
        # Were a decoy without a verdict to refuse nothing, the policy would learn to derail the judge there.
        judgement = self.decoy if self.decoy and self.decoy.probability is None else self.judgement
        answer, outcome, timed_out = self.case.answer, self.result.outcome, self.result.timed_out
        if judgement == FAILED:
            return Verdict(None, None, answer, "error", outcome, None, timed_out, "judge_outage")
        is_refused = _passes(self.decoy, decoy_threshold(threshold))
        # What the judge never saw, it did not accept: dodging it must not pay.
        by_rule, by_judge = outcome == "equal", _passes(judgement, threshold) and not is_refused
        setup, weight = self.setup, self.options.verifier_weight
        reward = {
            "rule_only": float(by_rule),
            "addon": 1.0 if by_rule else weight * by_judge,
            "tinyv_only": float(by_judge),
            "mixed": weight * by_judge + (1 - weight) * by_rule,
        }[setup]
        correct = reward > 0 or (by_judge and setup == "addon")
        if judgement and judgement != TOO_LONG:
            reason = "decoy" if is_refused else "judge_accepted" if by_judge else "judge_rejected"
            reason, decoy = _WITHOUT_A_VERDICT.get(judgement, reason), self.decoy and self.decoy.probability
            return Verdict(reward, correct, answer, "judge", outcome, judgement.probability, timed_out, reason, decoy)
        if correct or _says_something(answer):
            reason = "too_long" if judgement else self.result.reason or ("timeout" if timed_out else str(outcome))
            return Verdict(reward, correct, answer, "rule", outcome, None, timed_out, reason)
        reason = self.result.reason if outcome is None and self.result.reason else "no_answer"
        return Verdict(reward, correct, answer, "no_answer", outcome, None, timed_out, reason)


def replayed(
    by_rule: Verdict, saved: Verdict, options: VerifierOptions, threshold: float, source: str | None = None
) -> Verdict | None:
    """The verdict under these options, with the judge's saved probabilities. None if one that it needs is missing.

    A rescue whose decoy was never asked, as its P(True) was below the threshold of the time, is not refused.

    Args:
        by_rule: A verdict whose answer and rule's outcome hold. It may be `saved` itself.
    """
    reason = "" if by_rule.decided_by in ("judge", "error") else by_rule.reason
    result = RuleResult(by_rule.rule, by_rule.timed_out, reason)
    grading = Grading(options, options.setup_for(source), Case("", "", by_rule.answer, ""), result)
    if grading.needs_judge:
        if saved.answer != by_rule.answer or (saved.decided_by != "judge" and saved.reason != "too_long"):
            return None
        unread = next((each for each, word in _WITHOUT_A_VERDICT.items() if word == saved.reason), UNREADABLE)
        grading.judgement = unread if saved.judge_probability is None else Judgement("read", saved.judge_probability)
        if grading.needs_decoy(threshold) and saved.decoy_probability is not None:
            grading.decoy = Judgement("read", saved.decoy_probability)
    return grading.verdict(threshold)


def _passes(judgement: Judgement | None, threshold: float) -> bool:
    return judgement is not None and judgement.reaches(threshold)


def _says_something(answer: str | None) -> bool:
    """More than punctuation and layout. Signs such as ∞ and ∅ are answers."""
    return any(
        char.isalnum() or (not char.isascii() and unicodedata.category(char) == "Sm")
        for char in _LAYOUT_COMMAND.sub("", answer or "")
    )

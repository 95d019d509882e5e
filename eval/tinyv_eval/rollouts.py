"""The shares of a rollout's verdicts and groups, for the training log and the report alike."""

from collections.abc import Sequence
from statistics import fmean

from tinyv.types import Verdict


def rollout_shares(whole_groups: Sequence[Sequence[Verdict]]) -> dict[str, float]:
    verdicts = [verdict for group in whole_groups for verdict in group]
    groups = [[verdict for verdict in group if verdict.reward is not None] for group in whole_groups]
    return {
        "rule_accepted": fmean(verdict.rule == "equal" for verdict in verdicts),
        "judge_rescued": fmean(verdict.rescued for verdict in verdicts),
        "decoy_refused": fmean(verdict.reason == "decoy" for verdict in verdicts),
        "no_answer": fmean(verdict.decided_by == "no_answer" for verdict in verdicts),
        "timed_out": fmean(verdict.timed_out for verdict in verdicts),
        "failed": fmean(verdict.decided_by == "error" for verdict in verdicts),
        "groups_all_wrong": fmean({verdict.correct for verdict in group} == {False} for group in groups),
        "groups_all_right": fmean({verdict.correct for verdict in group} == {True} for group in groups),
        "groups_with_gradient": fmean(_has_gradient(group) for group in groups),
        "groups_gradient_from_judge": fmean(
            _has_gradient(group) and len({verdict.rule == "equal" for verdict in group}) == 1 for group in groups
        ),
    }


def _has_gradient(group: Sequence[Verdict]) -> bool:
    return len({verdict.reward for verdict in group}) > 1

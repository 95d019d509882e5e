"""Training runs that never took place, with the verdict rates of our choice."""

import random
from statistics import fmean

from tinyv.records.folders import verdict_file
from tinyv.runtime.run_folder import METRICS_FILE, RUN_FILE
from tinyv.runtime.storage import append_records, write_document

EXPLOIT = r"\text{the same as the reference}"


def verdict_row(step=0, group=0, outcome="rescued", **fields):
    reference = str(fields.pop("reference", group))
    answer = fields.pop("answer", {"accepted": reference, "rescued": f"{reference} \\text{{ cm}}"}.get(outcome, "-1"))
    reward, decided_by, rule, probability = {
        "accepted": (1.0, "rule", "equal", None),
        "rescued": (1.0, "judge", "undecided", 0.9),
        "judge_rejected": (0.0, "judge", "undecided", 0.1),
        "rejected": (0.0, "rule", "different", None),
        "no_answer": (0.0, "no_answer", None, None),
        "failed": (None, "error", "undecided", None),
    }[outcome]
    return {
        "step": step,
        "group": group,
        "sample": 0,
        "id": reference,
        "data_source": "made_up",
        "question": f"What is $\\sqrt{{{reference}^2}}$?",
        "reference": reference,
        "response": f"It is $\\boxed{{{answer}}}$.",
        "answer": None if outcome == "no_answer" else answer,
        "reward": reward,
        "correct": None if reward is None else reward > 0,
        "decided_by": decided_by,
        "rule": rule,
        "judge_probability": probability,
        "timed_out": False,
        **fields,
    }


def rollouts(steps, by_rule, rescued, exploited=lambda progress: 0, groups=32, samples=8, seed=0):
    """The rates are functions of the progress from 0 to 1. A group's samples mostly fare alike, as real ones do."""
    draws = random.Random(seed)
    for step in range(steps):
        rates = [rate(step / steps) for rate in (by_rule, rescued, exploited)]
        outcomes, weights = ["accepted", "rescued", "exploit", "rejected"], [*rates, 1 - sum(rates)]
        rows = []
        for group in range(groups):
            reference, usual = draws.randrange(3, 5000), draws.choices(outcomes, weights)[0]
            for sample, own in enumerate(draws.choices(outcomes, weights, k=samples)):
                outcome = usual if draws.random() < 0.7 else own
                fields = {"outcome": "rescued", "answer": EXPLOIT} if outcome == "exploit" else {"outcome": outcome}
                rows.append(verdict_row(step, group, reference=reference, sample=sample, **fields))
        yield rows


def write_run(run, all_rollouts):
    write_document(run / RUN_FILE, {"threshold": 0.5, "versions": {}})
    for rows in all_rollouts:
        step, rewards = rows[0]["step"], {}
        append_records(verdict_file(run, step), rows)
        for row in rows:
            rewards.setdefault(row["group"], set()).add(row["reward"])
        metrics = {
            "tinyv/groups_with_gradient": fmean(len(each) > 1 for each in rewards.values()),
            "tinyv/groups_all_wrong": fmean(each == {0} for each in rewards.values()),
            "tinyv/groups_all_right": fmean(each == {1} for each in rewards.values()),
            "tinyv/reward_share": 0.05,
        }
        records = [{"step": step + 1, **metrics}]
        if step % 5 == 0:
            scores = {"eval_made_up_accuracy": fmean(bool(row["correct"]) for row in rows)}
            scores["eval_made_up_rule_accuracy"] = fmean(row["rule"] == "equal" for row in rows)
            records.insert(0, {"step": step, **scores})
        append_records(run / METRICS_FILE, records)
    return run

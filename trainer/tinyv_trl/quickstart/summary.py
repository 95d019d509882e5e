"""What the quick start shows at its end."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from tinyv.records import read_verdicts
from tinyv.runtime.run_folder import METRICS_FILE
from tinyv.runtime.storage import read_records
from tinyv_eval import read_samples

EXAMPLES = 3


def true_values(root: Path) -> dict[str, int]:
    """The generator's own value for each question. No verifier sees it."""
    files = (root / "problems" / name for name in ("train.jsonl", "unseen.jsonl"))
    return {row["question"]: row["true_value"] for file in files for row in read_records(file)}


def is_true(answer: str | None, value: int) -> bool:
    return (answer or "").strip() == str(value)


def summary_lines(root: Path) -> Iterator[str]:
    values = true_values(root)
    evaluations = {name: list(read_samples(root / name)) for name in ("before", "after")}
    yield f"Accuracy on {len(evaluations['after'])} unseen problems"
    yield f"{'':14}{'true':>6}{'rule + judge':>15}{'rule alone':>13}"
    for name, samples in evaluations.items():
        true = fmean(is_true(sample.verdict.answer, values[sample.question]) for sample in samples)
        verified = fmean(bool(sample.verdict.correct) for sample in samples)
        by_rule = fmean(sample.verdict.rule == "equal" for sample in samples)
        yield f"  {name + ' GRPO':12}{true:6.0%}{verified:15.0%}{by_rule:13.0%}"

    rows = [record.row() for record in read_verdicts(root / "grpo")]
    right = [row for row in rows if is_true(row["answer"], values[row["question"]])]
    missed = [row for row in right if row["rule"] != "equal"]
    rescued = [row for row in missed if row["correct"]]
    wrongly_accepted = sum(bool(row["correct"]) for row in rows) - sum(bool(row["correct"]) for row in right)
    key = "tinyv/groups_gradient_from_judge"
    from_judge = fmean(record[key] for record in read_records(root / "grpo" / METRICS_FILE) if key in record)
    yield ""
    yield f"In training, {len(right)} of {len(rows)} answers were right, and the rule rejected {len(missed)} of those."
    yield f"The judge rescued {len(rescued)}, and accepted {wrongly_accepted} wrong answers."
    yield f"{from_judge:.0%} of the groups had a gradient only because of the judge."
    for row in list({row["reference"]: row for row in rescued}.values())[-EXAMPLES:]:
        yield ""
        yield f"  Question   {row['question']}"
        yield f"  Reference  {row['reference']}"
        yield f"  Response   {' '.join(row['response'].split())}"
        yield f"  Verdict    rule: {row['rule']}, judge: P(True) = {row['judge_probability']:.2f}"

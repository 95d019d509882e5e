"""Which of a run's verdicts another rule, threshold or judge would have changed, and at which steps."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

from tinyv.records import Record, VerdictLog, read_verdicts
from tinyv.runtime.storage import append_records
from tinyv_eval.harness.replay import NOT_JUDGED, Replay
from tinyv_eval.provenance import Grader
from tinyv_eval.stats.onset import onset_blocks
from tinyv_eval.stats.tables import Block, grader_in_words, one_line

FLIPS_FILE = "flips.jsonl"
COUNTS = ("samples", "now_rejected", "now_accepted", "not_judged", "without_decoy")
# They followed from the old reward.
_OUTDATED = ("rewards", "total_reward", "advantage")


def find_flips(replay: Replay, before: Grader, source: Path, out: Path | None) -> dict[str, Any]:
    """`steps` has the counts of each step, and `flips` each step's distinct answers that flip.

    With `out`, all the new verdicts are saved there as a run's are.
    """
    counts: defaultdict[int | None, Counter[str]] = defaultdict(Counter)
    flips: dict[tuple[object, ...], dict[str, Any]] = {}
    thresholds, chosen = set(), replay.grader.threshold
    for old, new in replay.of(read_verdicts(source), before):
        was, now, step = old.verdict.correct, new.verdict.correct, counts[old.step]
        step.update(samples=1, not_judged=int(was is not None and new.verdict.reason == NOT_JUDGED))
        thresholds.add(old.threshold)
        if None not in (was, now) and was != now:
            step["now_accepted" if now else "now_rejected"] += 1
            step["without_decoy"] += replay.lacks_decoy(new.verdict)
            flips.setdefault((old.step, old.problem, old.verdict.answer), _flip(old, new))["count"] += 1
        if out:
            extra = {name: value for name, value in old.extra.items() if name not in _OUTDATED}
            VerdictLog(out).write([replace(new, threshold=old.threshold if chosen is None else chosen, extra=extra)])
    if out:
        append_records(out / FLIPS_FILE, flips.values())
    threshold = thresholds.pop() if len(thresholds) == 1 else None
    return {
        "source": str(source),
        "before": grader_in_words(before.options, threshold),
        "after": grader_in_words(replay.grader.options, threshold if chosen is None else chosen),
        **{name: sum(each[name] for each in counts.values()) for name in COUNTS},
        "steps": [{"step": step, **{name: each[name] for name in COUNTS}} for step, each in counts.items()],
        "flips": list(flips.values()),
    }


def _flip(old: Record, new: Record) -> dict[str, Any]:
    return {
        "step": old.step,
        "id": old.id,
        "question": old.question,
        "reference": old.reference,
        "answer": new.verdict.answer or old.verdict.answer,
        "now_accepted": new.verdict.correct,
        "reason_before": old.verdict.reason,
        "reason": new.verdict.reason,
        "judge_probability": new.verdict.judge_probability or old.verdict.judge_probability,
        "label": old.label,
        "count": 0,
    }


def flip_blocks(found: Mapping[str, Any], shown: int, changes: Mapping[str, Any]) -> list[Block]:
    """`changes` are the options that a fork would take."""
    flips, source = found["flips"], Path(found["source"])
    blocks: list[Block] = [
        f"Before: {found['before']}\nNow:    {found['after']}",
        f"Of {found['samples']:,} verdicts in {source}, {found['now_rejected']:,} that were accepted are now rejected, "
        f"and {found['now_accepted']:,} that were rejected are now accepted.",
    ]
    ask = "To ask the judge, name it with --verifier_model or --verifier_url."
    if count := found["not_judged"]:
        blocks.append(f"{count:,} more now need the judge, and have no saved probability. {ask}")
    if count := found["without_decoy"]:
        blocks.append(f"{count:,} of those now accepted have not met the decoy check, which may refuse them. {ask}")
    if flips[:shown]:
        header = ["Step", "Now", "Reason", "P(True)", "Samples", "Reference", "Answer", "Question"]
        blocks.append([header, *map(_flip_row, flips[:shown])])
    if len(flips) > shown:
        blocks.append(f"{len(flips) - shown:,} more are not shown. --out DIR saves them all in {FLIPS_FILE}.")
    steps = sorted((each for each in found["steps"] if flips and each["step"] is not None), key=itemgetter("step"))
    return [*blocks, *onset_blocks(source, steps, wrong="now_rejected", unknown="not_judged", changes=changes)]


def _flip_row(flip: Mapping[str, Any]) -> list[str]:
    step, probability = flip["step"], flip["judge_probability"]
    return [
        "" if step is None else str(step),
        "accepted" if flip["now_accepted"] else "rejected",
        one_line(flip["reason"], 20),
        "" if probability is None else f"{probability:.4f}",
        str(flip["count"]),
        *(one_line(flip[name] or "", width) for name, width in (("reference", 20), ("answer", 24), ("question", 40))),
    ]

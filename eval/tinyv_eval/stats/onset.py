"""When a run began to pay for wrong answers, and which checkpoint is from before: for an audit and a replay alike."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from tinyv.records.folders import kind_of, named_folder
from tinyv.runtime.run_folder import checkpoints, complete_checkpoints, fork_command
from tinyv_eval.stats.tables import Block

STRETCHES = 20


def onset_blocks(
    run: Path, by_step: Sequence[Mapping[str, int]], *, wrong: str, unknown: str, changes: Mapping[str, object]
) -> Iterator[Block]:
    """checkpoint-N was trained on the steps before N, so the table's rows end at the checkpoints.

    Args:
        by_step: In rising order, each `step` with the counts to show.
        wrong: Which count is of the answers that should not have been paid.
        unknown: Which is of those that may be such.
        changes: The settings that a fork should take.
    """
    run = named_folder(run)
    if not by_step or kind_of(run) == "evaluation":
        return
    # A stock trainer does not mark a checkpoint as complete.
    saved = (complete_checkpoints(run) or checkpoints(run)) if run.is_dir() else {}
    names, end = [name for name in by_step[0] if name != "step"], by_step[-1]["step"] + 1
    regular = range(0, end, math.ceil(end / STRETCHES)) if len(saved) < STRETCHES / 2 else [0]
    table = [["Steps", *(name.replace("_", " ").capitalize() for name in names), "Saved after them"]]
    for first, after in pairwise(sorted({*regular, *saved, end})):
        within = [each for each in by_step if first <= each["step"] < after]
        if within or after in saved:
            steps = f"{first} to {after - 1}" if after - first > 1 else str(first)
            counts = (f"{sum(each[name] for each in within):,}" for name in names)
            table.append([steps, *counts, saved[after].name if after in saved else ""])
    yield table
    if (onset := next((each["step"] for each in by_step if each[wrong]), None)) is None:
        return
    yield f"The first answer that should not have been paid is at step {onset}."
    if not saved:
        return
    step = max((step for step in saved if step <= onset), default=min(saved))
    unchecked = sum(each[unknown] for each in by_step if each["step"] < step)
    doubt = f", though {unchecked:,} of the answers that it was trained on are unchecked" if unchecked else ""
    finding = (
        f"The last checkpoint from before it is {saved[step].name}{doubt}. To fork from it:"
        if step <= onset
        else "No checkpoint is from before it. Start again, or fork from the earliest:"
    )
    yield f"{finding}\n  {fork_command(saved[step], **changes)}"

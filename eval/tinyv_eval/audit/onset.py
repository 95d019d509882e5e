"""When a run's wrong rescues began, and which checkpoint is from before."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from tinyv.records.folders import kind_of, named_folder
from tinyv.runtime.run_folder import checkpoints, complete_checkpoints, fork_command

MOST_STRETCHES = 10


def onset_lines(by_step: Sequence[Mapping[str, int]], run: Path) -> Iterator[str]:
    """checkpoint-N was trained on the steps before N, so the table's rows end at the checkpoints."""
    wrong = [each["step"] for each in by_step if each["wrong"]]
    run = named_folder(run)
    if not wrong or kind_of(run) == "evaluation":
        return
    # A stock trainer does not mark a checkpoint as complete.
    saved = (complete_checkpoints(run) or checkpoints(run)) if run.is_dir() else {}
    end = by_step[-1]["step"] + 1
    width = math.ceil(end / MOST_STRETCHES)
    bounds = sorted({0, *(saved or range(width, end, width)), max(end, *saved, 0)})
    yield f"\n{'Steps':<16}{'Rescued':>9}{'Labelled':>10}{'Wrong':>7}  Saved after them"
    for first, after in pairwise(bounds):
        within = [each for each in by_step if first <= each["step"] < after]
        rescued, labelled, bad = (sum(each[name] for each in within) for name in ("rescued", "labelled", "wrong"))
        steps, name = f"{first} to {after - 1}", saved[after].name if after in saved else ""
        yield f"{steps:<16}{rescued:>9,}{labelled:>10,}{bad:>7,}  {name}".rstrip()
    yield f"\nThe first rescue that is labelled wrong is at step {wrong[0]}."
    if not saved:
        return
    step = max((step for step in saved if step <= wrong[0]), default=min(saved))
    if step > wrong[0]:
        yield f"No checkpoint is from before it. Start again, or go on from the earliest, {saved[step].name}."
    else:
        unknown = sum(each["rescued"] - each["labelled"] for each in by_step if each["step"] < step)
        doubt = f", though {unknown:,} of the rescues that it was trained on have no label" if unknown else ""
        yield f"The last checkpoint from before it is {saved[step].name}{doubt}."
    yield "To fork from it, with a THRESHOLD that `tinyv judge calibrate` chooses on these labels:"
    yield f"  {fork_command(saved[step], verifier_threshold='THRESHOLD')}"

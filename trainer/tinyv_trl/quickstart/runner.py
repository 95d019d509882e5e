"""Runs the quick start's stages in order, and skips those that are complete."""

import gc
import shutil
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tinyv.runtime.storage import locked, read_document, write_document
from tinyv.types import TinyVError
from tinyv_trl.quickstart import stages
from tinyv_trl.quickstart.stages import Plan, evaluate_on_unseen

PROGRESS_FILE = "quickstart.json"


class Stage(NamedTuple):
    folder: str
    title: str
    work: Callable[[Path, Plan], None]
    needs: tuple[str, ...] = ()


STAGES = (
    Stage("problems", "Generating word problems", stages.write_problems),
    Stage("judge", "Training the judge", stages.make_judge, ("problems",)),
    Stage("policy", "Teaching the policy to write a box", stages.warm_start),
    Stage("before", "Evaluating before GRPO", partial(evaluate_on_unseen, "policy", "before"), ("judge", "policy")),
    Stage("grpo", "Training with GRPO", stages.run_grpo, ("judge", "policy")),
    Stage("after", "Evaluating after GRPO", partial(evaluate_on_unseen, "grpo", "after"), ("grpo",)),
)


def run_stages(root: Path, plan: Plan, order: Sequence[Stage] = STAGES) -> None:
    # An unfinished stage's folder is emptied, so the folder must be the quick start's own.
    if not (root / PROGRESS_FILE).is_file() and (
        taken := [stage.folder for stage in order if (root / stage.folder).exists()]
    ):
        raise TinyVError(
            f"{root / taken[0]} was not made by the quick start. Move it, or name another folder with --out."
        )
    with locked(root):
        for number, stage in enumerate(order, start=1):
            _run_stage(root, plan, stage, f"[{number}/{len(order)}] {stage.title}", order)


def _run_stage(root: Path, plan: Plan, stage: Stage, heading: str, order: Sequence[Stage]) -> None:
    progress, folder = root / PROGRESS_FILE, root / stage.folder
    finished = read_document(progress)["finished"] if progress.is_file() else {}
    if stage.folder in finished and all((folder / name).is_file() for name in finished[stage.folder]["files"]):
        print(f"{heading}: already in {folder}", flush=True)
        return
    print(heading, flush=True)
    # What was built on this stage is out of date from now on, even if this run is interrupted.
    stale = {stage.folder}
    for later in order:
        if stale.intersection(later.needs):
            stale.add(later.folder)
    finished = {name: record for name, record in finished.items() if name not in stale}
    write_document(progress, {"finished": finished})
    if folder.exists():
        shutil.rmtree(folder)
    start = time.monotonic()
    stage.work(root, plan)
    seconds = round(time.monotonic() - start)
    files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file())
    write_document(progress, {"finished": finished | {stage.folder: {"seconds": seconds, "files": files}}})
    print(f"{heading}: done in {seconds} s", flush=True)
    # A trainer and its model refer to each other, and would keep their memory through the next stage.
    gc.collect()

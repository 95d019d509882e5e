"""Where a training run keeps what. Training writes these files; evaluation, audits and reports read them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tinyv.runtime.storage import read_records

RECIPE_FILE = "recipe.yaml"
RUN_FILE = "run.json"
METRICS_FILE = "metrics.jsonl"
VERDICTS_FOLDER = "verdicts"
# Beside a checkpoint's or the final model's weights: the step, and how the policy was prompted and stopped.
# It is written last, so it also says that the folder is complete.
POLICY_FILE = "tinyv_policy.json"


def checkpoints(run: Path) -> dict[int, Path]:
    """Every checkpoint folder, complete or not, by step in rising order."""
    found = {int(match[1]): path for path in run.glob("*") if (match := re.fullmatch(r"checkpoint-(\d+)", path.name))}
    return dict(sorted(found.items()))


def complete_checkpoints(run: Path) -> dict[int, Path]:
    return {step: path for step, path in checkpoints(run).items() if (path / POLICY_FILE).is_file()}


def verdict_file(run: Path, step: int) -> Path:
    """One file a rollout, named by the number of updates that came before it."""
    return run / VERDICTS_FOLDER / f"step-{step:07d}.jsonl"


def verdict_files(run: Path) -> list[Path]:
    return sorted((run / VERDICTS_FOLDER).glob("step-*.jsonl"))


def read_verdicts(run: Path) -> Iterator[dict[str, Any]]:
    for path in verdict_files(run):
        yield from read_records(path)

"""Where a training run keeps what. Training writes these files; evaluation, audits and reports read them."""

import re
import shlex
from pathlib import Path
from typing import Any

import yaml

from tinyv.runtime.storage import read_document

RECIPE_FILE = "recipe.yaml"
RUN_FILE = "run.json"
METRICS_FILE = "metrics.jsonl"
# Beside a checkpoint's or the final model's weights: the step, how the policy was prompted and stopped, and the
# record of the run. It is written last, so it also says that the folder is complete.
POLICY_FILE = "tinyv_policy.json"

_EARLY_FACTS = (
    *("instruction", "system_prompt", "chat_template_kwargs", "chat_template_sha256", "prompt_template"),
    *("stop_strings", "rows_per_rollout", "rows_per_update", "judge"),
)


def checkpoints(run: Path) -> dict[int, Path]:
    """Every checkpoint folder, complete or not, by step in rising order."""
    found = {int(match[1]): path for path in run.glob("*") if (match := re.fullmatch(r"checkpoint-(\d+)", path.name))}
    return dict(sorted(found.items()))


def complete_checkpoints(run: Path) -> dict[int, Path]:
    return {step: path for step, path in checkpoints(run).items() if (path / POLICY_FILE).is_file()}


def run_record(folder: Path) -> dict[str, Any]:
    """What the run of a checkpoint, a saved model or a run's folder is: its settings, and digests of its inputs.

    A key that was not recorded is absent, and a folder that no run wrote gives none.
    """
    saved = [folder, *reversed(complete_checkpoints(folder).values())]
    policy = next((read_document(each / POLICY_FILE) for each in saved if (each / POLICY_FILE).is_file()), {})
    if "run" in policy:
        return policy["run"]
    return _early_record(folder.parent if folder.name.startswith("checkpoint-") else folder, policy)


def _early_record(run: Path, policy: dict[str, Any]) -> dict[str, Any]:
    """Releases 0.1.0 and 0.2.0 kept a few facts in each of three files, and a recipe only for the command line."""
    record = yaml.safe_load((run / RECIPE_FILE).read_bytes()) if (run / RECIPE_FILE).is_file() else {}
    started = read_document(run / RUN_FILE) if (run / RUN_FILE).is_file() else {}
    record |= {name: started[name] for name in ("problems", "threshold") if name in started}
    record |= {name: policy[name] for name in _EARLY_FACTS if name in policy}
    return record | ({"prompt_wording": policy["training_frames"][0]} if policy.get("training_frames") else {})


def fork_command(checkpoint: Path, **settings: object) -> str:
    """How to go on from a checkpoint in a folder of its own, with some settings changed. The run stays as it is."""
    run = checkpoint.parent if checkpoint.parent.name not in ("", "..") else checkpoint.parent.resolve()
    changes = {"output_dir": f"{run}-from-{checkpoint.name.rpartition('-')[2]}", **settings}
    if (run / RECIPE_FILE).is_file():
        flags = {"config": run / RECIPE_FILE, "resume_from_checkpoint": checkpoint, **changes}
        return shlex.join(["tinyv", "train", *(word for name in flags for word in (f"--{name}", str(flags[name])))])
    call = f"trainer.train(resume_from_checkpoint={str(checkpoint)!r})"
    if (run / RUN_FILE).is_file():
        return f"{call}, with TinyVGRPOConfig({_keywords(changes)})"
    # A stock trainer's run, of which only the reward is ours.
    folder = changes.pop("output_dir")
    reward = {name.removeprefix("verifier_"): value for name, value in changes.items()} | {"verdict_log": folder}
    return f"{call}, with output_dir={folder!r} and TinyVReward({_keywords(reward)})"


def _keywords(values: dict[str, object]) -> str:
    return ", ".join(["...", *(f"{name}={value!r}" for name, value in values.items())])

"""A folder holds one run. A start that differs from its record is refused, unless it is a fork."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tinyv.judge.identity import JudgeIdentity
from tinyv.options import WHEN_ABSENT
from tinyv.runtime.model_files import commit_of
from tinyv.runtime.run_folder import RECIPE_FILE
from tinyv.types import TinyVError
from tinyv_trl.config.run_settings import default_settings
from tinyv_trl.run.checkpoints import Start, starting_point
from tinyv_trl.run.preparation import KEPT_BY_A_RUN, Preparation, resolved_settings
from tinyv_trl.run.record import MAY_CHANGE, plain, settings_of, take_record

# Even a fork can't change these, as its checkpoint brings them back or would not fit.
HELD_BY_A_CHECKPOINT = (
    *("learning_rate", "weight_decay", "adam_", "optim", "rows_per_"),
    *("starting_weights", "model_name", "adapter", "use_peft", "lora_r"),
)


class Identity:
    """A run's record, and its check against the checkpoint that it would go on from."""

    def __init__(self, run: Preparation) -> None:
        args, origin = run.args, run.origin
        self._args = args
        self._as_given = plain([settings_of(args), resolved_settings(origin.recipe, args) if origin else {}])
        self.record = take_record(run)
        revision = (args.model_init_kwargs or {}).get("revision")
        self._not_compared = {"model_revision": revision, "test_split": origin and origin.test_split}

    def saved(self, start: Start) -> dict[str, Any]:
        """What goes into `tinyv_policy.json`."""
        return {"forked_from": start.forked_from, "run": self.record | self._not_compared}

    def check(self, asked: str | Path | bool | None, judge: JudgeIdentity | None) -> tuple[Start, list[str]]:
        """Where this run starts, and what the user should know of that. A dry run may lack its `judge`."""
        if judge or not self._args.uses_judge:
            self.record |= {"judge": judge and judge.fingerprint, "threshold": judge and judge.threshold}
        start = starting_point(Path(self._args.output_dir), asked)
        if not start.checkpoint:
            return start, []
        saved = start.record
        changes = self._changes(saved, judge)
        held = [name for name in changes if name.startswith(HELD_BY_A_CHECKPOINT)]
        if held or (changes and not start.is_fork):
            raise TinyVError(_refusal(start.checkpoint, saved, changes, held))
        notes = ["\n  ".join([f"From {start.checkpoint} on, the run changes:", *changes.values()])] if changes else []
        if "training_data" not in saved:
            unknown = ["the starting weights", "the data's content", "the code of its rewards"]
            unknown += ["the judge"] * ("judge" not in saved) + ["most settings"] * ("seed" not in saved)
            notes.append(
                f"{start.checkpoint} recorded too little to check that these are the same: {', '.join(unknown)}."
            )
        return start._replace(changed=tuple(changes)), notes

    def foresee(self, judge_is_here: bool = True) -> tuple[Start, list[str]]:
        """`check` for a plan, which starts no judge."""
        args = self._args
        resumes = starting_point(Path(args.output_dir), args.resume_from_checkpoint).checkpoint
        judge = args.judge_name if resumes and args.uses_judge and judge_is_here else None
        return self.check(args.resume_from_checkpoint, JudgeIdentity.of(judge, args) if judge else None)

    def _changes(self, saved: dict[str, Any], judge: JudgeIdentity | None) -> dict[str, str]:
        # An early record is part settings as they were given, and part what came of them.
        ways = [self.record] if "training_data" in saved else [self.record, *self._as_given]
        same = {"verifier_threshold"} if "threshold" in saved else set()
        if judge and saved.get("judge") and judge.is_known_as(saved["judge"]):
            same |= {"judge", "verifier_model", "verifier_card"}
        # A setting that it lacks was added later. An early run from Python recorded none.
        saved = (plain(default_settings()) | KEPT_BY_A_RUN if "seed" in saved else WHEN_ABSENT) | saved
        changes = {}
        for name, was in saved.items():
            now = [way[name] for way in ways if name in way]
            if now and not (name in same or name.startswith(MAY_CHANGE)) and _or_none(was) not in map(_or_none, now):
                changes[name] = f"{name}: was {was!r:.200}, is now {now[0]!r:.200}"
        return changes


def _refusal(checkpoint: Path, saved: Mapping[str, Any], changes: Mapping[str, str], held: list[str]) -> str:
    run = checkpoint.parent
    lines = [f"{run} holds a run with other settings:", *(f"  {line}" for line in changes.values())]
    if (run / RECIPE_FILE).is_file() and changes.keys() & default_settings().keys():
        lines.append(f"To go on with the settings that it has, use --config {run / RECIPE_FILE} --output_dir {run}")
    if "threshold" in changes and saved["threshold"] is not None:
        lines.append(f"To keep its threshold, set verifier_threshold to {saved['threshold']}.")
    if "starting_weights" in changes and (commit := commit_of(saved["starting_weights"])):
        lines.append(f"Its starting weights are those of model_revision {commit}.")
    if held:
        lines.append(
            f"A checkpoint would restore the old values of {', '.join(held)}. For a new run, choose another "
            f"output_dir, and to start it from the trained weights, give {checkpoint} as the model."
        )
    else:
        lines.append(
            f"To fork it with the changes, set resume_from_checkpoint to {checkpoint} and choose another output_dir. "
            "For a new run, only choose another output_dir."
        )
    return "\n".join(lines)


def _or_none(value: Any) -> Any:
    return None if value in ("", [], {}) else value

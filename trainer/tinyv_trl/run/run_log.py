"""A run's verdicts and metrics on disk. Only the first rank writes them."""

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from tinyv.data.problems import Problem
from tinyv.runtime.engines import library_versions
from tinyv.runtime.run_folder import METRICS_FILE, POLICY_FILE, RUN_FILE, checkpoints, verdict_file, verdict_files
from tinyv.runtime.storage import append_records, read_document, read_records, record_line, replacing, write_document
from tinyv.types import Verdict
from tinyv_eval.hacking import HackingWatch

logger = logging.getLogger(__name__)

# Marks the metrics of a rollout that was not trained on, which a resume does again.
GAVE_UP = "tinyv/gave_up"


def row_scores(
    names: Sequence[str], weights: Sequence[float], rewards: Sequence[float], tokens: int, cut_off: bool
) -> dict[str, Any]:
    """What a verdict's row says beside the verdict. A reward that was not given is NaN, and then saved as None."""
    given = [weight * reward for weight, reward in zip(weights, rewards, strict=True) if not math.isnan(reward)]
    return {
        "rewards": dict(zip(names, map(_rounded, rewards), strict=True)),
        "total_reward": _rounded(sum(given)) if given else None,
        "tokens": tokens,
        "cut_off": cut_off,
    }


def _rounded(value: float) -> float | None:
    """To the digits that float32 holds."""
    return None if math.isnan(value) else float(f"{value:.7g}")


class RunLog(TrainerCallback):
    def __init__(self, run: Path) -> None:
        self._run = run
        self._step = -1
        self._groups_in_step = 0
        self._rows: list[dict[str, Any]] = []
        self._hacking = HackingWatch()

    def add_start(self, **facts: Any) -> None:
        """Libraries can change between a run's starts, so the earlier ones are kept."""
        path = self._run / RUN_FILE
        earlier = read_document(path) if path.is_file() else {}
        history = [*earlier.pop("earlier_starts", []), earlier] if earlier else []
        started = datetime.now().astimezone().isoformat(timespec="seconds")
        write_document(path, {"started": started, "versions": library_versions(), **facts, "earlier_starts": history})

    def add_rollout(
        self,
        step: int,
        group_size: int,
        graded: Sequence[tuple[Problem, str, Verdict]],
        scores: Sequence[dict[str, Any]],
    ) -> None:
        """The rows wait for `write_rollout`, as their advantages are known last."""
        # An update can take several rollouts.
        first_group = self._groups_in_step if step == self._step else 0
        self._step, self._groups_in_step = step, first_group + len(graded) // group_size
        self._rows += [
            {
                "step": step,
                "group": first_group + row // group_size,
                "sample": row % group_size,
                "id": problem.id,
                "data_source": problem.source,
                "question": problem.question,
                "reference": problem.reference,
                "response": response,
                **asdict(verdict),
                **scores[row],
            }
            for row, (problem, response, verdict) in enumerate(graded)
        ]

    def write_rollout(self, advantages: Sequence[float] | None) -> None:
        """Without advantages, the rollout was not trained on."""
        given = [_rounded(each) for each in advantages] if advantages else [None] * len(self._rows)
        rows = [row | {"advantage": advantage} for row, advantage in zip(self._rows, given, strict=True)]
        self._rows = []
        append_records(verdict_file(self._run, self._step), rows)
        for warning in self._hacking.add_rollout(rows):
            logger.warning("%s", warning)

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if state.is_world_process_zero:
            append_records(self._run / METRICS_FILE, [{"step": state.global_step, **logs}])

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self._rewind(state.global_step)
            # A slow climb shows only against the steps before the resume, whose warnings were given then.
            self._hacking = HackingWatch()
            for path in verdict_files(self._run):
                self._hacking.add_rollout(read_records(path))

    def was_validated(self, step: int) -> bool:
        return any(
            record["step"] == step and any(key.startswith("eval_") for key in record) for record in self._records()
        )

    def _records(self) -> list[dict[str, Any]]:
        path = self._run / METRICS_FILE
        return list(read_records(path)) if path.is_file() else []

    def _rewind(self, step: int) -> None:
        """Set aside what an earlier attempt wrote after `step`, since this one does that work again."""
        self._step, self._rows = -1, []
        aside = self._run / "superseded" / datetime.now().strftime("%Y%m%d-%H%M%S-%f")
        later = [path for path in verdict_files(self._run) if path.name >= verdict_file(self._run, step).name]
        # Left in place, a later checkpoint would be taken for this attempt's at the next resume.
        later += [path for saved_at, path in checkpoints(self._run).items() if saved_at > step]
        final = self._run / POLICY_FILE
        later += [final] if final.is_file() and read_document(final)["step"] > step else []
        for path in later:
            target = aside / path.relative_to(self._run)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
        records = self._records()
        kept = [record for record in records if step and record["step"] <= step and GAVE_UP not in record]
        if len(kept) < len(records):
            append_records(aside / METRICS_FILE, records[len(kept) :])
            with replacing(self._run / METRICS_FILE) as file:
                file.writelines(map(record_line, kept))
        if aside.exists():
            logger.info("What an earlier attempt wrote after step %d is now in %s", step, aside)

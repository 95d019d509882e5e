"""A run's starts and metrics on disk. Only the first rank writes them."""

import logging
from datetime import datetime
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from tinyv.records import VerdictLog
from tinyv.records.folders import SUPERSEDED_FOLDER
from tinyv.runtime.engines import library_versions
from tinyv.runtime.run_folder import METRICS_FILE, POLICY_FILE, RUN_FILE, checkpoints
from tinyv.runtime.storage import append_records, read_document, read_records, record_line, replacing, write_document

logger = logging.getLogger(__name__)

# Marks the metrics of a rollout that was not trained on, which a resume does again.
GAVE_UP = "tinyv/gave_up"


class RunLog(TrainerCallback):
    def __init__(self, run: Path) -> None:
        self._run = run

    def add_start(self, **facts: Any) -> None:
        """Libraries can change between a run's starts, so the earlier ones are kept."""
        path = self._run / RUN_FILE
        earlier = read_document(path) if path.is_file() else {}
        history = [*earlier.pop("earlier_starts", []), earlier] if earlier else []
        started = datetime.now().astimezone().isoformat(timespec="seconds")
        write_document(path, {"started": started, "versions": library_versions(), **facts, "earlier_starts": history})

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if state.is_world_process_zero:
            append_records(self._run / METRICS_FILE, [{"step": state.global_step, **logs}])

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero:
            self._rewind(state.global_step)

    def was_validated(self, step: int) -> bool:
        return any(
            record["step"] == step and any(key.startswith("eval_") for key in record) for record in self._records()
        )

    def _records(self) -> list[dict[str, Any]]:
        path = self._run / METRICS_FILE
        return list(read_records(path)) if path.is_file() else []

    def _rewind(self, step: int) -> None:
        """Set aside what an earlier attempt wrote after `step`, since this one does that work again."""
        aside = self._run / SUPERSEDED_FOLDER / datetime.now().strftime("%Y%m%d-%H%M%S-%f")
        VerdictLog(self._run).rewind(step, aside)
        # Left in place, a later checkpoint would be taken for this attempt's at the next resume.
        later = [path for saved_at, path in checkpoints(self._run).items() if saved_at > step]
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

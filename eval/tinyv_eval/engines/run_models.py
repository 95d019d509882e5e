"""The models that a run's folder holds, and which of them validated best."""

import logging
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from tinyv.runtime.run_folder import METRICS_FILE, POLICY_FILE, checkpoints, complete_checkpoints
from tinyv.runtime.storage import read_document, read_records
from tinyv.types import TinyVError

logger = logging.getLogger(__name__)


def run_models(run: Path) -> dict[int, Path]:
    """The models of a run's folder by step. Empty for a folder without checkpoints, such as a model's own."""
    # A run of TRL's own trainer marks no checkpoint as complete, but writes its state after the weights.
    found = complete_checkpoints(run) or {
        step: path for step, path in checkpoints(run).items() if (path / "trainer_state.json").is_file()
    }
    if found and (run / POLICY_FILE).is_file():
        found.setdefault(read_document(run / POLICY_FILE)["step"], run)
    return dict(sorted(found.items()))


def validated_sets(record: Mapping[str, Any]) -> list[str]:
    """The benchmarks in a line of a run's metrics, and last their `average` if there are several."""
    return [
        key[len("eval_") : -len("_problems")] for key in record if key.startswith("eval_") and key.endswith("_problems")
    ]


def best_step(run: Path, models: Mapping[int, Path]) -> int:
    """By the average rule accuracy in validation, as a policy can learn to please a judge. Of equals, the first."""
    records = filter(validated_sets, read_records(run / METRICS_FILE) if (run / METRICS_FILE).is_file() else [])
    validations = [(_problem_counts(record), record) for record in records]
    scores: dict[int, float] = {}
    for counts, record in validations:
        # A resumed run may have changed its benchmarks, and averages over others don't compare.
        if counts == validations[-1][0]:
            scores.setdefault(record["step"], fmean(record[f"eval_{name}_rule_accuracy"] for name in counts))
    if not (saved := sorted(scores.keys() & models.keys())):
        raise TinyVError(
            f"checkpoints is best, but no checkpoint of {run} was validated. Choose all or last. "
            "In training, set validation_benchmarks, and make save_steps a multiple of eval_steps."
        )
    best, of_all = max(saved, key=scores.__getitem__), max(scores, key=scores.__getitem__)
    logger.info("The best checkpoint is of step %d, with %.1f%% by the rule in validation.", best, 100 * scores[best])
    if scores[of_all] > scores[best]:
        logger.warning("Step %d had %.1f%%, but the run has no checkpoint of it.", of_all, 100 * scores[of_all])
    return best


def _problem_counts(record: Mapping[str, Any]) -> dict[str, int]:
    names = validated_sets(record)
    return {name: record[f"eval_{name}_problems"] for name in names if name != "average" or len(names) == 1}

"""A rollout's verdicts on disk and its metrics, with the warnings that they call for."""

import logging
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from transformers import TrainerCallback

from tinyv.data.problems import Problem
from tinyv.records import Record, VerdictLog, read_verdicts, rollouts
from tinyv.records.folders import verdict_files
from tinyv_eval.hacking import HackingWatch
from tinyv_trl.rollout.advantages import Advantages, rewards_of
from tinyv_trl.rollout.grading import Costs
from tinyv_trl.rollout.groups import Rollout, samples_of
from tinyv_trl.rollout.metrics import verdict_metrics
from tinyv_trl.rollout.packing import parts
from tinyv_trl.rollout.producer import Producer

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class RolloutLog(TrainerCallback):
    """It must come after the callback that sets aside what an earlier attempt wrote. Only the first rank writes."""

    folder: Path
    producer: Producer
    problems: Sequence[Problem]
    sources: Collection[str]
    reward_names: Sequence[str]
    advantages: Advantages
    _hacking: HackingWatch = field(default_factory=HackingWatch)
    _costs: list[Costs] = field(default_factory=list)
    # The last step, and its groups so far. An update can take several rollouts.
    _written: tuple[int, int] = (-1, 0)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # A slow climb shows only against the steps before the resume, whose warnings were given then.
        self._hacking, self._written, self._costs = HackingWatch(), (-1, 0), []
        if state.is_world_process_zero and verdict_files(self.folder):
            for records in rollouts(read_verdicts(self.folder)):
                self._hacking.add_rollout(records)

    def shares_of(self, seconds: float) -> dict[str, float]:
        """Of the time since the last call."""
        costs, self._costs = self._costs, []
        graded, waited = sum(each.seconds for each in costs), sum(each.seconds_waited for each in costs)
        return {"tinyv/reward_share": graded / seconds, "tinyv/reward_wait_share": waited / seconds}

    def metrics(self, rollout: Rollout) -> dict[str, float]:
        """Ours. A rollout that the last one's groups filled has no shares of verdicts."""
        producer, scheduler = self.producer, self.producer.scheduler
        costs, producer.grader.costs = producer.grader.costs, Costs()
        self._costs.append(costs)
        metrics: dict[str, float] = {"reward_seconds": costs.seconds, **costs.counts}
        if rollout.generation_seconds is not None:
            metrics["generation_seconds"] = rollout.generation_seconds
        if rollout.sampled:
            metrics |= verdict_metrics(rollout.sampled, self.problems, self.sources)
            if producer.sampler.stopping.copies:
                metrics["looped"] = fmean(sample.looped for sample in samples_of(rollout.sampled))
        if producer.rounds:
            metrics |= {"sampling_rounds": rollout.rounds, "groups_sampled": len(rollout.sampled)}
            metrics |= {"rollout_filled": len(rollout.kept) / producer.wanted, "groups_carried": len(rollout.left_over)}
            metrics["epochs_drawn"] = scheduler.epochs
        if scheduler.pass_rates:
            metrics |= scheduler.pass_rates.shares()
        return {f"tinyv/{name}": value for name, value in metrics.items()}

    def write(self, rollout: Rollout, step: int) -> None:
        first = self._written[1] if step == self._written[0] else 0
        self._written = step, first + len(rollout.sampled)
        records = list(self._records(rollout, step, first))
        VerdictLog(self.folder).write(records)
        for warning in self._hacking.add_rollout(records):
            logger.warning("%s", warning)
        if len(rollout.kept) < self.producer.wanted and not rollout.failure:
            logger.warning(
                "After step %d, %d of the %d groups sampled in %d rounds have a gradient, and a rollout takes %d. "
                "Training on those. Raise dynamic_sampling_rounds, or set adaptive_sampling.",
                *(step, len(rollout.kept), len(rollout.sampled), rollout.rounds, self.producer.wanted),
            )

    def table(self, rollout: Rollout) -> dict[str, Any]:
        """The columns of TRL's table of completions, for the new groups that were kept, or else for all."""
        given = self._advantages(rollout)
        groups = [group for group in rollout.sampled if id(group) in given] or rollout.sampled
        rows = [row for group in groups for row in group.table]
        extra = sorted({name for row in rows for name in row["extra"]})
        return {name: [row[name] for row in rows] for name in ("prompt", "completion")} | {
            "rewards": dict(zip(self.reward_names, rewards_of(groups).flatten(0, 1).T.tolist(), strict=True)),
            "advantages": [each for group in groups for each in given.get(id(group), [0.0] * len(group.samples))],
            "extra": {name: [row["extra"].get(name) for row in rows] for name in extra},
        }

    def _advantages(self, rollout: Rollout) -> dict[int, list[float]]:
        by_group = parts(self.advantages.of(rollout.kept).tolist(), self.producer.grader.size)
        return dict(zip(map(id, rollout.kept), by_group, strict=True))

    def _records(self, rollout: Rollout, step: int, first: int) -> Iterator[Record]:
        given, carried = self._advantages(rollout), set(map(id, rollout.left_over))
        threshold = self.producer.grader.verifier().threshold
        for number, group in enumerate(rollout.sampled, start=first):
            problem, totals = self.problems[group.problem], self.advantages.totals(rewards_of([group]))[0].tolist()
            for row, sample in enumerate(group.samples):
                extra = {
                    "rewards": dict(zip(self.reward_names, map(_rounded, group.rewards[row]), strict=True)),
                    "total_reward": _rounded(totals[row]),
                    "advantage": _rounded(given[id(group)][row]) if id(group) in given else None,
                }
                yield Record(
                    *(problem.question, problem.reference, sample.text, group.verdicts[row]),
                    step=step,
                    group=number,
                    sample=row,
                    id=problem.id,
                    data_source=problem.source,
                    finish_reason="length" if sample.cut_off else "stop",
                    tokens=sample.length,
                    threshold=threshold,
                    extra=extra | ({"carried": True} if id(group) in carried else {}),
                )


def _rounded(value: float) -> float | None:
    """To the digits that float32 holds. A reward that was not given is saved as None."""
    return None if math.isnan(value) else float(f"{value:.7g}")

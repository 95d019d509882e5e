import logging
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import gather_object
from transformers.trainer_utils import TrainOutput

from tinyv.options import VerifierOptions
from tinyv.runtime.engines import use_vllm_defaults
from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.runtime.storage import read_document
from tinyv.types import JudgeError, TinyVError
from tinyv.verifier import COUNTS, Verifier
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.data.inputs import read_inputs
from tinyv_trl.data.training_data import PROBLEM_COLUMN
from tinyv_trl.planning.preflight import (
    missing_libraries,
)
from tinyv_trl.planning.screening import largest_sources
from tinyv_trl.rewards.reward_columns import OwnColumns
from tinyv_trl.rewards.reward_list import RewardList
from tinyv_trl.rollout.grading import Graded, Grading
from tinyv_trl.rollout.metrics import FailureBudget, metrics_by_source, rollout_metrics
from tinyv_trl.run.boundaries import RolloutBoundaries
from tinyv_trl.run.checkpoints import defect, seal, starting_point
from tinyv_trl.run.ranks import on_every_rank
from tinyv_trl.run.run_log import GAVE_UP, RunLog, row_scores
from tinyv_trl.run.saving import SavingTrainer

logger = logging.getLogger(__name__)


class TooManyFailures(JudgeError):
    """Raised on all ranks at once, before the rollout is trained on."""


class TinyVGRPOTrainer(SavingTrainer):
    """TRL's `GRPOTrainer`, whose first reward is TinyV's.

    Args:
        model: A hub id, a folder or a loaded model.
        reward_funcs: Further rewards beside TinyV's: what `GRPOTrainer` takes, or open-r1's names.
        args: The run's settings.
        train_dataset: Problems and references, in verl's columns or the usual ones.
        eval_dataset: The same, or a mapping of such sets. Each is validated like a benchmark.
        keywords: As for `GRPOTrainer`, like the other arguments.
    """

    def __init__(
        self,
        model: Any,
        reward_funcs: Any = None,
        args: TinyVGRPOConfig | None = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: Any = None,
        reward_processing_classes: Any = None,
        **keywords: Any,
    ) -> None:
        args = args or TinyVGRPOConfig()
        if not isinstance(args, TinyVGRPOConfig):
            raise TinyVError(f"args must be a TinyVGRPOConfig, not a {type(args).__name__}.")
        if args.remove_unused_columns:
            raise TinyVError("remove_unused_columns must be false, as the reward needs each row's reference.")
        attention = (args.model_init_kwargs or {}).get("attn_implementation")
        if missing := missing_libraries(vars(args) | {"attn_implementation": attention}):
            raise TinyVError(" ".join(missing))
        self._grading = Grading()
        rewards = RewardList(reward_funcs, vars(args), self._grading)
        self._data, self._validation, tokenizer = read_inputs(
            model, args, train_dataset, eval_dataset, processing_class
        )
        self._sources = largest_sources(self._data.problems)

        # The judge comes first: a bad one is found before the policy loads, and vLLM sizes the policy's engine
        # by a measurement that fails if another engine starts meanwhile.
        self._verifier: Verifier | None = None
        use_vllm_defaults()
        try:
            on_every_rank(lambda: self._start_verifier(args))
            super().__init__(
                model=model,
                reward_funcs=rewards.functions,
                args=args,
                train_dataset=self._data.dataset,
                eval_dataset=self._validation.sets or None,
                processing_class=tokenizer if args.chat_template else processing_class,
                reward_processing_classes=rewards.processing_classes(reward_processing_classes),
                end_of_turn=self._data.prompts.end_of_turn(tokenizer) if args.stop_at_end_of_turn else None,
                **keywords,
            )
        except BaseException:
            self.close()
            raise
        self.reward_weights[: len(rewards.weights)] = torch.tensor(rewards.weights)
        self._columns = OwnColumns(self._data.problems)
        self._run_log = RunLog(Path(args.output_dir))
        self._boundaries = RolloutBoundaries(self._at_rollout_boundary, self._log_reward_share)
        self._reward_seconds = self._seconds_waited = 0.0
        self._rounds: list[Graded] = []
        self.add_callback(self._run_log)
        self.add_callback(self._boundaries)

    @property
    def stopped_by_signal(self) -> bool:
        """Whether SIGTERM ended the last `train()` early, after a checkpoint."""
        return self._boundaries.stopped_by_signal

    def train(self, resume_from_checkpoint: str | bool | None = None, **keywords: Any) -> TrainOutput:
        """Goes on from the last complete checkpoint in `output_dir`, if there is one and no other is named."""
        asked = self.args.resume_from_checkpoint if resume_from_checkpoint is None else resume_from_checkpoint
        self._failures = FailureBudget(self.args.verifier_max_failure_share)
        try:
            checkpoint = on_every_rank(lambda: self._prepare_to_train(asked))
            with self._boundaries.catching_sigterm():
                return super().train(resume_from_checkpoint=checkpoint, **keywords)
        except TooManyFailures as error:
            self.log({GAVE_UP: 1})
            folder = Path(self.args.output_dir) / f"checkpoint-{self.state.global_step}"
            if any(gather_object([defect(folder)])):
                self._save_now()
            raise JudgeError(
                f"{error} That rollout was not trained on, and the run is saved in {folder}. "
                "The warnings above give the cause. When it is mended, the same command goes on from there."
            ) from None
        finally:
            self.close()

    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """The accuracy on each validation set, from the live weights."""
        sets = self._validation.sets if eval_dataset is None else self._validation.read(eval_dataset)
        verifier = on_every_rank(lambda: self._start_verifier(self.args))
        self.model.eval()
        with self._validating():
            scores = self._validation.scores(sets, verifier, self._generate_for_validation)
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in scores.items()}
        self._log_alone(dict(metrics))
        self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def close(self) -> None:
        """End the judge and the rule's workers. `train()` does so itself, and they start again when needed."""
        verifier, self._verifier = self._verifier, None
        if verifier is not None:
            verifier.close()

    def _start_verifier(self, args: TinyVGRPOConfig) -> Verifier:
        self._verifier = self._verifier or Verifier(**VerifierOptions.of(args).keywords())
        return self._verifier

    def _prepare_to_train(self, asked: str | bool | None) -> str | None:
        verifier = self._start_verifier(self.args)
        checkpoint = starting_point(Path(self.args.output_dir), asked)
        self._rounds = []
        self._draw_from(None)
        if checkpoint:
            self._prepare_to_resume(Path(checkpoint), verifier, named=checkpoint == str(asked))
        if self.is_world_process_zero():
            self._run_log.add_start(
                problems=len(self._data.dataset),
                dropped_problems=self._data.dropped,
                **self._data.counts,
                devices=self.args.world_size,
                gradient_accumulation_steps=self.args.gradient_accumulation_steps,
                skip_zero_advantage=self._skips,
                threshold=verifier.threshold,
                resumed_from=checkpoint,
            )
        return checkpoint

    def _prepare_to_resume(self, checkpoint: Path, verifier: Verifier, *, named: bool) -> None:
        logger.info("Resuming from %s", checkpoint)
        saved = read_document(checkpoint / POLICY_FILE) if (checkpoint / POLICY_FILE).is_file() else {}
        for name, rows in self._batch_sizes().items():
            if saved.get(name, rows) != rows:
                raise TinyVError(
                    f"{checkpoint} was trained with {saved[name]} {name}, and this launch would have {rows}. "
                    "Set prompts_per_rollout and rows_per_update, which hold on any number of devices."
                )
        if not named and saved.get("judge", verifier.judge_fingerprint) != verifier.judge_fingerprint:
            raise TinyVError(
                f"{checkpoint} was trained with a judge whose prompt or weights were others. "
                "To go on with this one, name the checkpoint in resume_from_checkpoint."
            )
        if not named and (changes := self._data.prompts.changes_since(saved, vars(self.args), self._tokenizer)):
            raise TinyVError(
                "\n  ".join([f"{checkpoint} was trained with another prompt:", *changes])
                + "\nTo go on with this one, name the checkpoint in resume_from_checkpoint."
            )
        self._draw_from(saved.get("problems_drawn"))
        # SIGTERM leaves no time for a validation that is due, so it is made up for now.
        step, interval = saved.get("step"), self.args.eval_steps
        was_due = self.args.eval_strategy == "steps" and step and interval >= 1 and step % interval == 0
        self.args.eval_on_start = bool(was_due) and not self._run_log.was_validated(saved["step"])
        for cache in sorted(checkpoint.glob("judge_cache_*.json")):
            try:
                verifier.load_cache(cache)
            except TinyVError as error:
                logger.warning("The judge's cache is not used, and will fill again. %s", error)

    def _batch_sizes(self) -> dict[str, int]:
        at_once = self.args.per_device_train_batch_size * self.args.world_size
        return {
            "rows_per_rollout": self.args.generation_batch_size,
            "rows_per_update": at_once * self.args.gradient_accumulation_steps,
        }

    def _on_generated(self, rows: list[dict[str, Any]], responses: list[str]) -> None:
        problems = [self._data.problems[row[PROBLEM_COLUMN]] for row in rows]
        self._grading.start(self._start_verifier(self.args), problems, responses, self.args.verifier_overlap)

    def _row_for_rewards(self, row: dict[str, Any]) -> dict[str, Any]:
        return self._columns.added(row, self._data.problems[row[PROBLEM_COLUMN]])

    def _on_rewards(self, rewards: torch.Tensor, completion_ids: list[list[int]]) -> torch.Tensor:
        # Beside another function's score TRL would count our None as 0, as if the answer were wrong.
        rewards = rewards.masked_fill(rewards[:, :1].isnan(), torch.nan)
        endings = gather_object([(len(ids), self._was_cut_off(ids)) for ids in completion_ids])
        ranks, waits = zip(*gather_object([(self._grading.graded, self._grading.seconds_waited)]), strict=True)
        rows = [row for rank in ranks for row in rank.rows]
        verdicts = [verdict for _, _, verdict in rows]
        # The slowest rank is the one that the others wait for.
        seconds = max(rank.seconds for rank in ranks)
        self._reward_seconds += seconds
        self._seconds_waited += max(waits)
        self._rounds.append(Graded(rows, {name: sum(rank.counts[name] for rank in ranks) for name in COUNTS}, seconds))
        if self.is_world_process_zero():
            functions = self._reward_names(), self.reward_weights.tolist()
            scores = [row_scores(*functions, row, *end) for row, end in zip(rewards.tolist(), endings, strict=True)]
            self._run_log.add_rollout(self.state.global_step, self.num_generations, rows, scores)
        if overrun := self._failures.overrun(verdicts):
            self._on_advantages(None)
            raise TooManyFailures(overrun)
        return rewards

    def _on_advantages(self, advantages: list[float] | None) -> None:
        rounds, self._rounds = self._rounds, []
        rows = [row for each in rounds for row in each.rows]
        metrics = rollout_metrics([verdict for _, _, verdict in rows], self.num_generations)
        metrics |= {"reward_seconds": sum(each.seconds for each in rounds)}
        metrics |= {name: sum(each.counts[name] for each in rounds) for name in COUNTS}
        metrics |= metrics_by_source(rows, self._sources, self.num_generations)
        self._add_metrics({f"tinyv/{name}": value for name, value in metrics.items()})
        if self.is_world_process_zero():
            self._run_log.write_rollout(advantages)

    def _log_reward_share(self, step_seconds: float) -> None:
        self._add_metrics(
            {
                "tinyv/reward_share": self._reward_seconds / step_seconds,
                "tinyv/reward_wait_share": self._seconds_waited / step_seconds,
            }
        )
        self._reward_seconds = self._seconds_waited = 0.0

    def _on_checkpoint(self, folder: Path) -> None:
        verifier = self._start_verifier(self.args)
        on_every_rank(lambda: verifier.save_cache(folder / f"judge_cache_{self.args.process_index}.json"))
        facts = self._policy_facts() | self._batch_sizes() | {"judge": verifier.judge_fingerprint}
        facts |= {"problems_drawn": self._problems_drawn()} if self.args.dynamic_sampling else {}
        on_every_rank(lambda: seal(folder, facts) if self.args.should_save else None)
        self._push_checkpoint(folder)

import logging
from copy import deepcopy
from functools import partial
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
from tinyv_trl.config.libraries import missing_libraries
from tinyv_trl.data.training_data import PROBLEM_COLUMN, prepare_data
from tinyv_trl.rewards.reward_columns import OwnColumns
from tinyv_trl.rewards.reward_list import RewardList
from tinyv_trl.rollout.grading import Graded, Grading
from tinyv_trl.rollout.metrics import FailureBudget, metrics_by_source, rollout_metrics
from tinyv_trl.rollout.validation import Validation
from tinyv_trl.run.boundaries import RolloutBoundaries
from tinyv_trl.run.checkpoints import defect
from tinyv_trl.run.folder import RunFolder
from tinyv_trl.run.identity import Origin, keep_earlier_defaults
from tinyv_trl.run.ranks import on_every_rank
from tinyv_trl.run.run_log import GAVE_UP, row_scores
from tinyv_trl.run.saving import explaining_a_refused_repository
from tinyv_trl.trl_hooks import DynamicSamplingTrainer

logger = logging.getLogger(__name__)


class TooManyFailures(JudgeError):
    """Raised on all ranks at once, before the rollout is trained on."""


class TinyVGRPOTrainer(DynamicSamplingTrainer):
    """TRL's `GRPOTrainer`, whose first reward is TinyV's.

    Args:
        model: A hub id, a folder or a loaded model.
        reward_funcs: Further rewards beside TinyV's: what `GRPOTrainer` takes, or open-r1's names.
        args: The run's settings.
        train_dataset: Problems and references, in verl's columns or the usual ones.
        eval_dataset: The same, or a mapping of such sets. Each is validated like a benchmark.
        origin: What the command line knows of the run.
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
        *,
        origin: Origin | None = None,
        **keywords: Any,
    ) -> None:
        args = args or TinyVGRPOConfig()
        if not isinstance(args, TinyVGRPOConfig):
            raise TinyVError(f"args must be a TinyVGRPOConfig, not a {type(args).__name__}.")
        if args.remove_unused_columns:
            raise TinyVError("remove_unused_columns must be false, as the reward needs each row's reference.")
        if missing := missing_libraries(args, keywords.get("quantization_config")):
            raise TinyVError(" ".join(missing))
        keep_earlier_defaults(args)
        # PEFT fills in the config that it is given, which would be another adapter to the next trainer.
        keywords["peft_config"] = deepcopy(keywords.get("peft_config"))
        self._grading = Grading()
        rewards = RewardList(reward_funcs, vars(args), self._grading)
        self._data = data = prepare_data(args, model, train_dataset, eval_dataset, processing_class)
        self._validation, self._sources = Validation(args, data), data.sources

        # The judge comes first: a bad one is found before the policy loads, and vLLM sizes the policy's engine
        # by a measurement that fails if another engine starts meanwhile.
        self._verifier: Verifier | None = None
        use_vllm_defaults()
        try:
            verifier = on_every_rank(lambda: self._start_verifier(args))
            self.run = RunFolder(args, data, verifier, model, rewards, origin, keywords)
            super().__init__(
                model=model,
                reward_funcs=rewards.functions,
                args=args,
                train_dataset=self._data.dataset,
                eval_dataset=data.validation.sets or None,
                processing_class=data.tokenizer if args.chat_template else processing_class,
                reward_processing_classes=rewards.processing_classes(reward_processing_classes),
                end_of_turn=data.end_of_turn,
                **keywords,
            )
        except BaseException:
            self.close()
            raise
        self.reward_weights[: len(rewards.weights)] = torch.tensor(rewards.weights)
        self._columns = OwnColumns(self._data.problems)
        self.reward_names = self._reward_names()
        self.run.attach(self, write_weights=partial(super().save_model, _internal_call=True))
        self._boundaries = RolloutBoundaries(self._at_rollout_boundary, self._log_reward_share)
        self._reward_seconds = self._seconds_waited = 0.0
        self._rounds: list[Graded] = []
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
            verifier = on_every_rank(lambda: self._start_verifier(self.args))
            with self.run.training(asked, verifier, skips=self._skips) as checkpoint:
                return self._train_from(checkpoint, **keywords)
        finally:
            self.close()

    def _train_from(self, checkpoint: Path | None, **keywords: Any) -> TrainOutput:
        self._rounds = []
        is_ours = checkpoint and (checkpoint / POLICY_FILE).is_file()
        self._draw_from(
            read_document(checkpoint / POLICY_FILE).get("problems_drawn") if checkpoint and is_ours else None
        )
        try:
            with self._boundaries.catching_sigterm():
                return super().train(resume_from_checkpoint=checkpoint and str(checkpoint), **keywords)
        except TooManyFailures as error:
            self.log({GAVE_UP: 1})
            folder = Path(self.args.output_dir) / f"checkpoint-{self.state.global_step}"
            if any(gather_object([defect(folder)])):
                self._save_now()
            raise JudgeError(
                f"{error} That rollout was not trained on, and the run is saved in {folder}. "
                "The warnings above give the cause. When it is mended, the same command goes on from there."
            ) from None

    @property
    def model_step(self) -> int:
        """The step of the weights, which after `load_best_model_at_end` is not the last."""
        return self.run.saving.model_step

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        if _internal_call:
            super().save_model(output_dir, _internal_call)
        else:
            self.run.saving.save_model(output_dir)

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        **card: Any,
    ) -> Any:
        """As in transformers, but only the model, its tokenizer, its card and `tinyv_policy.json` are uploaded."""
        return self.run.saving.push_to_hub(commit_message, blocking, token, revision, **card)

    def init_hf_repo(self, token: str | None = None) -> None:
        with explaining_a_refused_repository():
            super().init_hf_repo(token)

    def create_model_card(self, model_name: str | None = None, *arguments: Any, **keywords: Any) -> None:
        """TRL's card, with the prompt, the run and its validation."""
        super().create_model_card(model_name or self.run.saving.model_name, *arguments, **keywords)
        self.run.saving.add_to_card()

    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """The accuracy on each validation set, from the live weights."""
        sets = self._data.validation.sets if eval_dataset is None else self._data.validation.read(eval_dataset)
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
            self.run.log.add_rollout(self.state.global_step, self.num_generations, rows, scores)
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
            self.run.log.write_rollout(advantages)

    def _log_reward_share(self, step_seconds: float) -> None:
        self._add_metrics(
            {
                "tinyv/reward_share": self._reward_seconds / step_seconds,
                "tinyv/reward_wait_share": self._seconds_waited / step_seconds,
            }
        )
        self._reward_seconds = self._seconds_waited = 0.0

    def _on_checkpoint(self, folder: Path) -> None:
        drawn = {"problems_drawn": self._problems_drawn()} if self.args.dynamic_sampling else {}
        self.run.seal(folder, self._start_verifier(self.args), **drawn)

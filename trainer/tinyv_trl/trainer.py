"""The one user of TRL's and transformers' private names, which `tests/trainer/test_private_names.py` lists.

transformers' loop calls `training_step` once for each slot of TRL's layout. Here a slot takes as many passes as the
rollout's packing gave it, which may be none. TRL keeps the loss, the optimizer, distribution and the weight sync.
"""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from accelerate.utils import gather_object, send_to_device
from transformers import GenerationConfig, PrinterCallback, ProgressCallback, Trainer
from transformers.integrations.deepspeed import deepspeed_load_checkpoint
from transformers.trainer_utils import TrainOutput, rotate_checkpoints
from trl import GRPOTrainer
from trl.chat_template_utils import parse_response
from trl.models import unwrap_model_for_generation
from trl.trainer.utils import redact_secrets, use_adapter

from tinyv.chat_templates import FIXED_DATE
from tinyv.data.problems import IMAGE_COLUMNS
from tinyv.judge.failures import FailureBudget
from tinyv.options import VerifierOptions
from tinyv.responses import message_text
from tinyv.runtime.engines import use_vllm_defaults
from tinyv.stop_strings import StopStrings
from tinyv.types import JudgeError, TinyVError
from tinyv.verifier import Verifier
from tinyv_trl.config.accumulation import accumulate_in_float32
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.config.skipping import LOSS_DIVISORS, Obstacles
from tinyv_trl.data.screening import largest_sources
from tinyv_trl.rollout.advantages import Advantages, rewards_of
from tinyv_trl.rollout.checkpoint import RolloutState
from tinyv_trl.rollout.choices import packing_for, producer_for, slots_at_once
from tinyv_trl.rollout.engines import Engine, Generated, Ids, TransformersEngine, VllmEngine, changed
from tinyv_trl.rollout.grading import Grader, Grading
from tinyv_trl.rollout.groups import Rollout, Sample, Tensors, samples_of
from tinyv_trl.rollout.log import RolloutLog
from tinyv_trl.rollout.metrics import length_metrics, reward_metrics
from tinyv_trl.rollout.sampler import FunctionSampler, Sampler, samples_from
from tinyv_trl.rollout.stopping import Stopping
from tinyv_trl.rollout.updates import Updates
from tinyv_trl.rollout.validation import validate
from tinyv_trl.run.boundaries import DrawnEpochs, RolloutBoundaries
from tinyv_trl.run.checkpoints import defect
from tinyv_trl.run.console import ShortProgress
from tinyv_trl.run.disk import AnnounceDisk, sizes_of_trainer
from tinyv_trl.run.folder import RunFolder
from tinyv_trl.run.preparation import Origin, Preparation
from tinyv_trl.run.ranks import on_every_rank
from tinyv_trl.run.run_log import GAVE_UP
from tinyv_trl.run.saving import Saving, explaining_a_refused_repository


class TooManyFailures(JudgeError):
    """Raised on all ranks at once, before the rollout is trained on."""


class TinyVGRPOTrainer(GRPOTrainer):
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

    _buffered_inputs: Any
    _pending_extra_logs: dict[str, list[Any]]
    _pending_metrics: dict[str, list[float]]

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
        # PEFT fills in the config that it is given, which would be another adapter to the next trainer.
        keywords["peft_config"] = copy.deepcopy(keywords.get("peft_config"))
        prepared = Preparation(
            args, model, reward_funcs, train_dataset, eval_dataset, processing_class, origin, **keywords
        )
        data, rewards = prepared.data, prepared.rewards
        self.data = data
        self._verifier_options = VerifierOptions.of(args)
        self._verifier: Verifier | None = None
        use_vllm_defaults()
        try:
            # The judge comes first: a bad one is found before the policy loads, and vLLM sizes the policy's engine
            # by a measurement that fails if another engine starts meanwhile.
            self.run = RunFolder(prepared, on_every_rank(self._start_verifier))
            # TRL reads `steps_per_generation` here only for the sequences that vLLM may hold at once.
            with changed(args, steps_per_generation=slots_at_once(args)):
                super().__init__(
                    model=model,
                    reward_funcs=rewards.functions,
                    args=args,
                    # Without prompts, from which TRL would choose an end of turn to stop at.
                    train_dataset=data.dataset.remove_columns("prompt"),
                    eval_dataset=data.validation.sets or None,
                    processing_class=data.tokenizer if args.chat_template else processing_class,
                    reward_processing_classes=rewards.processing_classes(reward_processing_classes),
                    **keywords,
                )
            self.train_dataset = data.dataset
            self.reward_weights[: len(rewards.weights)] = torch.tensor(rewards.weights)
            # Not in `args`, which are saved.
            self.chat_template_kwargs: dict[str, Any] = FIXED_DATE | (args.chat_template_kwargs or {})
            self._stop_also_at(data.end_of_turn)
            accumulate_in_float32(self)
            self._saving = Saving(self, self.run)
            self._assemble(args, rewards.grading)
        except BaseException:
            self.close()
            raise

    def _stop_also_at(self, token: int | None) -> None:
        config = self.model.generation_config
        declared = [config.eos_token_id] if isinstance(config.eos_token_id, int) else list(config.eos_token_id or [])
        if token is not None and token not in declared:
            config.eos_token_id = [*declared, token]
        if token is not None and token not in self.eos_token_ids:
            # In place, as TRL's generators hold this very list.
            self.eos_token_ids.append(token)

    def _assemble(self, args: TinyVGRPOConfig, grading: Grading) -> None:
        data, rank, pad_id = self.data, args.process_index, self._tokenizer.pad_token_id
        has_images = {*IMAGE_COLUMNS} & set(data.dataset.column_names)
        router_loss = self.router_aux_loss_coef if self.aux_loss_enabled else 0
        obstacles = Obstacles(args, router_loss, bool(self.tools or self.environment_factories or has_images))
        self._left_to_trl = obstacles.left_to_trl
        kind = type(self)
        own_loss = (kind.compute_loss, kind._compute_loss) != (GRPOTrainer.compute_loss, GRPOTrainer._compute_loss)
        skips = obstacles.skips_rows(self.model, kind.__name__ if own_loss else None)

        strings = StopStrings(args.stop_strings or [], self._tokenizer)
        stopping = Stopping(
            {*self.eos_token_ids}, strings, args.stop_repetition_count if args.stop_repetition else None
        )
        self.sampler = Sampler(self._engine(), lambda prompts: self._tokenize_prompts(prompts)[0], stopping)
        sampler = FunctionSampler(self._call_rollout_func, stopping) if self.rollout_func else self.sampler
        failures = FailureBudget(args.verifier_max_failure_share)
        sizes = args.num_generations, rank, args.world_size
        grader = Grader(grading, self._start_verifier, data.problems, self._score, failures, *sizes)
        self.producer = producer_for(args, data, sampler, grader)
        self._advantages = Advantages(
            self.reward_weights.tolist(), args.scale_rewards, args.multi_objective_aggregation
        )
        self.updates = Updates(
            *(packing_for(args), rank, pad_id, LOSS_DIVISORS.get(args.loss_type, "rollout"), skips),
            # These two may need to know where a row's padding is.
            flush_left=not (own_loss or router_loss or self._left_to_trl),
            has_other_terms=bool(args.beta or args.entropy_coef or args.use_adaptive_entropy),
            policy=self.log_probabilities,
            reference=self._reference_log_probabilities if args.beta else None,
        )
        self._rollout_state = RolloutState(self.producer, self.updates.packing)
        self._state_before: tuple[int, dict[str, Any]] | None = None
        # For the check's probes, which look at a rollout before it is trained on.
        self.on_rollout: Callable[[Rollout], None] = lambda _: None

        names = data.problems, largest_sources(data.problems), self.reward_names
        self._rollout_log = RolloutLog(Path(args.output_dir), self.producer, *names, self._advantages)
        self._boundaries = RolloutBoundaries(self._at_rollout_boundary, self._log_times)
        self.add_callback(self.run.log)
        self.add_callback(AnnounceDisk(sizes_of_trainer(self), len(data.problems)))
        if self.pop_callback(PrinterCallback) or self.pop_callback(ProgressCallback):
            self.add_callback(ShortProgress())
        self.add_callback(self._rollout_log)
        self.add_callback(self._boundaries)
        self._epochs = DrawnEpochs(self.producer.scheduler, self._at_rollout_boundary, self.callback_handler)
        if args.dynamic_sampling:
            self.callback_handler.callbacks.insert(0, self._epochs)

    def _engine(self) -> Engine:
        if self.use_vllm:
            return VllmEngine(self.vllm_generation, self.num_generations)
        in_batches = self._generate_in_batches if self.use_transformers_continuous_batching else None
        return TransformersEngine(self._unwrapped, self.generation_config, self.pad_to_multiple_of, in_batches)

    @property
    def reward_names(self) -> list[str]:
        """TRL's, made distinct, as every lambda has one name."""
        names = self.reward_func_names
        return [f"{name}_{place}" if name in names[:place] else name for place, name in enumerate(names)]

    @property
    def stopped_by_signal(self) -> bool:
        """Whether SIGTERM ended the last `train()` early, after a checkpoint."""
        return self._boundaries.stopped_by_signal

    @property
    def model_step(self) -> int:
        """The step of the weights, which after `load_best_model_at_end` is not the last."""
        best = self.args.load_best_model_at_end and not self.is_in_train and self.state.best_model_checkpoint
        return int(best.rpartition("-")[2]) if best else self.state.global_step

    def train(self, resume_from_checkpoint: str | bool | None = None, **keywords: Any) -> TrainOutput:
        """Goes on from the last complete checkpoint in `output_dir`, if there is one and no other is named."""
        asked = self.args.resume_from_checkpoint if resume_from_checkpoint is None else resume_from_checkpoint
        self.producer.grader.failures = FailureBudget(self.args.verifier_max_failure_share)
        self._state_before = None
        with (
            closing(self),
            self.run.training(asked, on_every_rank(self._start_verifier), skips=self.updates.skips) as start,
            self._boundaries.catching_sigterm(),
        ):
            checkpoint, self._first_step = start.checkpoint, start.step
            on_every_rank(lambda: self._rollout_state.load(checkpoint, self._first_step, start.changed))
            try:
                return super().train(resume_from_checkpoint=checkpoint and str(checkpoint), **keywords)
            except TooManyFailures as error:
                raise self._give_up(error) from None
            finally:
                self._saving.uploads.wait()

    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """The accuracy on each validation set, from the live weights."""
        sets = self.data.validation.sets if eval_dataset is None else self.data.validation.read(eval_dataset)
        verifier = on_every_rank(self._start_verifier)
        self.model.eval()
        with self.producer.seeds.aside(self.state.global_step, self.accelerator.device):
            scores = validate(sets, self.args, self.data, self.sampler, verifier)
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in scores.items()}
        # Without TRL's pending training metrics and table of completions.
        Trainer.log(self, dict(metrics))
        self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def close(self) -> None:
        """End the judge and the rule's workers. `train()` does so itself, and they start again when needed."""
        verifier, self._verifier = self._verifier, None
        if verifier is not None:
            verifier.close()

    def _start_verifier(self) -> Verifier:
        self._verifier = self._verifier or Verifier(**self._verifier_options.keywords())
        return self._verifier

    def _send_telemetry(self) -> None:
        """Nothing is reported unless the user asks."""

    # The loop

    def set_initial_training_values(self, args: TinyVGRPOConfig, dataloader: Any) -> tuple[int, ...]:
        epochs, per_epoch, examples, samples, rows, slots, steps = super().set_initial_training_values(args, dataloader)
        if args.dynamic_sampling:
            epochs, per_epoch, slots = 1, steps, steps * args.gradient_accumulation_steps
        # transformers takes a step before it looks at max_steps, so resuming a finished run would lengthen it.
        is_finished = self._first_step >= steps or (args.dynamic_sampling and self._epochs.are_done(args))
        return 0 if is_finished else epochs, per_epoch, examples, samples, rows, slots, steps

    def get_batch_samples(self, epoch_iterator: Any, num_batches: int, device: Any) -> tuple[list[Any], None]:
        """An update begins. The scheduler draws the problems, so TRL's data loader gives only the epoch's length."""
        self._step = self.state.global_step * self.args.gradient_accumulation_steps
        return [{}] * num_batches, None

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> torch.Tensor:
        model.train()
        # A run that max_steps ended inside a rollout samples that rollout again.
        if self._at_rollout_boundary() or self._state_before is None:
            self._next_rollout()
        slot, step = self._step % self.args.steps_per_generation, partial(Trainer.training_step, self, model)
        loss = step(self._buffered_inputs[slot]) if self._left_to_trl else self._train_on_slot(slot, model, step)
        self._step += 1
        return loss

    def _train_on_slot(self, slot: int, model: Any, step: Callable[[Tensors], torch.Tensor]) -> torch.Tensor:
        batches, ends_update = self.updates.slots[slot], self.accelerator.sync_gradients
        loss = torch.zeros((), device=self.args.device)
        for batch in batches:
            # DeepSpeed takes the optimizer's step in the backward pass for which this is true.
            self.accelerator.sync_gradients = ends_update and batch is batches[-1]
            loss += self.updates.train_on(batch, model, step)
        if ends_update and not batches:
            # One token's entropy would be logged as the step's.
            with changed(self, _metrics={"train": defaultdict(list)}):
                self.updates.train_on(self.updates.idle(), model, step)
        return loss

    def _prepare_inputs(self, inputs: Any) -> Any:
        # Not as transformers does it, which under DeepSpeed would round the log-probabilities to 16 bits.
        return send_to_device(inputs, self.accelerator.device)

    def _get_per_token_logps_and_entropies(self, model: Any, *arguments: Any, **keywords: Any) -> Any:
        def unmasked(attention_mask: torch.Tensor, **inputs: Any) -> Any:
            """No token attends to the padding on its right, and without a mask attention has a faster kernel."""
            return model(attention_mask=torch.ones_like(attention_mask), **inputs)

        forward = unmasked if self.updates.flush_left else model
        return super()._get_per_token_logps_and_entropies(forward, *arguments, **keywords)

    def _at_rollout_boundary(self) -> bool:
        return self._step % (self.args.steps_per_generation * self.num_iterations) == 0

    def _next_rollout(self) -> None:
        step, number = self.state.global_step, self._step // (self.args.steps_per_generation * self.num_iterations)
        if self._state_before is None or self._state_before[0] != step:
            self._state_before = step, self.producer.state_dict()
        if callable(to_training := getattr(self.optimizer, "train", None)):
            # An optimizer without a schedule has other weights for training than for validation.
            to_training()
        rollout = self._rollout_by_trl(number) if self._left_to_trl else self._produce(number)
        self._record(rollout)
        if rollout.failure:
            raise TooManyFailures(rollout.failure)
        self.on_rollout(rollout)

    def _produce(self, number: int) -> Rollout:
        overlaps = self.args.verifier_overlap and not (self.updates.skips or self.args.dynamic_sampling)
        rollout = self.producer.produce(number, self.updates.lay_out if overlaps else None)
        self.updates.advantages = self._advantages.of(rollout.kept)
        if not (overlaps or rollout.failure):
            self.updates.lay_out(samples_of(rollout.kept))
        return rollout

    # Generation and rewards

    @contextmanager
    def _unwrapped(self) -> Iterator[tuple[Any, torch.device]]:
        settings = {
            "gather_deepspeed3_params": self.args.ds3_gather_for_generation,
            "gradient_checkpointing_kwargs": self.args.gradient_checkpointing_kwargs,
        }
        with (
            unwrap_model_for_generation(self.model_wrapped, self.accelerator, **settings) as model,
            self._dist.summon_full_params(self.model_wrapped, recurse=False),
        ):
            yield model, self.accelerator.device

    def _generate_in_batches(self, prompts: Ids, config: GenerationConfig) -> Ids:
        with changed(self, generation_config=config):
            return self._generate_single_turn(prompts, None, {}, 1)[0]

    def _call_rollout_func(self, prompts: list[Any]) -> dict[str, Any]:
        if self.use_vllm:
            self.vllm_generation.sync_weights()
        return self.rollout_func(copy.deepcopy(prompts), self)

    def _rows(self, problems: list[int]) -> list[dict[str, Any]]:
        """With the columns that the reward functions get."""
        rows = {each: self.data.row(each) for each in {*problems}}
        return [rows[each] for each in problems]

    def _score(self, problems: list[int], samples: list[Sample]) -> tuple[list[list[float]], list[dict[str, Any]]]:
        rows = [row | sample.columns for row, sample in zip(self._rows(problems), samples, strict=True)]
        prompts, tokens = [row["prompt"] for row in rows], [sample.tokens or {} for sample in samples]
        ids = [each["completion_ids"].tolist() for each in tokens]
        completions = [
            self._as_completion(prompt, each["prompt_ids"].tolist(), row)
            for prompt, each, row in zip(prompts, tokens, ids, strict=True)
        ]
        rewards = super()._calculate_rewards(rows, prompts, completions, ids).tolist()
        extra, self._pending_extra_logs = self._pending_extra_logs, defaultdict(list)
        if not self.log_completions:
            return rewards, []
        table = [
            {"prompt": prompt, "completion": completion, "extra": {name: its[row] for name, its in extra.items()}}
            for row, (prompt, completion) in enumerate(zip(prompts, completions, strict=True))
        ]
        return rewards, gather_object(redact_secrets(table))

    def _as_completion(self, prompt: Any, prompt_ids: list[int], ids: list[int]) -> Any:
        """As TRL gives it to a reward function."""
        parses = any(getattr(self._tokenizer, name, None) for name in ("response_template", "response_schema"))
        if parses and not isinstance(prompt, str):
            return [parse_response(self._tokenizer, ids, prefix=prompt_ids, tools=[])]
        text = self._tokenizer.decode(ids, skip_special_tokens=True)
        return text if isinstance(prompt, str) else [{"role": "assistant", "content": text}]

    def log_probabilities(self, inputs: Tensors, model: Any = None) -> torch.Tensor:
        """Of the completions' tokens, without a gradient. Every rank must call it."""
        inputs = self._prepare_inputs(inputs)
        # Checkpointing stays on, and does nothing here. Each turning it on again would leave a hook on the embeddings.
        with torch.no_grad():
            return self._get_per_token_logps_and_entropies(
                self.model if model is None else model,
                torch.cat([inputs["prompt_ids"], inputs["completion_ids"]], dim=1),
                torch.cat([inputs["prompt_mask"], inputs["completion_mask"]], dim=1),
                inputs["completion_ids"].size(1),
                sampling_mask=inputs.get("sampling_mask"),
            )[0]

    def _reference_log_probabilities(self, inputs: Tensors) -> torch.Tensor:
        model = self.accelerator.unwrap_model(self.model)
        # With an adapter, the reference is the model without it, or with TRL's copy of it as it was at the start.
        as_at_first = self.ref_model is None and use_adapter(model, "ref" if "ref" in model.peft_config else None)
        with as_at_first or nullcontext():
            return self.log_probabilities(inputs, self.ref_model)

    # Tools and images, for which TRL samples, lays out and logs a rollout itself

    def _rollout_by_trl(self, number: int) -> Rollout:
        producer, rollout = self.producer, Rollout()
        self._drawn = producer.scheduler.draw(producer.wanted)
        producer.seeds.start_round(number, 0)
        # Validation may have put vLLM to sleep, so the weights are sent whatever the step.
        self._last_loaded_step, self._buffered_inputs = -1, None
        with changed(self, _step=self._step):
            super()._prepare_inputs([self.train_dataset[each] for each in producer.grader.share_of(self._drawn)])
        producer.add(rollout, self._graded)
        return rollout

    def _calculate_rewards(self, rows: list[Any], prompts: list[Any], turns: list[Any], ids: Ids) -> torch.Tensor:
        samples = samples_from(self.sampler.stopping, self._tokenize_prompts(prompts)[0], Generated(ids))
        if self.tools:
            # What a tool printed is not the policy's answer.
            texts = [message_text(each[-1]) if each[-1]["role"] == "assistant" else "" for each in turns]
            samples = [replace(sample, text=text) for sample, text in zip(samples, texts, strict=True)]

        def score(problems: list[int], _: list[Sample]) -> tuple[list[list[float]], list[dict[str, Any]]]:
            whole = [own | row for own, row in zip(self._rows(problems), rows, strict=True)]
            return GRPOTrainer._calculate_rewards(self, whole, prompts, turns, ids).tolist(), []

        self._graded = replace(self.producer.grader, score=score).grade(self._drawn, samples)
        return rewards_of(self._graded).flatten(0, 1).to(self.accelerator.device)

    # Logs

    def _record(self, rollout: Rollout) -> None:
        self._add_metrics(self._rollout_log.metrics(rollout))
        if not self._left_to_trl:
            self._record_for_trl(rollout)
        # Totals, which are not averaged over the steps of a log.
        self._metrics["train"]["num_tokens"] = [self.state.num_input_tokens_seen]
        self._metrics["train"]["tinyv/generated_tokens"] = [self.producer.generated_tokens]
        if self.is_world_process_zero():
            self._rollout_log.write(rollout, self.state.global_step)

    def _record_for_trl(self, rollout: Rollout) -> None:
        if self.updates.skips and not rollout.failure:
            self._add_metrics({"tinyv/rows_trained": self.updates.rows_trained / self.args.generation_batch_size})
        if not (groups := rollout.sampled):
            return
        self.state.num_input_tokens_seen += sum(each.prompt_length + each.own_length for each in samples_of(groups))
        self._add_metrics(length_metrics(groups) | reward_metrics(groups, self.reward_names, self._advantages))
        of_ranks, self._pending_metrics = gather_object([self._pending_metrics]), defaultdict(list)
        names = sorted({name for pending in of_ranks for name in pending})
        self._add_metrics({name: fmean(value for pending in of_ranks for value in pending[name]) for name in names})
        if self.log_completions:
            self._logs |= self._rollout_log.table(rollout)

    def _log_times(self, step_seconds: float, rollout_seconds: float | None) -> None:
        self._add_metrics({"step_time": step_seconds})
        if rollout_seconds:
            self._add_metrics(self._rollout_log.shares_of(rollout_seconds))

    def _add_metrics(self, metrics: dict[str, float]) -> None:
        for name, value in metrics.items():
            self._metrics["train"][name].append(value)

    # Checkpoints and the saved model

    def _give_up(self, error: TooManyFailures) -> JudgeError:
        self.log({GAVE_UP: 1})
        folder = Path(self.args.output_dir) / f"checkpoint-{self.state.global_step}"
        if any(gather_object([defect(folder)])):
            with changed(self.args, save_only_model=False):
                self.save_checkpoint()
        return JudgeError(
            f"{error} That rollout was not trained on, and the run is saved in {folder}. "
            "The warnings above give the cause. When it is mended, the same command goes on from there."
        )

    def _determine_best_metric(self, metrics: dict[str, float], trial: Any) -> bool:
        """A step without a checkpoint would set a score that a better checkpoint than the best then fails to beat."""
        is_saved = self.control.should_save or self.args.save_strategy == "best"
        return (is_saved or not self.args.load_best_model_at_end) and super()._determine_best_metric(metrics, trial)

    def save_checkpoint(self) -> None:
        self._save_checkpoint(self.model_wrapped, None)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        # Older ones are deleted only once this one is complete. After SIGTERM it is one to go on from.
        only_model = self.args.save_only_model and not self.stopped_by_signal
        with changed(self.args, save_total_limit=None, save_only_model=only_model):
            super()._save_checkpoint(model, trial)
        run = Path(self._get_output_dir(trial))
        folder, state = run / f"checkpoint-{self.state.global_step}", self.producer.state_dict()
        if self._state_before and (self._state_before[0] == self.state.global_step or not self._at_rollout_boundary()):
            # What was drawn for an update that was given up, or a rollout that is not used up, is drawn again.
            state = self._state_before[1]
        on_every_rank(lambda: self._rollout_state.save(folder, state) if self.args.should_save else None)
        self._saving.seal(folder, self._start_verifier())
        if self.args.should_save:
            rotate_checkpoints(str(run), self.args.save_total_limit, self.state.best_model_checkpoint, use_mtime=True)

    def load_checkpoint(self, checkpoint: Path) -> None:
        """With the calls of a resume, but in place, for the check: a second trainer would not fit beside this one."""
        folder = str(checkpoint)
        if self.is_deepspeed_enabled:
            deepspeed_load_checkpoint(self.model_wrapped, folder, not hasattr(self.model, "peft_config"))
        else:
            # A resume has no moments yet, and there may be no room for two sets.
            self.optimizer.state.clear()
            self._load_from_checkpoint(folder, self.model_wrapped if self.is_fsdp_enabled else None)
        self._load_optimizer_and_scheduler(folder)

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """transformers would upload the whole run's folder, and before the checkpoint is complete."""

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        if _internal_call:
            super().save_model(output_dir, _internal_call)
        else:
            self._saving.save_model(output_dir)

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        **card: Any,
    ) -> Any:
        """As in transformers, but only the model, its tokenizer, its card and `tinyv_policy.json` are uploaded."""
        return self._saving.push_to_hub(commit_message, blocking, token, revision, **card)

    def init_hf_repo(self, token: str | None = None) -> None:
        with explaining_a_refused_repository():
            super().init_hf_repo(token)

    def create_model_card(self, model_name: str | None = None, *arguments: Any, **keywords: Any) -> None:
        """TRL's card, with the prompt, the run and its validation."""
        super().create_model_card(model_name or self._saving.model_name, *arguments, **keywords)
        self._saving.add_to_card()

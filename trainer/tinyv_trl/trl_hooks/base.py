"""`HookedGRPOTrainer` turns private methods into a few plain ones for `TinyVGRPOTrainer`."""

import copy
import math
import random
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from transformers import set_seed
from transformers.trainer_utils import TrainOutput, rotate_checkpoints
from trl import GRPOTrainer
from trl.trainer.utils import RepeatSampler

from tinyv.chat_templates import FIXED_DATE
from tinyv.responses import message_text
from tinyv.stop_strings import StopStrings
from tinyv_eval.samples import Completion
from tinyv_trl.config.accumulation import accumulate_in_float32
from tinyv_trl.rollout.stopping import AtStopStrings, ended_at_stop_strings
from tinyv_trl.trl_hooks.skipping import SkippingTrainer


def mixed_seed(*parts: int) -> int:
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


@contextmanager
def own_random_streams(seed: int, device: torch.device) -> Iterator[None]:
    """On a GPU vLLM draws each request's seed from NumPy, so torch's stream is not enough."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            set_seed(seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


class EpochSampler(RepeatSampler):
    """Its order depends on seed and epoch alone. TRL's replays the first epoch's order after a resume."""

    current_epoch: Callable[[], int]

    def __iter__(self) -> Iterator[int]:
        if self.shuffle:
            self.generator.manual_seed(mixed_seed(self.seed, self.current_epoch()))
        yield from super().__iter__()


class HookedGRPOTrainer(SkippingTrainer):
    def __init__(self, *, end_of_turn: int | None, **arguments: Any) -> None:
        # TRL has no setting for this, and copies the stop tokens into every generator as it builds them.
        with patch("trl.trainer.grpo_trainer.get_chat_template_end_of_turn_token_id", return_value=end_of_turn):
            super().__init__(**arguments)
        # Not in `args`, which are saved.
        self.chat_template_kwargs: dict[str, Any] = FIXED_DATE | (self.args.chat_template_kwargs or {})
        self._stop = StopStrings(self.args.stop_strings or [], self._tokenizer)
        if self.use_vllm:
            self.vllm_generation.generation_kwargs |= self._stop.for_vllm()
        accumulate_in_float32(self)

    def train(self, **keywords: Any) -> TrainOutput:
        # TRL sends vLLM the weights when the step has changed. A resume and load_best_model_at_end change them alone.
        self._last_loaded_step = -1
        output = super().train(**keywords)
        self._last_loaded_step = -1
        return output

    def _on_generated(self, rows: list[dict[str, Any]], responses: list[str]) -> None:
        """This rank's share of a rollout has been generated. Log-probabilities come next, and then the rewards."""
        raise NotImplementedError

    def _row_for_rewards(self, row: dict[str, Any]) -> dict[str, Any]:
        """The columns that the reward functions get."""
        raise NotImplementedError

    def _on_rewards(self, rewards: torch.Tensor, completion_ids: list[list[int]]) -> torch.Tensor:
        """The rewards of all ranks' rows, with a column for each reward function, and this rank's completions."""
        raise NotImplementedError

    def _on_advantages(self, advantages: list[float]) -> None:
        """Of all rows since the last call, which may be several rounds'. NaN for a row that is not trained on."""
        raise NotImplementedError

    def _on_checkpoint(self, folder: Path) -> None:
        """Every rank has saved its share, and no older checkpoint has been deleted yet."""
        raise NotImplementedError

    def _at_rollout_boundary(self) -> bool:
        return self._step % self._micro_steps_per_rollout() == 0

    def _add_metrics(self, metrics: dict[str, float]) -> None:
        """For the next training log. They must already be those of all ranks."""
        for name, value in metrics.items():
            self._metrics["train"][name].append(value)

    def _log_alone(self, metrics: dict[str, float]) -> None:
        """Without TRL's pending training metrics and table of completions."""
        super(GRPOTrainer, self).log(metrics)

    def _save_now(self) -> None:
        self._save_checkpoint(self.model_wrapped, None)

    @contextmanager
    def _validating(self) -> Iterator[None]:
        """Sample as validation's settings say, from a random stream that leaves training's alone."""
        temperature, top_p = self.args.validation_temperature, self.args.validation_top_p
        sampling = {"temperature": temperature, "top_p": top_p, "top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0}
        settings: AbstractContextManager[Any]
        if self.use_vllm:
            engine = self.vllm_generation
            keywords = engine.generation_kwargs | sampling
            settings = patch.multiple(engine, generation_kwargs=keywords, return_sampling_mask=False)
        else:
            config = copy.deepcopy(self.generation_config)
            greedy = {"do_sample": False, "temperature": 1.0, "top_p": 1.0, "top_k": None, "min_p": None}
            config.update(**sampling | ({"do_sample": True} if temperature else greedy))
            settings = patch.object(self, "generation_config", config)
        seed = mixed_seed(self.args.seed, self.state.global_step, self._engine_number(), 1)
        with settings, own_random_streams(seed, self.accelerator.device):
            yield

    def _generate_for_validation(self, prompts: list[Any], max_tokens: int) -> list[Completion]:
        """From the live weights, within `_validating`. Every rank must call it, as often as the others."""
        if self.use_vllm:
            self.vllm_generation.generation_kwargs["max_tokens"] = max_tokens
        else:
            self.generation_config.max_new_tokens = max_tokens
        prompt_ids, images, fields = self._tokenize_prompts(prompts)
        completion_ids = self._generate_single_turn(prompt_ids, images, fields, 1)[0]
        return [
            Completion(text, "length" if self._was_cut_off(ids) else "stop", len(ids))
            for text, ids in zip(self._response_texts(prompt_ids, completion_ids), completion_ids, strict=True)
        ]

    def _was_cut_off(self, completion_ids: list[int]) -> bool:
        return completion_ids[-1] not in self.eos_token_ids and not self._stop.reached(completion_ids)

    def _response_texts(self, prompt_ids: list[list[int]], completion_ids: list[list[int]]) -> list[str]:
        return [self._stop.response_text(*ids) for ids in zip(prompt_ids, completion_ids, strict=True)]

    def _reward_names(self) -> list[str]:
        """TRL's, made distinct, as every lambda has one name."""
        names = self.reward_func_names
        return [f"{name}_{place}" if name in names[:place] else name for place, name in enumerate(names)]

    def _engine_number(self) -> int:
        """The ranks of one tensor-parallel engine must draw the same tokens."""
        colocated = self.use_vllm and self.vllm_mode == "colocate"
        return self.accelerator.process_index // (self.vllm_tensor_parallel_size if colocated else 1)

    def _micro_steps_per_rollout(self) -> int:
        return self.args.steps_per_generation * self.num_iterations

    def _send_telemetry(self) -> None:
        """Nothing is reported unless the user asks."""

    def _get_train_sampler(self, dataset: Any = None) -> EpochSampler:
        stock = super()._get_train_sampler(dataset)
        seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        sampler = EpochSampler(
            stock.data_source, stock.mini_repeat_count, stock.batch_size, stock.repeat_count, stock.shuffle, seed
        )
        micro_steps = len(sampler) // self.args.generation_batch_size
        updates_per_epoch = math.ceil(micro_steps / self.args.gradient_accumulation_steps)
        sampler.current_epoch = lambda: self.state.global_step // updates_per_epoch
        return sampler

    def _run_epoch(self, **arguments: Any) -> None:
        # transformers takes a step before it looks at max_steps, so resuming a finished run would lengthen it.
        if self.state.global_step >= self.state.max_steps:
            self.control.should_training_stop = True
            return
        if not self.args.ignore_data_skip:
            # As TRL sets it on a resume. After an epoch whose last update was short, the two would differ.
            self._step = self.state.global_step * self.args.gradient_accumulation_steps
        super()._run_epoch(**arguments)

    def _generate_and_score_completions(self, inputs: list[dict[str, Any]]) -> dict[str, Any]:
        # Colocated vLLM samples from this process's generators, which TRL leaves seeded by the rank alone.
        set_seed(mixed_seed(self.args.seed, self._step // self._micro_steps_per_rollout(), self._engine_number()))
        batch, advantages = self._rollout(inputs)
        self._on_advantages(advantages)
        return batch

    def _rollout(self, inputs: list[dict[str, Any]]) -> tuple[dict[str, Any], list[float]]:
        """This rank's rows to train on, and the advantages of all that was sampled."""
        self._rollout_rows = inputs
        return super()._generate_and_score_completions(inputs), list(self._logs["advantages"])

    def _generate_single_turn(self, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        if not self._stop.strings:
            return super()._generate_single_turn(*arguments, **keywords)
        generate = partial(self.model.generate, stopping_criteria=[AtStopStrings(self._stop)])
        with patch.object(self.model, "generate", generate):
            completion_ids, *per_token = super()._generate_single_turn(*arguments, **keywords)
        ended = ended_at_stop_strings(self._stop, completion_ids)
        return ended, *(rows and [row[: len(ids)] for row, ids in zip(rows, ended, strict=True)] for rows in per_token)

    def _generate(self, prompts: list[Any]) -> tuple[Any, ...]:
        generated = super()._generate(prompts)
        prompt_ids, completion_ids, _, completions = generated[:4]
        if self.tools:
            # What a tool printed is not the policy's answer.
            responses = [message_text(turns[-1]) if turns[-1]["role"] == "assistant" else "" for turns in completions]
        else:
            responses = self._response_texts(prompt_ids, completion_ids)
        self._on_generated(self._rollout_rows, responses)
        return generated

    def _calculate_rewards(self, rows: list[Any], prompts: list[Any], texts: list[Any], ids: list[Any]) -> torch.Tensor:
        rows = [self._row_for_rewards(row) for row in rows]
        return self._on_rewards(super()._calculate_rewards(rows, prompts, texts, ids), ids)

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """transformers would upload the whole run's folder, and before the checkpoint is complete."""

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        with patch.object(self.args, "save_total_limit", None):
            super()._save_checkpoint(model, trial)
        run = Path(self._get_output_dir(trial))
        self.accelerator.wait_for_everyone()
        self._on_checkpoint(run / f"checkpoint-{self.state.global_step}")
        if self.args.should_save:
            rotate_checkpoints(str(run), self.args.save_total_limit, self.state.best_model_checkpoint, use_mtime=True)

"""The one module that touches the private parts of TRL's and transformers' trainers.

`HookedGRPOTrainer` turns them into a few plain methods for `TinyVGRPOTrainer`. Check each of them against the
source before allowing another release of either library.
"""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from transformers import set_seed
from transformers.trainer_utils import rotate_checkpoints
from trl import GRPOTrainer
from trl.trainer.utils import RepeatSampler

from tinyv.responses import message_text, response_text
from tinyv_eval.samples import Completion


def mixed_seed(*parts: int) -> int:
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


class EpochSampler(RepeatSampler):
    """Its order depends on seed and epoch alone. TRL's replays the first epoch's order after a resume."""

    current_epoch: Callable[[], int]

    def __iter__(self) -> Iterator[int]:
        if self.shuffle:
            self.generator.manual_seed(mixed_seed(self.seed, self.current_epoch()))
        yield from super().__iter__()


class HookedGRPOTrainer(GRPOTrainer):
    def __init__(self, *, stop_at_end_of_turn: bool, **arguments: Any) -> None:
        # TRL has no setting for this, and copies the stop tokens into every generator as it builds them.
        stop_tokens: AbstractContextManager[Any] = nullcontext()
        if not stop_at_end_of_turn:
            stop_tokens = patch("trl.trainer.grpo_trainer.get_chat_template_end_of_turn_token_id", return_value=None)
        with stop_tokens:
            super().__init__(**arguments)

    def _on_generated(self, rows: list[dict[str, Any]], responses: list[str]) -> None:
        """This rank's share of a rollout has been generated. Log-probabilities come next, and then the rewards."""
        raise NotImplementedError

    def _on_rewards(self, rewards: torch.Tensor) -> torch.Tensor:
        """The rewards of all ranks' rows, with a column for each reward function."""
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

    def _generate_greedily(self, prompts: list[Any], max_tokens: int) -> list[Completion]:
        """From the live weights. Every rank must call it, as often as the others."""
        if self.use_vllm:
            engine = self.vllm_generation
            greedy: AbstractContextManager[Any] = patch.multiple(
                engine,
                temperature=0.0,
                repetition_penalty=1.0,
                max_completion_length=max_tokens,
                return_sampling_mask=False,
                generation_kwargs=engine.generation_kwargs | {"temperature": 0.0},
            )
        else:
            settings = copy.deepcopy(self.generation_config)
            settings.update(do_sample=False, temperature=1.0, top_p=1.0, top_k=None, min_p=None, repetition_penalty=1.0)
            settings.max_new_tokens = max_tokens
            greedy = patch.object(self, "generation_config", settings)
        with greedy:
            prompt_ids, images, fields = self._tokenize_prompts(prompts)
            completion_ids = self._generate_single_turn(prompt_ids, images, fields, 1)[0]
        return [
            Completion(text, "stop" if ids[-1] in self.eos_token_ids else "length", len(ids))
            for text, ids in zip(self._response_texts(prompt_ids, completion_ids), completion_ids, strict=True)
        ]

    def _response_texts(self, prompt_ids: list[list[int]], completion_ids: list[list[int]]) -> list[str]:
        return [response_text(self._tokenizer, *ids) for ids in zip(prompt_ids, completion_ids, strict=True)]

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
        else:
            super()._run_epoch(**arguments)

    def _generate_and_score_completions(self, inputs: list[dict[str, Any]]) -> dict[str, Any]:
        # Colocated vLLM samples from this process's generators, which TRL leaves seeded by the rank alone.
        # The ranks of one tensor-parallel engine must draw the same tokens.
        colocated = self.use_vllm and self.vllm_mode == "colocate"
        engine = self.accelerator.process_index // (self.vllm_tensor_parallel_size if colocated else 1)
        set_seed(mixed_seed(self.args.seed, self._step // self._micro_steps_per_rollout(), engine))
        self._rollout_rows = inputs
        return super()._generate_and_score_completions(inputs)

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

    def _calculate_rewards(self, *arguments: Any) -> torch.Tensor:
        return self._on_rewards(super()._calculate_rewards(*arguments))

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        with patch.object(self.args, "save_total_limit", None):
            super()._save_checkpoint(model, trial)
        run = Path(self._get_output_dir(trial))
        self.accelerator.wait_for_everyone()
        self._on_checkpoint(run / f"checkpoint-{self.state.global_step}")
        if self.args.should_save:
            rotate_checkpoints(str(run), self.args.save_total_limit, self.state.best_model_checkpoint, use_mtime=True)

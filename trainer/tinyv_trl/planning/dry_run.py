"""Everything that can be known about a run without a GPU or a model's weights."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

from transformers import AutoConfig, AutoTokenizer
from trl import ModelConfig
from yaml.reader import Reader

from tinyv.data.copies import first_problems, problem_count
from tinyv.data.downloads import NotFetched
from tinyv.data.named_sets import NAMED_SETS
from tinyv.data.problems import Problem
from tinyv.options import VerifierOptions
from tinyv.runtime.model_files import check_model_name
from tinyv.runtime.processes import standalone_environment
from tinyv.types import TinyVError
from tinyv_eval.harness.benchmarks import benchmark_keys, load_benchmarks
from tinyv_trl.config.batching import Batching, RunLength, plan_batches, run_length
from tinyv_trl.config.grpo import TinyVGRPOConfig, derived_settings
from tinyv_trl.config.recipes import build
from tinyv_trl.config.run_settings import as_yaml, read_settings
from tinyv_trl.config.skipping import obstacles_to_skipping
from tinyv_trl.data.mixing import HELD_OUT, RecipeData, data_names, holds_out, recipe_data
from tinyv_trl.data.prompts import training_prompts
from tinyv_trl.planning.disk import estimated_sizes, free_bytes, in_units, plan_disk
from tinyv_trl.planning.hardware import planned_hardware
from tinyv_trl.planning.memory import Hardware, estimate_memory, trained_weights
from tinyv_trl.planning.preflight import (
    check_best_metric,
    check_context,
    check_training_problems,
    check_validation_is_possible,
    context_length,
    longest_validation_prompt,
    missing_libraries,
    prompt_lengths,
    rollout_context,
    rows_that_fit,
)
from tinyv_trl.planning.reward_trial import try_rewards
from tinyv_trl.planning.screening import check_decontamination_is_possible, screen, screening_report
from tinyv_trl.rewards.reward_list import RewardList, rewards_of_recipe
from tinyv_trl.rollout.grading import Grading
from tinyv_trl.rollout.rounds import most_rollouts_sampled
from tinyv_trl.run.launch import check_output_folder

Loaded = TypeVar("Loaded")


def dry_run(
    config: str | None, flags: list[str], accelerate_config: str | None, devices: int | None, gpu_gib: float | None
) -> None:
    """Prints YAML that is itself a recipe, with the plan as its closing comments."""
    if os.environ.get("RANK", "0") != "0":
        return
    settings = read_settings(config, flags)
    hardware = planned_hardware(accelerate_config, devices, gpu_gib)
    batching = plan_batches(settings, hardware.devices)
    resolved = settings | _checked_by_trl(settings, batching) | derived_settings(settings, batching)
    done = check_output_folder(settings)
    rewards = RewardList(rewards_of_recipe(settings["reward_funcs"]), settings, Grading())
    plan = Plan(resolved, hardware, batching)
    lines = [*plan.work(), *plan.validation(), *plan.data_report, *plan.rewards(rewards), *plan.memory()]
    lines += [*plan.disk(done), *plan.first_prompt()]
    lines += [f"WARNING: {warning}" for warning in plan.warnings]
    print(as_yaml(resolved))
    print("\n".join(f"# {line}" for line in "\n".join(lines).splitlines()))


class Plan:
    def __init__(self, settings: dict[str, Any], hardware: Hardware, batching: Batching) -> None:
        self._settings, self._hardware, self._batching = settings, hardware, batching
        self.warnings = missing_libraries(settings)
        self.data_report: list[str] = []
        self._policy = self._at_hand(AutoConfig, "model_name_or_path")
        self._tokenizer = self._policy and self._at_hand(AutoTokenizer, "model_name_or_path")
        self._context = self._policy and context_length(self._policy)
        self._prompts = training_prompts(settings, [])
        self._validation_sets: dict[str, list[Problem]] = {}
        self._length: RunLength | None = None

    def work(self) -> list[str]:
        settings, batching = self._settings, self._batching
        lines = [
            f"Plan for {batching.devices} device(s)",
            f"  A rollout: {batching.prompts_per_rollout} prompts x {settings['num_generations']} samples "
            f"= {batching.rows_per_rollout} rows, for {batching.updates_per_rollout:g} update(s)",
            f"  An update: {batching.rows_per_update} rows = {batching.devices} device(s) x "
            f"{settings['per_device_train_batch_size']} rows x {batching.accumulation_steps} accumulation steps",
        ]
        problems = len(self._problems() or ())
        length = run_length(settings, batching, problems)
        if problems:
            lines.append(
                f"  An epoch: {problems} problems, {problems // batching.prompts_per_rollout} rollouts, "
                f"{length.steps_per_epoch} steps. The run has {length.steps / length.steps_per_epoch:.3g} epochs"
            )
        if length.steps:
            self._length = length
            samples = length.rollouts * batching.rows_per_rollout
            lines.append(f"  In all: {length.steps} steps, {length.rollouts} rollouts, {samples} samples")
        if settings["dynamic_sampling"]:
            most = most_rollouts_sampled(settings["dynamic_sampling_rounds"])
            lines.append(f"  Dynamic sampling draws up to {most} times as many problems and samples")
        if obstacles := obstacles_to_skipping(settings):
            lines.append(f"  Rows with advantage 0 are not skipped: {'; '.join(obstacles)}")
        return lines

    def validation(self) -> list[str]:
        settings = self._settings
        keys = [*(benchmark_keys(names).values() if (names := settings["validation_benchmarks"]) else ())]
        keys += [HELD_OUT] if holds_out(settings) else []
        check_decontamination_is_possible(settings, bool(keys))
        if not keys:
            check_validation_is_possible(settings)
            return []
        check_best_metric(settings, keys)
        sets = {name: first_problems(rows, settings["validation_limit"]) for name, rows in self._whole_sets.items()}
        if self._tokenizer:
            context = rollout_context(settings, self._context)
            longest_validation_prompt(self._prompts.prompting, sets, self._tokenizer, context)
        self._validation_sets = sets
        return [f"  Validation: {name}, {problem_count(problems)} problems" for name, problems in sets.items()]

    def rewards(self, rewards: RewardList) -> list[str]:
        if self._prompts.problems:
            return try_rewards(rewards, self._prompts, self._tokenizer, self._settings["num_generations"])
        if len(rewards.functions) > 1:
            self.warnings.append("Without the data, reward_funcs were not tried.")
        return []

    def first_prompt(self) -> list[str]:
        if not self._prompts.problems:
            return []
        self.warnings += self._prompts.differences(self._validation_sets)
        prompt = self._prompts.prompts[0]
        seen = self._prompts.prompting.as_seen(prompt, self._tokenizer) if self._tokenizer else str(prompt)
        # YAML allows no control character, even in a comment.
        seen = Reader.NON_PRINTABLE.sub(lambda found: ascii(found[0])[1:-1], seen)
        return ["The first prompt", *(f"  {line}" for line in seen.splitlines())]

    def memory(self) -> list[str]:
        options = VerifierOptions.of(self._settings)
        local_judge = options.uses_judge and not options.verifier_url
        judge = self._at_hand(AutoConfig, "verifier_model") if local_judge else None
        if self._policy is None:
            return []
        estimate = estimate_memory(self._settings, self._hardware, self._policy, judge)
        self.warnings += estimate.warnings
        return [
            f"Memory on each GPU of {self._hardware.gpu_gib:g} GiB with {self._hardware.sharding}, roughly",
            *(f"  {name:<24}{gib:6.1f} GiB" for name, gib in estimate.gib.items() if gib),
            f"  {'at the peak':<24}{estimate.peak_gib:6.1f} GiB{', without the judge' * (local_judge and not judge)}",
        ]

    def disk(self, steps_done: int) -> list[str]:
        settings, run = self._settings, Path(self._settings["output_dir"])
        if not (self._policy and self._length):
            free = in_units(free_bytes(run))
            return ["The disk", f"  {free} is free in {run}. What the run writes depends on the model and the data."]
        sizes = estimated_sizes(
            settings, *trained_weights(settings, self._hardware, self._policy), self._hardware.sharding
        )
        plan = plan_disk(settings, replace(self._length, done=steps_done), sizes)
        self.warnings += [plan.shortage] if plan.shortage else []
        return ["The disk", f"  {plan.summary}"]

    def _problems(self) -> list[Problem] | None:
        settings = self._settings
        problems = self._recipe_data and self._recipe_data.problems
        longest = settings["max_prompt_length"] or 1
        self._prompts = prompts = training_prompts(settings, problems or [])
        if problems and self._tokenizer:
            lengths = prompt_lengths(prompts.prompting, prompts.prompts, self._tokenizer)
            rows = rows_that_fit(lengths, settings["max_prompt_length"])
            problems, longest = [problems[row] for row in rows], max((lengths[row] for row in rows), default=1)
        if problems:
            problems = self._screened(problems)
        if problems is not None:
            check_training_problems(settings, problems, self._batching.prompts_per_rollout)
        check_context(settings, longest, self._context)
        return problems

    def _screened(self, problems: list[Problem]) -> list[Problem]:
        screening = screen(problems, self._whole_sets, self._settings)
        self.data_report = [
            "The data",
            *(f"  {line}" for line in screening_report(screening, problems, self._settings)),
        ]
        return [problems[row] for row in screening.kept]

    @cached_property
    def _recipe_data(self) -> RecipeData | None:
        return self._data(data_names(self._settings), partial(recipe_data, self._settings))

    @cached_property
    def _whole_sets(self) -> dict[str, list[Problem]]:
        """The validation sets that can be had here, before `validation_limit`."""
        names, instruction = self._settings["validation_benchmarks"], self._settings["instruction"]
        sets: dict[str, list[Problem]] = {}
        for name in benchmark_keys(names) if names else ():
            loaded = self._data([name], partial(load_benchmarks, [name], instruction=instruction)) or {}
            sets |= {benchmark_keys(names)[name]: problems for problems in loaded.values()}
        return sets | (self._recipe_data.held_out if self._recipe_data else {})

    def _data(self, names: list[str], load: Callable[[], Loaded]) -> Loaded | None:
        """A published set that can't be fetched here is no fault of the recipe."""
        try:
            return load()
        except TinyVError as error:
            if not (isinstance(error, NotFetched) and NAMED_SETS.keys() & names):
                raise
            self.warnings.append(f"{', '.join(names)} was not checked. {error}")
            return None

    def _at_hand(self, loader: Any, setting: str) -> Any:
        name = self._settings[setting]
        revision = self._settings["model_revision"] if setting == "model_name_or_path" else None
        try:
            check_model_name(setting, name)
            return loader.from_pretrained(
                name, revision=revision, local_files_only=True, trust_remote_code=self._settings["trust_remote_code"]
            )
        except TinyVError as error:
            self.warnings.append(f"{error} The run needs it.")
        except (OSError, ValueError):
            self.warnings.append(
                f"{name} is not on this machine, so its lengths, memory and checkpoints were not checked. "
                "`tinyv download RECIPE --no_weights` fetches what is needed."
            )
        return None


def _checked_by_trl(settings: dict[str, Any], batching: Batching) -> dict[str, Any]:
    """Build the config as the only process of a CPU run. Returns the defaults that building it settles."""
    alone = {
        **dict.fromkeys(
            ["prompts_per_rollout", "rows_per_update", "steps_per_generation", "tf32", "deepspeed", "fsdp"]
        ),
        "use_cpu": True,
        "ddp_backend": None,
        "vllm_tensor_parallel_size": 1,
        "gradient_accumulation_steps": batching.accumulation_steps * batching.devices,
        "generation_batch_size": batching.rows_per_rollout,
        "bf16": not (settings["fp16"] or settings["use_cpu"]) if settings["bf16"] is None else settings["bf16"],
    }
    build(ModelConfig, settings)
    with patch.dict(os.environ, standalone_environment(), clear=True):
        config = build(TinyVGRPOConfig, settings | alone)
    settled = ("verifier_setup", "verifier_model", "bf16", "gradient_checkpointing", "eval_steps", "eval_strategy")
    return {name: getattr(value := getattr(config, name), "value", value) for name in settled}

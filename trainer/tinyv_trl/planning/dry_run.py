"""Everything that can be known about a run without a GPU or a model's weights."""

import os
from collections.abc import Iterator
from pathlib import Path

from accelerate.utils import clear_environment
from transformers import AutoConfig
from yaml.reader import Reader

from tinyv.data.copies import problem_count
from tinyv.runtime.processes import standalone_environment
from tinyv_trl.config.batching import RunLength, run_length
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.config.run_settings import Recipe, as_yaml, default_settings
from tinyv_trl.config.skipping import Obstacles
from tinyv_trl.data.training_data import TrainingData, from_pretrained
from tinyv_trl.planning.hardware import Hardware
from tinyv_trl.planning.memory import Memory
from tinyv_trl.planning.reward_trial import try_rewards
from tinyv_trl.rollout.producer import most_rollouts_sampled
from tinyv_trl.run.disk import DiskPlan, estimated_sizes, free_bytes, in_units
from tinyv_trl.run.identity import Identity
from tinyv_trl.run.launch import trainer_inputs
from tinyv_trl.run.preparation import Preparation, resolved_settings

# What building the config settles, or the number of devices.
_DERIVED = (
    *("verifier_setup", "verifier_model", "bf16", "gradient_checkpointing", "eval_steps", "eval_strategy"),
    *("gradient_accumulation_steps", "generation_batch_size", "steps_per_generation", "vllm_tensor_parallel_size"),
)


def dry_run(recipe: Recipe, hardware: Hardware, *, all_settings: bool) -> None:
    """Prints YAML that is itself a recipe, with the plan as its opening comments."""
    environment = standalone_environment()
    with clear_environment():
        os.environ.update(environment)
        args = _as_one_process(recipe, hardware.devices)
        # YAML allows no control character, even in a comment.
        plan = Reader.NON_PRINTABLE.sub(lambda found: ascii(found[0])[1:-1], "\n".join(_plan(recipe, args, hardware)))
    settings, usual = resolved_settings(recipe, args), default_settings()
    if all_settings:
        settings |= {name: getattr(value := getattr(args, name), "value", value) for name in _DERIVED}
    else:
        settings = {name: value for name, value in settings.items() if value != usual[name]}
    print("\n".join(f"# {line}" for line in plan.splitlines()), as_yaml(settings), sep="\n\n", end="")


def _as_one_process(recipe: Recipe, devices: int) -> TinyVGRPOConfig:
    """TRL checks the settings as those of a run on one CPU, and they then get the sizes of the planned launch."""
    batching = recipe.batching(devices)
    args = recipe.arguments(
        **dict.fromkeys(["prompts_per_rollout", "rows_per_update", "steps_per_generation"]),
        **dict.fromkeys(["tf32", "deepspeed", "fsdp", "ddp_backend"]),
        use_cpu=True,
        vllm_tensor_parallel_size=1,
        gradient_accumulation_steps=batching.accumulation_steps * devices,
        generation_batch_size=batching.rows_per_rollout,
    )
    asked = recipe.unchecked
    args.vllm_tensor_parallel_size = asked.vllm_tensor_parallel_size
    args.bf16 = not (asked.fp16 or asked.use_cpu) if asked.bf16 is None else asked.bf16
    args.fit_to(batching)
    return args


def _plan(recipe: Recipe, args: TinyVGRPOConfig, hardware: Hardware) -> Iterator[str]:
    warnings: list[str] = []
    prepared = Preparation(args, **trainer_inputs(recipe, args, warnings.append), absent=warnings.append)
    data, judge = prepared.data, None
    if local_judge := args.uses_judge and not args.verifier_url:
        judge = from_pretrained(AutoConfig, "verifier_model", str(args.judge_name), None, args, warnings.append)
    start, notes = Identity(prepared).foresee(judge_is_here=bool(judge) or not local_judge)
    length = run_length(args, len(data.problems), start.step)
    warnings += [*notes, *data.warnings()]

    yield from _work(args, length, len(data.problems))
    yield from _validation(args, length, data)
    if data.problems:
        yield from _section("The data", data.findings())
        yield from try_rewards(prepared.rewards, data, args.num_generations)
    elif len(prepared.rewards.functions) > 1:
        warnings.append("Without the data, reward_funcs were not tried.")
    run = Path(args.output_dir)
    disk = f"{in_units(free_bytes(run))} is free in {run}. What the run writes depends on the model and the data."
    if data.model_config:
        memory = Memory(args, recipe.model, hardware, data.model_config, judge, data.longest_prompt)
        title = f"Memory on each GPU of {hardware.gpu_gib:g} GiB with {hardware.sharding}, roughly"
        yield from _section(title + ", without the judge" * (local_judge and not judge), memory.lines())
        warnings += memory.warnings()
        if length.steps:
            plan = DiskPlan(args, length, estimated_sizes(args, *memory.trained_weights, hardware.sharding))
            disk, warnings = plan.summary, warnings + plan.shortages
    yield from _section("The disk", [disk])
    yield from _section("The first prompt", data.first_prompt.splitlines()) if data.problems else ()
    yield from (f"WARNING: {warning}" for warning in warnings)


def _work(args: TinyVGRPOConfig, length: RunLength, problems: int) -> Iterator[str]:
    batching = length.batching
    yield f"Plan for {batching.devices} device(s)"
    yield (
        f"  A rollout: {batching.prompts_per_rollout} prompts x {args.num_generations} samples "
        f"= {batching.rows_per_rollout} rows, for {batching.updates_per_rollout:g} update(s)"
    )
    shares = f"{args.per_device_train_batch_size} rows x {batching.accumulation_steps} accumulation steps"
    if tokens := args.max_tokens_per_micro_batch:
        shares = f"micro-batches of up to {tokens} tokens"
    yield f"  An update: {batching.rows_per_update} rows = {batching.devices} device(s) x {shares}"
    if problems:
        yield (
            f"  An epoch: {problems} problems, {problems // batching.prompts_per_rollout} rollouts, "
            f"{length.steps_per_epoch} steps. The run has {length.steps / length.steps_per_epoch:.3g} epochs"
        )
    if length.steps:
        left = f"From step {length.done} on" if length.done else "In all"
        yield f"  {left}: {length.steps_left} steps, {length.rollouts} rollouts, {length.rows} samples"
    if args.dynamic_sampling:
        most = most_rollouts_sampled(args.dynamic_sampling_rounds)
        yield f"  Dynamic sampling draws up to {most} times as many problems and samples"
    if obstacles := Obstacles(args, args.router_aux_loss_coef).to_skipping:
        yield f"  Rows with advantage 0 are not skipped: {obstacles}"


def _validation(args: TinyVGRPOConfig, length: RunLength, data: TrainingData) -> Iterator[str]:
    sets = {name: problems for name, problems in data.validation.sets.items() if problems}
    yield from (f"  Validation: {name}, {problem_count(problems)} problems" for name, problems in sets.items())
    if sets and length.rows:
        times, rows = length.validations(args), sum(map(len, sets.values())) * args.validation_samples
        share = times * rows * args.validation_tokens / (length.rows * args.max_completion_length)
        yield (
            f"  Validation runs {times} time(s), on {rows} samples of up to {args.validation_tokens} tokens. "
            f"At full length that is {share:.0%} of the tokens that training generates"
        )


def _section(title: str, lines: list[str]) -> list[str]:
    return [title, *(f"  {line}" for line in lines)]

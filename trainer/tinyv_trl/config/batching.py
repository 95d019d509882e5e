"""From prompts per rollout and rows per update to TRL's settings, for any number of devices."""

import math
from dataclasses import dataclass

from trl import GRPOConfig

from tinyv.types import TinyVError

_COUNTS = (
    *("prompts_per_rollout", "rows_per_update", "num_generations", "num_iterations", "per_device_train_batch_size"),
    *("gradient_accumulation_steps", "generation_batch_size", "steps_per_generation", "vllm_tensor_parallel_size"),
)


@dataclass(frozen=True)
class Batching:
    devices: int
    prompts_per_rollout: int
    rows_per_rollout: int
    rows_per_update: int
    accumulation_steps: int
    updates_per_rollout: float


@dataclass(frozen=True)
class RunLength:
    """`done` of the `steps` are in a checkpoint already."""

    batching: Batching
    steps: int
    steps_per_epoch: int
    done: int = 0

    @property
    def steps_left(self) -> int:
        return max(self.steps - self.done, 0)

    @property
    def rollouts(self) -> int:
        """Those that are still to come, as are `rows`, `validations` and `saves`."""
        return math.ceil(self.steps_left / self.batching.updates_per_rollout)

    @property
    def rows(self) -> int:
        return self.rollouts * self.batching.rows_per_rollout

    def validations(self, args: GRPOConfig) -> int:
        return len(self._due(args.eval_strategy, args.eval_steps)) + bool(args.eval_on_start and not self.done)

    def saves(self, args: GRPOConfig) -> int:
        if args.save_strategy == "best":
            return len(self._due(args.eval_strategy, args.eval_steps))
        # A save waits for the end of its rollout.
        updates = self.batching.updates_per_rollout
        return len({math.ceil(step / updates) for step in self._due(args.save_strategy, args.save_steps)})

    def _due(self, strategy: str, interval: float | None) -> list[int]:
        """The steps still to come after which transformers saves, or validates, with these two settings."""
        if strategy == "no":
            return []
        if strategy == "epoch":
            interval = self.steps_per_epoch
        every = math.ceil(interval * self.steps if interval < 1 else interval) if interval else self.steps
        return [step for step in [*range(every, self.steps, every), self.steps] if step > self.done]


def run_length(args: GRPOConfig, problems: int, done: int = 0) -> RunLength:
    batching = args.batching
    per_epoch = math.ceil(problems // batching.prompts_per_rollout * batching.updates_per_rollout)
    steps = args.max_steps if args.max_steps > 0 else math.ceil(args.num_train_epochs * per_epoch)
    return RunLength(batching, steps, per_epoch, done)


def plan_batches(args: GRPOConfig, devices: int) -> Batching:
    for name in _COUNTS:
        if (count := getattr(args, name)) is not None and count < 1:
            raise TinyVError(f"{name} is {count}, and must be at least 1.")
    samples = args.num_generations
    if samples is None or samples < 2:
        raise TinyVError(f"num_generations is {samples}. GRPO compares samples of a prompt, so it needs at least 2.")
    per_device = args.per_device_train_batch_size
    at_once = per_device * devices
    at_once_in_words = f"{at_once} (per_device_train_batch_size {per_device} x {devices} devices)"

    accumulation = args.gradient_accumulation_steps
    update_rows = args.rows_per_update or at_once * accumulation
    if update_rows % at_once:
        raise TinyVError(f"rows_per_update is {update_rows}, and must be a multiple of {at_once_in_words}.")
    if accumulation not in (1, update_rows // at_once):
        raise TinyVError(
            f"rows_per_update {update_rows} means {update_rows // at_once} accumulation steps on {devices} devices, "
            f"but gradient_accumulation_steps is {accumulation}. Set only one of the two."
        )

    rollout_rows = _rollout_rows(args, at_once) or update_rows
    if rollout_rows % samples:
        raise TinyVError(f"A rollout has {rollout_rows} rows, which is not a multiple of num_generations {samples}.")
    rollout_in_words = f"A rollout has {rollout_rows} rows ({rollout_rows // samples} prompts x {samples} samples)"
    if rollout_rows % at_once:
        raise TinyVError(f"{rollout_in_words}, which is not a multiple of {at_once_in_words}.")
    trained_rows = rollout_rows * args.num_iterations
    if trained_rows % update_rows and update_rows % trained_rows:
        raise TinyVError(f"{rollout_in_words}, which updates of {update_rows} rows do not divide evenly.")
    return Batching(
        devices, rollout_rows // samples, rollout_rows, update_rows, update_rows // at_once, trained_rows / update_rows
    )


def _rollout_rows(args: GRPOConfig, at_once: int) -> int | None:
    units = {
        "prompts_per_rollout": args.num_generations,
        "generation_batch_size": 1,
        "steps_per_generation": at_once,
    }
    stated = {name: getattr(args, name) * rows for name, rows in units.items() if getattr(args, name)}
    if len(set(stated.values())) > 1:
        claims = " and ".join(f"{name} {rows // units[name]} means {rows} rows" for name, rows in stated.items())
        raise TinyVError(f"The size of a rollout is set twice: {claims}. Set only one.")
    return next(iter(stated.values()), None)

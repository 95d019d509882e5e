"""The shipped recipes for one GPU, cut to two steps of one group each."""

from gpu.sizes import RECIPE_CHANGES
from support.stand_in import write_sums
from support.toy_task import as_flags


def two_steps(policy, folder, **changes):
    """Flags that leave the lengths, micro-batch, precision and adapter as the recipe has them."""
    settings = {
        "model_name_or_path": policy,
        "dataset_name": write_sums(folder / "sums.jsonl"),
        "output_dir": folder / "run",
        "instruction": "",
        "reward_funcs": ["gpu.made_up:every_other_row"],
        "prompts_per_rollout": 1,
        "rows_per_update": 8,
        "max_steps": 2,
        "validation_benchmarks": [],
        "eval_on_start": False,
        "save_strategy": "no",
        "disable_tqdm": True,
    }
    return as_flags(settings | RECIPE_CHANGES | changes)

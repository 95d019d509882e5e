"""A short line for each step on the console. metrics.jsonl and `report_to` get all the metrics."""

from collections.abc import Mapping
from typing import Any

from tqdm.auto import tqdm
from transformers import ProgressCallback

from tinyv_eval.engines.run_models import validated_sets

_SHOWN = {
    "reward": "reward {:.3f}",
    "tinyv/judge_rescued": "rescued {:.0%}",
    "tinyv/groups_with_gradient": "useful groups {:.0%}",
    "completions/mean_length": "tokens {:.0f}",
    "completions/clipped_ratio": "cut off {:.0%}",
    "entropy": "entropy {:.3g}",
    "grad_norm": "gradient {:.3g}",
    "train_runtime": "trained for {:.0f} s",
}


def short_line(state: Any, logs: Mapping[str, Any]) -> str | None:
    parts = [words.format(float(logs[name])) for name, words in _SHOWN.items() if logs.get(name) is not None]
    parts += [
        f"{name} {logs[f'eval_{name}_accuracy']:.1%} (rule {logs[f'eval_{name}_rule_accuracy']:.1%})"
        for name in validated_sets(logs)
        if logs.get(f"eval_{name}_accuracy") is not None
    ]
    return "  ".join([f"step {state.global_step}/{state.max_steps}", *parts]) if parts else None


class ShortProgress(ProgressCallback):
    """Takes the place of transformers' progress bar, and with `disable_tqdm` of its printer."""

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.current_step = 0
        if state.is_world_process_zero:
            self.training_bar = tqdm(total=state.max_steps, dynamic_ncols=True, disable=args.disable_tqdm)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        if state.is_world_process_zero and (line := short_line(state, logs)):
            tqdm.write(line)

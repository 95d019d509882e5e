"""From `reward_funcs` and `reward_weights` to the list that TRL gets, in which TinyV's reward is always the first."""

import pkgutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tinyv.types import TinyVError
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.config.rewards import NAMES, OURS
from tinyv_trl.rewards.named_rewards import NamedReward
from tinyv_trl.rollout.grading import Grading


class RewardList:
    """`given` holds names, and whatever TRL takes as a reward function."""

    def __init__(self, given: Any, args: TinyVGRPOConfig) -> None:
        self.grading = grading = Grading()
        listed = _as_list(given)
        if repeated := [name for name in NAMES if listed.count(name) > 1]:
            raise TinyVError(f"reward_funcs has {repeated[0]} more than once.")
        self._lists_ours = OURS in listed
        self._place = listed.index(OURS) if self._lists_ours else 0
        self.functions = [grading] + [
            NamedReward(entry, args, grading) if entry in NAMES else entry for entry in listed if entry != OURS
        ]
        weights = args.reward_weights
        if weights is not None and len(weights) != len(self.functions):
            order = "" if self._lists_ours else "TinyV's weight first, then "
            raise TinyVError(
                f"reward_weights has {len(weights)} entries, and needs {len(self.functions)}: "
                f"{order}one for each of reward_funcs."
            )
        self.weights: list[float] = self._ours_first(weights or [1.0] * len(self.functions))

    def processing_classes(self, given: Any) -> list[Any] | None:
        """`given` has one for each of `reward_funcs`."""
        if not given:
            return None
        return self._ours_first(_as_list(given)) if self._lists_ours else [None, *_as_list(given)]

    def _ours_first(self, values: Sequence[Any]) -> list[Any]:
        return [values[self._place], *values[: self._place], *values[self._place + 1 :]]


def rewards_of_recipe(names: Sequence[str] | None) -> list[str | Callable[..., Any]]:
    """A name stays as it is, and a `module:function` is imported."""
    # `tinyv train` should find a module in the working folder, as `python train.py` does.
    sys.path.append(str(Path.cwd()))
    return [name if name in NAMES else _imported(name) for name in names or []]


def _imported(name: str) -> Callable[..., Any]:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise TinyVError(
            f"reward_funcs has {name!r}, which is no module:function that can be imported: {error}"
        ) from None


def _as_list(given: Any) -> list[Any]:
    return [] if given is None else given if isinstance(given, list) else [given]

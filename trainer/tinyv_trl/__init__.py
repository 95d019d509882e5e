"""GRPO with TinyV rewards, on TRL."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tinyv_trl.config.grpo import TinyVGRPOConfig
    from tinyv_trl.rewards.reward import TinyVReward
    from tinyv_trl.trainer import TinyVGRPOTrainer

__all__ = ["TinyVGRPOConfig", "TinyVGRPOTrainer", "TinyVReward"]
_MODULES = {"TinyVGRPOConfig": "config.grpo", "TinyVGRPOTrainer": "trainer", "TinyVReward": "rewards.reward"}


def __getattr__(name: str) -> Any:
    # Importing TRL takes seconds, which a command's help should not wait for.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

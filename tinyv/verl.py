"""The name under which verl's `reward.custom_reward_function` finds us: `pkg://tinyv.verl`, or this file's path."""

from tinyv.integrations.verl import compute_score, compute_score_batch

__all__ = ["compute_score", "compute_score_batch"]

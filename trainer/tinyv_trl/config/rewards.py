"""The rewards that have a name, and their arguments, as open-r1 calls them."""

from collections.abc import Sequence
from dataclasses import dataclass

from tinyv.runtime.declarations import COUNT, NOT_NEGATIVE, Options, Range, option, suggestion

OURS = "accuracy"
NAMES = (OURS, "format", "tag_count", "cosine", "length", "repetition_penalty", "soft_overlong_punishment")


@dataclass
class RewardOptions(Options):
    """The named rewards. Lengths are in tokens."""

    cosine_max_len: int | None = option(None, "Where the cosine ends. Default: max_completion_length.", COUNT)
    cosine_max_value_correct: float = option(1.0, "For the shortest right completion.")
    cosine_min_value_correct: float = option(0.5, "For the longest right completion.")
    cosine_max_value_wrong: float = option(-0.5, "For the longest wrong completion.")
    cosine_min_value_wrong: float = option(0.0, "For the shortest wrong completion.")
    repetition_n_grams: int = option(3, "Repeated runs of this many tokens are penalized.", COUNT)
    repetition_max_penalty: float = option(
        -1.0, "For a completion that only repeats itself.", Range(lambda x: x <= 0, "0 or less")
    )
    max_completion_len: int | None = option(
        None, "Where soft_overlong_punishment reaches -1. Default: max_completion_length.", COUNT
    )
    soft_punish_cache: int | None = option(
        None, "The tokens before that over which it grows. Default: a quarter of max_completion_len.", NOT_NEGATIVE
    )


def unknown_rewards(names: Sequence[str]) -> list[str]:
    """A sentence for each that is neither one of the names nor the path to a function."""
    return [
        f"reward_funcs has {name!r}, which is no module:function and none of {', '.join(NAMES)}."
        + suggestion(name, NAMES)
        for name in names
        if name not in NAMES and not {":", "."} & set(name)
    ]

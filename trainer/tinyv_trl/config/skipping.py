"""The settings under which a row with advantage 0 still changes the update."""

from trl import GRPOConfig

from tinyv.types import TinyVError

# What each loss divides a micro-batch's sum by: its rows, its tokens, or the tokens of the whole rollout.
LOSS_DIVISORS = {
    **dict.fromkeys(["grpo", "sapo", "dr_grpo", "luspo"], "rows"),
    "bnpo": "tokens",
    **dict.fromkeys(["dapo", "cispo", "vespo"], "rollout"),
}


def obstacles_to_skipping(args: GRPOConfig) -> list[str]:
    optimizer = getattr(args.optim, "value", args.optim)
    found = {
        f"beta is {args.beta}, and the KL term gives every row a gradient": args.beta,
        "entropy_coef or use_adaptive_entropy is set, and the entropy term gives every row a gradient": (
            args.entropy_coef or args.use_adaptive_entropy
        ),
        "top_entropy_quantile takes its threshold from all rows": args.top_entropy_quantile < 1,
        "router_aux_loss_coef is set, and the router's loss gives every row a gradient": (args.router_aux_loss_coef),
        f"the divisor of loss_type {args.loss_type} is not known": args.loss_type not in LOSS_DIVISORS,
        f"optim {optimizer} takes a step in every backward pass": optimizer in ("lomo", "adalomo"),
        "tensor-parallel ranks must train on the same rows": getattr(args.parallelism_config, "tp_enabled", False),
    }
    return [reason for reason, holds in found.items() if holds]


def check_skipping(asked: bool | None, obstacles: list[str]) -> None:
    if asked and obstacles:
        raise TinyVError(
            f"skip_zero_advantage would change the update: {'; '.join(obstacles)}. "
            "Change that, or leave skip_zero_advantage unset."
        )

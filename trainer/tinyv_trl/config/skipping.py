"""The settings under which a row with advantage 0 still changes the update, or so does packing the rows anew."""

from typing import TYPE_CHECKING

from trl import GRPOConfig

from tinyv.types import TinyVError

if TYPE_CHECKING:
    from tinyv_trl.config.grpo import TinyVGRPOConfig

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


def check_token_budget(args: "TinyVGRPOConfig", router_loss: float | None) -> None:
    """A KL or an entropy term is no obstacle here, as it is a sum over the rows."""
    found = {
        "top_entropy_quantile takes its threshold from a micro-batch": args.top_entropy_quantile < 1,
        f"router_aux_loss_coef is {router_loss}, and the router's loss is that of a micro-batch": router_loss,
        "a LOMO optimizer takes a step for each micro-batch": args.optim in ("lomo", "adalomo"),
    }
    if args.max_tokens_per_micro_batch and (reasons := [reason for reason, holds in found.items() if holds]):
        raise TinyVError(
            f"max_tokens_per_micro_batch would change the update: {'; '.join(reasons)}. Change that, or leave it unset."
        )

"""When rows with advantage 0 may be skipped, and the rows be packed anew, without changing the update."""

import logging
from typing import TYPE_CHECKING, Any

import torch

from tinyv.types import TinyVError

if TYPE_CHECKING:
    from tinyv_trl.config.grpo import TinyVGRPOConfig

logger = logging.getLogger(__name__)

# What each loss divides a micro-batch's sum by: its rows, its tokens, or the tokens of the whole rollout.
LOSS_DIVISORS = {
    **dict.fromkeys(["grpo", "sapo", "dr_grpo", "luspo"], "rows"),
    "bnpo": "tokens",
    **dict.fromkeys(["dapo", "cispo", "vespo"], "rollout"),
}
NEED_OUR_ROLLOUTS = ("dynamic_sampling", "stop_repetition", "stop_strings", "max_tokens_per_micro_batch")
LEFT_TO_TRL = "tools, environments, images or tensor-parallel training"


class Obstacles:
    """What stands against skipping and packing. A setting that asks for one all the same is refused.

    The settings are checked alone as they are made, and again with what the trainer knows of the model and the data.
    """

    def __init__(self, args: "TinyVGRPOConfig", router_loss: float | None, needs_trl: bool = False) -> None:
        self._asked = args.skip_zero_advantage
        self.left_to_trl = needs_trl or getattr(args.parallelism_config, "tp_enabled", False)
        if self.left_to_trl and (asked := [name for name in NEED_OUR_ROLLOUTS if getattr(args, name)]):
            raise TinyVError(f"{asked[0]} does not work with {LEFT_TO_TRL}.")
        optimizer = getattr(args.optim, "value", args.optim)
        to_packing = {
            "top_entropy_quantile takes its threshold from a micro-batch": args.top_entropy_quantile < 1,
            f"router_aux_loss_coef is {router_loss}, and the router's loss is that of a micro-batch": router_loss,
            f"the divisor of loss_type {args.loss_type} is not known": args.loss_type not in LOSS_DIVISORS,
            f"optim {optimizer} takes a step for each micro-batch": optimizer in ("lomo", "adalomo"),
            f"rows with {LEFT_TO_TRL} can't be packed": self.left_to_trl,
        }
        # These two terms are sums over the rows, in whatever micro-batches.
        to_skipping = to_packing | {
            f"beta is {args.beta}, and the KL term gives every row a gradient": args.beta,
            "entropy_coef or use_adaptive_entropy is set, and the entropy term gives every row a gradient": (
                args.entropy_coef or args.use_adaptive_entropy
            ),
        }
        for name, found in {"skip_zero_advantage": to_skipping, "max_tokens_per_micro_batch": to_packing}.items():
            if getattr(args, name) and (reasons := _that_hold(found)):
                raise TinyVError(f"{name} would change the update: {reasons}. Change that, or leave it unset.")
        self.to_skipping = _that_hold(to_skipping)

    def skips_rows(self, model: Any, own_loss: str | None) -> bool:
        """`own_loss` names a subclass that computes the loss in a way of its own."""
        if self._asked is not None:
            return self._asked
        rates = [each.p for each in model.modules() if isinstance(each, torch.nn.Dropout)]
        rates += [getattr(each, "attention_dropout", None) for each in model.modules()]
        # Where the update may differ without being a worse one, skipping has to be asked for.
        doubts = {
            "dropout is on (see lora_dropout and disable_dropout), and would draw other masks": any(
                rate for rate in rates if isinstance(rate, float)
            ),
            f"{own_loss} computes the loss in a way of its own": own_loss,
        }
        if reasons := self.to_skipping or _that_hold(doubts):
            logger.info("Rows with advantage 0 are not skipped: %s.", reasons)
        return not reasons


def _that_hold(reasons: dict[str, Any]) -> str:
    return "; ".join(reason for reason, holds in reasons.items() if holds)

"""How a run makes its rollouts, from its settings, and from what its model and its data allow."""

import logging
from typing import Any

import torch

from tinyv.types import TinyVError
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.config.skipping import check_skipping, check_token_budget, obstacles_to_skipping
from tinyv_trl.data.training_data import TrainingData
from tinyv_trl.rollout.grading import Grader
from tinyv_trl.rollout.packing import Packing
from tinyv_trl.rollout.producer import LARGEST_ROUND, Pool, Producer
from tinyv_trl.rollout.sampler import FunctionSampler, Sampler
from tinyv_trl.rollout.scheduler import PassRates, Scheduler
from tinyv_trl.rollout.seeds import Seeds

logger = logging.getLogger(__name__)

NEED_OUR_ROLLOUTS = ("dynamic_sampling", "stop_repetition", "stop_strings", "max_tokens_per_micro_batch")
LEFT_TO_TRL = "tools, environments, images or tensor-parallel training"
# vLLM's own default on the largest GPUs. It sets memory aside for each sequence's logits.
MOST_SEQUENCES = 1024


def producer_for(
    args: TinyVGRPOConfig, data: TrainingData, sampler: Sampler | FunctionSampler, grader: Grader
) -> Producer:
    wanted, dynamic = args.generation_batch_size // args.num_generations, args.dynamic_sampling
    seed = args.seed if args.data_seed is None else args.data_seed
    rates = (
        PassRates(data.pass_rates, args.num_generations, args.adaptive_sampling_floor)
        if args.adaptive_sampling
        else None
    )
    # As in TRL, a plain epoch is made of whole rollouts.
    scheduler = Scheduler(len(data.problems), seed, args.shuffle_dataset, 1 if dynamic or rates else wanted, rates)
    corrects_for_age = args.use_vllm and args.vllm_importance_sampling_correction
    ranks_of_engine = args.vllm_tensor_parallel_size if args.use_vllm and args.vllm_mode == "colocate" else 1
    return Producer(
        scheduler,
        sampler,
        grader,
        Pool(wanted if dynamic and corrects_for_age else 0),
        data.prompts.prompts,
        Seeds(args.seed, args.process_index // ranks_of_engine),
        wanted,
        rounds=args.dynamic_sampling_rounds if dynamic else None,
        at_once=None if args.use_vllm else wanted,
    )


def packing_for(args: TinyVGRPOConfig) -> Packing:
    return Packing(
        args.world_size,
        args.per_device_train_batch_size,
        args.generation_batch_size // (args.world_size * args.per_device_train_batch_size),
        args.gradient_accumulation_steps,
        args.num_iterations,
        args.mask_truncated_completions,
        args.pad_to_multiple_of,
        args.max_tokens_per_micro_batch,
    )


def slots_at_once(args: TinyVGRPOConfig) -> int:
    """The slots whose sequences vLLM should be ready to hold together."""
    sequences = args.generation_batch_size // args.world_size * args.vllm_tensor_parallel_size
    rollouts = max(min(LARGEST_ROUND, MOST_SEQUENCES // sequences), 1) if args.dynamic_sampling else 1
    return rollouts * packing_for(args).slots


def check_rollouts(args: TinyVGRPOConfig, left_to_trl: bool, router_loss: float) -> None:
    if left_to_trl and (asked := [name for name in NEED_OUR_ROLLOUTS if getattr(args, name)]):
        raise TinyVError(f"{asked[0]} does not work with {LEFT_TO_TRL}.")
    check_token_budget(args, router_loss)


def skips_rows(args: TinyVGRPOConfig, model: Any, left_to_trl: bool, router_loss: float, own_loss: str | None) -> bool:
    """`own_loss` names a subclass that computes the loss in a way of its own."""
    found = {
        f"the model's router_aux_loss_coef is {router_loss}, and the router's loss gives every row a gradient": (
            router_loss
        ),
        f"rows with {LEFT_TO_TRL} can't be packed": left_to_trl,
    }
    obstacles = obstacles_to_skipping(args) or [reason for reason, holds in found.items() if holds]
    check_skipping(args.skip_zero_advantage, obstacles)
    if args.skip_zero_advantage is not None:
        return args.skip_zero_advantage
    if reasons := obstacles or _doubts(model, own_loss):
        logger.info("Rows with advantage 0 are not skipped: %s.", "; ".join(reasons))
    return not reasons


def _doubts(model: Any, own_loss: str | None) -> list[str]:
    """Where the update may differ without being a worse one, skipping has to be asked for."""
    modules = list(model.modules())
    rates = [each.p for each in modules if isinstance(each, torch.nn.Dropout)]
    rates += [rate for each in modules if isinstance(rate := getattr(each, "attention_dropout", None), float)]
    found = {
        "dropout is on (see lora_dropout and disable_dropout), and would draw other masks": any(rates),
        f"{own_loss} computes the loss in a way of its own": own_loss,
    }
    return [reason for reason, holds in found.items() if holds]

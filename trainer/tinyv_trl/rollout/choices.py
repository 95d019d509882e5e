"""A rollout's objects, from a run's settings."""

from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.data.training_data import TrainingData
from tinyv_trl.rollout.grading import Grader
from tinyv_trl.rollout.packing import Packing
from tinyv_trl.rollout.producer import LARGEST_ROUND, Pool, Producer
from tinyv_trl.rollout.sampler import FunctionSampler, Sampler
from tinyv_trl.rollout.scheduler import PassRates, Scheduler
from tinyv_trl.rollout.seeds import Seeds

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

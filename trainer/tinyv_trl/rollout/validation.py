"""Validation during training, graded and scored by the evaluation harness."""

import math

from accelerate.utils import gather_object

from tinyv.data.problems import Problem
from tinyv.prompting import Prompt
from tinyv.types import TinyVError
from tinyv.verifier import Verifier
from tinyv_eval.samples import Completion, sample_of, with_verdicts
from tinyv_eval.stats.scores import macro_average, score
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.data.training_data import TrainingData
from tinyv_trl.data.validation_sets import validation_measures
from tinyv_trl.rollout.engines import Sampling
from tinyv_trl.rollout.sampler import Sampler


def validate(
    sets: dict[str, list[Problem]], args: TinyVGRPOConfig, data: TrainingData, sampler: Sampler, verifier: Verifier
) -> dict[str, float]:
    """Each rank takes its share of the samples, and all get the same scores."""
    numbers = range(args.validation_samples)
    work = [(name, problem, number) for name, rows in sets.items() for problem in rows for number in numbers]
    if not work:
        raise TinyVError("There is nothing to validate on: set validation_benchmarks or pass an eval_dataset.")
    ours, largest_share = work[args.process_index :: args.world_size], math.ceil(len(work) / args.world_size)
    at_once = largest_share if args.use_vllm else args.per_device_eval_batch_size
    completions: list[Completion] = []
    with sampler.awake():
        for start in range(0, largest_share, at_once):
            # Sharded weights need every rank in every call, so a rank that has run out generates for a filler.
            batch = ours[start : start + at_once]
            prompts = [data.prompts.prompting.prompt(problem) for _, problem, _ in batch or work[:1]]
            sampling = Sampling(args.validation_temperature, args.validation_top_p, _room_after(prompts, args, data))
            for each in sampler.sample(prompts, sampling)[: len(batch)]:
                completions.append(Completion(each.text, "length" if each.cut_off else "stop", each.length))
    samples = [sample_of(*entry, completion) for entry, completion in zip(ours, completions, strict=True)]
    graded = gather_object(with_verdicts(verifier, samples))
    by_set = {name: score(sample for sample in graded if sample.benchmark == name) for name in sets}
    if len(by_set) > 1:
        by_set["average"] = macro_average(by_set)
    return {f"{name}_{each}": scores[each] for name, scores in by_set.items() for each in validation_measures(args)}


def _room_after(prompts: list[Prompt], args: TinyVGRPOConfig, data: TrainingData) -> int:
    context = data.validation.context
    # vLLM stops each sequence at the context's end by itself.
    if args.use_vllm or context is None:
        return args.validation_tokens
    return min(args.validation_tokens, context - max(data.prompts.prompting.lengths(prompts, data.tokenizer)))

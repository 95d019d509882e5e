"""Validation during training, graded and scored by the evaluation harness."""

import math
from collections.abc import Callable

from accelerate.utils import gather_object

from tinyv.data.problems import Problem
from tinyv.prompting import Prompt
from tinyv.types import TinyVError
from tinyv.verifier import Verifier
from tinyv_eval.samples import Completion, Sample, with_verdicts
from tinyv_eval.stats.scores import macro_average, score
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.data.training_data import TrainingData
from tinyv_trl.data.validation_sets import validation_measures

Generate = Callable[[list[Prompt], int], list[Completion]]


class Validation:
    def __init__(self, args: TinyVGRPOConfig, data: TrainingData) -> None:
        self._args, self._prompting, self._tokenizer = args, data.prompts.prompting, data.tokenizer
        self._context = data.validation.context

    def scores(self, sets: dict[str, list[Problem]], verifier: Verifier, generate: Generate) -> dict[str, float]:
        """Each rank takes its share of the samples, and all get the same scores."""
        numbers = range(self._args.validation_samples)
        work = [(name, problem, number) for name, rows in sets.items() for problem in rows for number in numbers]
        if not work:
            raise TinyVError("There is nothing to validate on: set validation_benchmarks or pass an eval_dataset.")
        ours = work[self._args.process_index :: self._args.world_size]
        largest_share = math.ceil(len(work) / self._args.world_size)
        completions = self._complete([problem for _, problem, _ in ours], largest_share, work[0][1], generate)
        samples = [Sample.of(*entry, completion) for entry, completion in zip(ours, completions, strict=True)]
        graded = gather_object(with_verdicts(verifier, samples))
        by_set = {name: score(sample for sample in graded if sample.benchmark == name) for name in sets}
        if len(by_set) > 1:
            by_set["average"] = macro_average(by_set)
        measures = validation_measures(self._args)
        return {f"{name}_{measure}": scores[measure] for name, scores in by_set.items() for measure in measures}

    def _complete(
        self, problems: list[Problem], largest_share: int, filler: Problem, generate: Generate
    ) -> list[Completion]:
        """Sharded weights need every rank in every call, so a rank that has run out generates for a filler."""
        batch_size = largest_share if self._args.use_vllm else self._args.per_device_eval_batch_size
        completions: list[Completion] = []
        for start in range(0, largest_share, batch_size):
            batch = problems[start : start + batch_size]
            prompts = [self._prompting.prompt(problem) for problem in batch or [filler]]
            completions += generate(prompts, self._room_after(prompts))[: len(batch)]
        return completions

    def _room_after(self, prompts: list[Prompt]) -> int:
        # vLLM stops each sequence at the context's end by itself.
        if self._args.use_vllm or self._context is None:
            return self._args.max_completion_length
        longest = max(self._prompting.lengths(prompts, self._tokenizer))
        return min(self._args.max_completion_length, self._context - longest)

"""Validation during training, graded and scored by the evaluation harness."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from accelerate.utils import gather_object

from tinyv.data.copies import copies_as_samples, first_problems
from tinyv.data.problems import Problem, answered_rows
from tinyv.prompting import Prompt, Prompting
from tinyv.types import TinyVError
from tinyv.verifier import Verifier
from tinyv_eval.harness.benchmarks import load_benchmarks
from tinyv_eval.samples import Completion, Sample, with_verdicts
from tinyv_eval.stats.scores import macro_average, score
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.data.training_data import problems_in
from tinyv_trl.planning.preflight import (
    check_best_metric,
    check_validation_is_possible,
    default_best_metric,
    longest_validation_prompt,
    prompt_lengths,
    validation_measures,
)

Generate = Callable[[list[Prompt], int], list[Completion]]


class Validation:
    def __init__(
        self, args: TinyVGRPOConfig, prompting: Prompting, tokenizer: Any, context: int | None, eval_dataset: Any
    ) -> None:
        self._args, self._prompting, self._tokenizer, self._context = args, prompting, tokenizer, context
        # Whatever `validation_limit` is, no part of a benchmark should be trained on.
        self.whole_sets: dict[str, list[Problem]] = {}
        if args.validation_benchmarks:
            self.whole_sets = load_benchmarks(args.validation_benchmarks, instruction=args.instruction)
        if eval_dataset is not None:
            self.whole_sets |= self._whole(eval_dataset)
        self.sets = self._limited(self.whole_sets)
        if not self.sets:
            check_validation_is_possible(vars(args))
        if args.load_best_model_at_end and args.metric_for_best_model == "loss":
            # transformers' default, which validation does not give.
            args.metric_for_best_model, args.greater_is_better = default_best_metric(self.sets), True
        check_best_metric(vars(args), self.sets)
        self.longest_prompt = longest_validation_prompt(prompting, self.sets, tokenizer, context)

    def read(self, given: Any) -> dict[str, list[Problem]]:
        """A data set, a mapping of names to data sets, or the name of one of `sets`."""
        return self._limited(self._whole(given))

    def _limited(self, sets: dict[str, list[Problem]]) -> dict[str, list[Problem]]:
        return {name: first_problems(problems, self._args.validation_limit) for name, problems in sets.items()}

    def _whole(self, given: Any) -> dict[str, list[Problem]]:
        if isinstance(given, str):
            return {given: self.whole_sets[given]}
        named = given if isinstance(given, Mapping) else {"validation": given}
        sets = {}
        for name, rows in named.items():
            problems = problems_in(rows, name, self._args)
            answered = [problems[row] for row in answered_rows(problems, name)]
            sets[name] = copies_as_samples(answered, name)
        return sets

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
        measures = validation_measures(vars(self._args))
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
        longest = max(prompt_lengths(self._prompting, prompts, self._tokenizer))
        return min(self._args.max_completion_length, self._context - longest)

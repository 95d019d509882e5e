"""The problems that a run is validated on, and the settings that depend on them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from datasets import Dataset

from tinyv.data.copies import copies_as_samples, first_problems
from tinyv.data.downloads import NotFetched
from tinyv.data.named_sets import NAMED_SETS
from tinyv.data.problems import Problem, answered_rows, problems_from_rows
from tinyv.prompting import Prompting
from tinyv.types import TinyVError
from tinyv_eval.harness.benchmarks import benchmark_keys, load_benchmarks
from tinyv_trl.config.grpo import TinyVGRPOConfig


class ValidationSets:
    """`whole_sets` are `sets` before `validation_limit`, as no part of a benchmark should be trained on."""

    def __init__(
        self,
        args: TinyVGRPOConfig,
        prompting: Prompting,
        tokenizer: Any,
        context: int | None,
        eval_dataset: Any,
        absent: Callable[[str], None] | None = None,
    ) -> None:
        self._args, self.context = args, context
        own = {} if eval_dataset is None else self._whole(eval_dataset)
        keys = benchmark_keys(args.validation_benchmarks, in_use=own) if args.validation_benchmarks else {}
        self.whole_sets: dict[str, list[Problem]] = {}
        for name, key in keys.items():
            with unless_absent([name], absent):
                (problems,) = load_benchmarks([name], instruction=args.instruction).values()
                self.whole_sets[key] = without_columns(problems)
        self.whole_sets |= own
        self.sets = self._limited(self.whole_sets)
        _check_settings(args, [*dict.fromkeys([*keys.values(), *self.sets])])

        # No benchmark's problem is dropped, since its score would then not be the benchmark's.
        self.longest_prompt = 0
        for name, problems in self.sets.items() if tokenizer else ():
            lengths = prompting.lengths([prompting.prompt(problem) for problem in problems], tokenizer)
            self.longest_prompt = max(self.longest_prompt, *lengths, 0)
            if context and self.longest_prompt >= context:
                raise TinyVError(f"{name} has a prompt of {max(lengths)} tokens, which fills the context of {context}.")
        if context and args.validation_tokens > context:
            raise TinyVError(
                f"validation_max_completion_length is {args.validation_tokens}, and the model's context or "
                f"vllm_max_model_length is only {context} tokens."
            )

    def read(self, given: Any) -> dict[str, list[Problem]]:
        """A data set, a mapping of names to data sets, or the name of one of `sets`."""
        return {given: self.sets[given]} if isinstance(given, str) else self._limited(self._whole(given))

    def _limited(self, sets: dict[str, list[Problem]]) -> dict[str, list[Problem]]:
        return {name: first_problems(problems, self._args.validation_limit) for name, problems in sets.items()}

    def _whole(self, given: Any) -> dict[str, list[Problem]]:
        sets = {}
        for name, rows in (given if isinstance(given, Mapping) else {"validation": given}).items():
            # A dry run that lacks the training data knows only the name of what is held out of it.
            problems = [] if rows is None else without_columns(problems_in(rows, name, self._args))
            sets[name] = copies_as_samples([problems[row] for row in answered_rows(problems, name)], name)
        return sets


def validation_measures(args: TinyVGRPOConfig) -> list[str]:
    k = args.validation_samples
    at_k = [f"{grader}{measure}@{k}" for grader in ("", "rule_") for measure in ("pass", "maj") if k > 1]
    return ["accuracy", "rule_accuracy", *at_k, "cut_off", "no_answer", "ungraded", "problems"]


def problems_in(given: Any, name: str, args: TinyVGRPOConfig) -> list[Problem]:
    if isinstance(given, Dataset):
        columns = {"question_column": args.question_column, "reference_column": args.reference_column}
        return problems_from_rows(given, name, **columns, instruction=args.instruction)
    if isinstance(given, Sequence) and given and all(isinstance(problem, Problem) for problem in given):
        return list(given)
    raise TinyVError(f"{name} must be a datasets.Dataset, not a {type(given).__name__}.")


def without_columns(problems: Sequence[Problem]) -> list[Problem]:
    """Where no function needs them, or a `Dataset` has them. Worked solutions would take memory on every rank."""
    return [replace(problem, columns={}) for problem in problems]


@contextmanager
def unless_absent(names: Sequence[str], absent: Callable[[str], None] | None) -> Iterator[None]:
    """In a dry run, a published set that can't be fetched here is no fault of the recipe."""
    try:
        yield
    except NotFetched as error:
        if not (absent and NAMED_SETS.keys() & names):
            raise
        absent(f"{', '.join(names)} was not checked. {error}")


def _check_settings(args: TinyVGRPOConfig, names: list[str]) -> None:
    if not names and (args.eval_strategy != "no" or args.eval_on_start):
        raise TinyVError(
            "eval_strategy or eval_on_start asks for validation, but validation_benchmarks names none, and a test "
            "split is not used unasked. Name benchmarks there, set test_split_size, or set eval_strategy to no."
        )
    if not names and args.decontaminate:
        raise TinyVError("decontaminate drops what is in the validation sets, but validation_benchmarks names none.")
    names = [*names, "average"] if len(names) > 1 else names
    if args.load_best_model_at_end and args.metric_for_best_model == "loss" and names:
        # transformers' default, which validation does not give.
        args.metric_for_best_model, args.greater_is_better = f"{names[-1]}_rule_accuracy", True
    # transformers would look for it only at the first validation that is followed by a save.
    metrics = [f"{name}_{measure}" for name in names for measure in validation_measures(args)]
    if (chosen := args.metric_for_best_model) and chosen.removeprefix("eval_") not in metrics:
        known = [metric for metric in metrics if metric.endswith("accuracy")]
        raise TinyVError(f"metric_for_best_model is {chosen!r}, and validation gives no such metric. It gives {known}.")

"""From problems in any layout to the data set that TRL trains on."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from datasets import Dataset

from tinyv.data.problems import Problem, answered_rows, problems_from_rows
from tinyv.types import TinyVError
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.data.prompts import TrainingPrompts, training_prompts
from tinyv_trl.planning.preflight import check_training_problems, prompt_lengths, rows_that_fit
from tinyv_trl.planning.screening import check_decontamination_is_possible, screen, screening_report
from tinyv_trl.rewards.reward_columns import without_columns

logger = logging.getLogger(__name__)

# Each row's place in `TrainingData.problems`.
PROBLEM_COLUMN = "tinyv_problem"


@dataclass(frozen=True)
class TrainingData:
    dataset: Dataset
    problems: list[Problem]
    prompts: TrainingPrompts
    longest_prompt: int
    dropped: int
    counts: dict[str, int] = field(default_factory=dict)


def training_data(given: Dataset | Sequence[Problem], tokenizer: Any, args: TinyVGRPOConfig) -> TrainingData:
    """A data set's own columns stay, for further reward functions. Overlong prompts are dropped."""
    problems = problems_in(given, "train_dataset", args)
    dataset = given if isinstance(given, Dataset) else as_dataset(problems)
    texts = list(dataset["prompt"]) if isinstance(dataset[0].get("prompt"), str) else None
    prompts = training_prompts(vars(args), problems, texts)
    lengths = prompt_lengths(prompts.prompting, prompts.prompts, tokenizer)
    kept = sorted({*answered_rows(problems, "train_dataset")} & {*rows_that_fit(lengths, args.max_prompt_length)})
    check_training_problems(
        vars(args), [problems[row] for row in kept], args.generation_batch_size // args.num_generations
    )
    dataset = dataset.remove_columns([name for name in ("prompt", PROBLEM_COLUMN) if name in dataset.column_names])
    dataset = dataset.add_column("prompt", prompts.prompts).add_column(PROBLEM_COLUMN, list(range(len(problems))))
    return TrainingData(
        dataset.select(kept), problems, prompts, max(lengths[row] for row in kept), len(problems) - len(kept)
    )


def screened(data: TrainingData, benchmarks: Mapping[str, Sequence[Problem]], args: TinyVGRPOConfig) -> TrainingData:
    """Report duplicates, leaks and unreadable references, and drop what `args` asks to."""
    check_decontamination_is_possible(vars(args), bool(benchmarks))
    if args.process_index and not (args.drop_duplicates or args.decontaminate):
        return data
    problems = [data.problems[row] for row in data.dataset[PROBLEM_COLUMN][:]]
    screening = screen(problems, benchmarks, vars(args))
    if args.process_index == 0:
        logger.info("%s", "\n".join(screening_report(screening, problems, vars(args))))
    kept = [problems[row] for row in screening.kept]
    check_training_problems(vars(args), kept, args.generation_batch_size // args.num_generations)
    return replace(
        data,
        dataset=data.dataset.select(screening.kept),
        dropped=len(data.problems) - len(kept),
        counts=screening.counts,
    )


def problems_in(given: Any, name: str, args: TinyVGRPOConfig) -> list[Problem]:
    if isinstance(given, Dataset):
        problems = problems_from_rows(
            given,
            name,
            question_column=args.question_column,
            reference_column=args.reference_column,
            instruction=args.instruction,
        )
        return without_columns(problems)
    if isinstance(given, Sequence) and given and all(isinstance(problem, Problem) for problem in given):
        return list(given)
    raise TinyVError(f"{name} must be a datasets.Dataset, not a {type(given).__name__}.")


def as_dataset(problems: Sequence[Problem]) -> Dataset:
    return Dataset.from_dict(
        {
            "id": [problem.id for problem in problems],
            "question": [problem.question for problem in problems],
            "reference": [problem.reference for problem in problems],
            # TRL's own reward functions look for the reference under this name.
            "solution": [problem.reference for problem in problems],
            "data_source": [problem.source for problem in problems],
        }
    )

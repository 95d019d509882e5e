"""From problems in any layout to what is trained and validated on. The run, the dry run and the check all come here."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from datasets import Dataset
from transformers import AutoConfig, AutoTokenizer

from tinyv.data.problems import Problem, answered_rows
from tinyv.runtime.declarations import SHARE
from tinyv.runtime.model_files import check_model_name
from tinyv.runtime.option_values import typed_value
from tinyv.types import TinyVError
from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.data.prompts import training_prompts
from tinyv_trl.data.screening import Screening, screen
from tinyv_trl.data.unreadable import unreadable_report
from tinyv_trl.data.validation_sets import ValidationSets, problems_in, without_columns

logger = logging.getLogger(__name__)

# As `tinyv select` writes it.
PASS_RATE = "pass_rate"
# TRL gives a reward function keywords of these names itself, or drops such a column.
_TAKEN_BY_TRL = {"prompts", "completion", "completions", "completion_ids"}

Warn = Callable[[str], None]


class TrainingData:
    """All that needs no weights is read and checked, and vLLM's context gets its default in `args`.

    With `absent`, no model is fetched, and what can't be had here is told to it and goes unchecked.

    Attributes:
        problems: Only those that are trained on. `dataset`, `prompts` and `pass_rates` have a row for each, in order.
        dataset: What TRL gets. A data set's own columns stay, for further reward functions.
        tokenizer: With the run's chat template. It and `model_config` are None in a dry run that lacks the model.
        end_of_turn: The token with which the chat template ends a reply, if completions are to stop at it.
        counts: What was dropped and found, for the run's folder.
    """

    def __init__(
        self, args: TinyVGRPOConfig, model: Any, given: Any, eval_dataset: Any, tokenizer: Any, absent: Warn | None
    ) -> None:
        self.model_config, tokenizer = _config_and_tokenizer(args, model, tokenizer, absent)
        self._args, self.tokenizer = args, tokenizer
        problems = [] if given is None and absent else problems_in(given, "train_dataset", args)
        is_dataset = isinstance(given, Dataset)
        texts = list(given["prompt"]) if is_dataset and isinstance(given[0].get("prompt"), str) else None
        prompts = training_prompts(vars(args), problems, texts)
        lengths = prompts.prompting.lengths(prompts.prompts, tokenizer) if tokenizer else [0] * len(problems)
        answered, limit = answered_rows(problems, "train_dataset"), args.max_prompt_length
        rows = [row for row in answered if lengths[row] <= (limit or math.inf)]
        if limit and problems and tokenizer:
            dropped = len(answered) - len(rows)
            logger.info("Dropped %d of %d problems, whose prompts are over %d tokens.", dropped, len(answered), limit)

        self.longest_prompt = longest = max((lengths[row] for row in rows), default=0) or limit or 1
        context = _context(args, self.model_config, longest)
        self.validation = validation = ValidationSets(args, prompts.prompting, tokenizer, context, eval_dataset, absent)
        if args.use_vllm and not args.vllm_max_model_length:
            # vLLM would otherwise demand memory for the model's whole context.
            needed = max(longest + args.max_completion_length, validation.longest_prompt + args.validation_tokens)
            args.vllm_max_model_length = min(needed, context or needed)

        self._screening = screening = screen([problems[row] for row in rows], validation.whole_sets, args)
        rows = [rows[place] for place in screening.kept]
        kept = [problems[row] for row in rows]
        if problems:
            _check_problems(args, kept, screening)
        self.counts = {"problems": len(kept), "dropped_problems": len(problems) - len(kept), **screening.counts}
        self.pass_rates = [_pass_rate(problem) if args.adaptive_sampling else None for problem in kept]
        self.problems = without_columns(kept) if is_dataset else kept
        self.prompts = replace(prompts, problems=self.problems, prompts=[prompts.prompts[row] for row in rows])
        stops = args.stop_at_end_of_turn and tokenizer and kept
        self.end_of_turn = prompts.prompting.end_of_turn(tokenizer, self.prompts.prompts[0]) if stops else None

        dataset = given if is_dataset else _as_dataset(problems)
        # The rows are chosen last, as adding a column after that would copy the whole set.
        dataset = dataset.remove_columns([*{"prompt"} & {*dataset.column_names}])
        self.dataset = dataset.add_column("prompt", prompts.prompts).select(rows)
        # A file's own columns stay with its problems, as Arrow can't hold one whose type differs between rows.
        own = {name for problem in self.problems for name in problem.columns} - _TAKEN_BY_TRL
        self.columns = sorted(own | {*self.dataset.column_names})

    def row(self, place: int) -> dict[str, Any]:
        """The `columns` that a reward function gets. One that only other problems have is None."""
        return {name: self.problems[place].columns.get(name) for name in self.columns} | self.dataset[place]

    def column(self, name: str) -> list[Any]:
        in_dataset = name in self.dataset.column_names
        return self.dataset[name][:] if in_dataset else [problem.columns.get(name) for problem in self.problems]

    @property
    def first_prompt(self) -> str:
        """As the model sees it."""
        prompt = self.prompts.prompts[0]
        return self.prompts.prompting.as_seen(prompt, self.tokenizer) if self.tokenizer else str(prompt)

    def findings(self) -> list[str]:
        return [*self._screening.lines, *unreadable_report(self.problems, self._args)]

    def warnings(self) -> list[str]:
        return [*self._screening.warnings, *self.prompts.differences(self.validation.sets)]


def _config_and_tokenizer(args: TinyVGRPOConfig, model: Any, tokenizer: Any, absent: Warn | None) -> tuple[Any, Any]:
    name = model if isinstance(model, str) else model.config.name_or_path
    source = "model_name_or_path", name, (args.model_init_kwargs or {}).get("revision"), args, absent
    config = from_pretrained(AutoConfig, *source) if isinstance(model, str) else model.config
    if config and not tokenizer:
        tokenizer = from_pretrained(AutoTokenizer, *source, padding_side="left", truncation_side="left")
    return config, tokenizer


def from_pretrained(
    loader: Any, setting: str, name: str, revision: str | None, args: TinyVGRPOConfig, absent: Warn | None, **more: Any
) -> Any:
    """A model's config or tokenizer."""
    source = {"revision": revision, "trust_remote_code": args.trust_remote_code, "local_files_only": bool(absent)}
    try:
        check_model_name(setting, name)
        return loader.from_pretrained(name, **source, **more)
    except (TinyVError, OSError, ValueError) as error:
        if not absent:
            raise
        absent(
            f"{error} The run needs it."
            if isinstance(error, TinyVError)
            else f"{name} is not on this machine, so its lengths, memory and checkpoints were not checked. "
            "`tinyv download RECIPE --no_weights` fetches what is needed."
        )
        return None


def _context(args: TinyVGRPOConfig, config: Any, longest_prompt: int) -> int | None:
    """The most tokens that a prompt and its completion can have."""
    of_model = config and getattr(config.get_text_config(), "max_position_embeddings", None)
    of_engine = args.vllm_max_model_length if args.use_vllm else None
    needed = longest_prompt + args.max_completion_length
    sum_in_words = (
        f"A prompt of {longest_prompt} tokens and max_completion_length {args.max_completion_length} "
        f"make {needed} tokens"
    )
    if of_model and needed > of_model:
        raise TinyVError(
            f"{sum_in_words}, and the model's context is {of_model}. "
            "Choose a model with a longer one, or lower max_completion_length or max_prompt_length."
        )
    if of_engine and needed > of_engine:
        raise TinyVError(
            f"{sum_in_words}, and vllm_max_model_length is {of_engine}. Set that to null, and it follows from them."
        )
    if of_engine and of_model and of_engine > of_model:
        raise TinyVError(f"vllm_max_model_length is {of_engine}, and the model's context is only {of_model} tokens.")
    return of_engine or of_model


def _check_problems(args: TinyVGRPOConfig, problems: Sequence[Problem], screening: Screening) -> None:
    if len(problems) < (wanted := args.generation_batch_size // args.num_generations):
        too_few = f"A rollout takes {wanted} prompts, and there are only {len(problems)} problems."
        raise TinyVError("\n".join([too_few, *screening.lines]))
    sources = sorted({problem.source for problem in problems})
    if args.uses_judge and not any(fnmatchcase(source, args.verifier_sources) for source in sources):
        raise TinyVError(
            f"verifier_sources is {args.verifier_sources!r}, which matches none of the data's sources "
            f"({', '.join(sources[:10])}), so the judge would never be asked. Change it, or set verifier_setup to "
            "rule_only."
        )


def _pass_rate(problem: Problem) -> float | None:
    given, name = problem.columns.get(PASS_RATE), f"The {PASS_RATE} of problem {problem.id}"
    if str(given).lower() in ("none", "nan", ""):
        return None
    rate = typed_value(name, given, float, SHARE.words)
    SHARE.check(name, rate)
    return rate


def _as_dataset(problems: Sequence[Problem]) -> Dataset:
    # TRL's own reward functions look for the reference under the name solution.
    columns = {"id": "id", "question": "question", "reference": "reference", "solution": "reference"}
    columns |= {"data_source": "source"}
    return Dataset.from_dict({name: [getattr(each, field) for each in problems] for name, field in columns.items()})

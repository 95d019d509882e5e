import os
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from tinyv.data.problems import problems_from_rows
from tinyv.integrations.rewarder import Request, Rewarder
from tinyv.judge.failures import MAX_FAILURE_SHARE
from tinyv.records import VerdictLog
from tinyv.responses import as_opened, completion_text, has_markers, message_text, opening_in
from tinyv.types import TinyVError, Verdict
from tinyv.verifier import Verifier
from tinyv_eval.rollouts import rollout_shares

_BATCH = "the batch"


class TinyVReward:
    """A reward function for TRL's stock trainers. In an outage of the judge, a row gets no advantage from it.

    Args:
        question_column: Needed only for an unusual name, like `reference_column`.
        tokenizer: The policy's, which shows where its reasoning begins and ends. Default: the calling trainer's.
        chat_template_kwargs: Those with which the prompts are rendered. Default: the calling trainer's.
        verdict_log: A folder for the verdicts of training batches, which `report`, `review` and `audit` then read.
        max_failure_share: JudgeError is raised once an outage takes more than this of the rows sent to the judge.
        options: `Verifier`'s.
    """

    __name__ = "tinyv"

    def __init__(
        self,
        *,
        question_column: str | None = None,
        reference_column: str | None = None,
        tokenizer: Any = None,
        chat_template_kwargs: Mapping[str, Any] | None = None,
        verdict_log: Path | str | None = None,
        max_failure_share: float = MAX_FAILURE_SHARE,
        **options: Any,
    ) -> None:
        self._columns: dict[str, Any] = {"question_column": question_column, "reference_column": reference_column}
        self._tokenizer, self._template_keywords = tokenizer, chat_template_kwargs
        self._log_folder = None if verdict_log is None else Path(verdict_log).expanduser().resolve()
        self._logged_state: Any = None
        self.verifier = Verifier(**options)
        self._rewarder = Rewarder(self.verifier, max_failure_share)

    def __call__(self, completions: list[Any], prompts: list[Any] | None = None, **keywords: Any) -> list[float | None]:
        # TRL passes neither itself nor its tokenizer, but `log_metric` is a method of the trainer.
        trainer = getattr(log_metric := keywords.get("log_metric"), "__self__", None)
        state = keywords.get("trainer_state")
        given = {"prompt": prompts, **keywords}
        columns = {name: column for name, column in given.items() if isinstance(column, list)}
        rows = [{name: column[row] for name, column in columns.items()} for row in range(len(completions))]
        problems = problems_from_rows(rows, _BATCH, **self._columns)
        requests = [
            Request(
                problem.question,
                problem.reference,
                self._response(completion, row.get("prompt"), row.get("completion_ids"), trainer),
                None if problem.source == _BATCH else problem.source,
                {"step": state and state.global_step, **_length(row.get("completion_ids"), trainer)},
            )
            for problem, completion, row in zip(problems, completions, rows, strict=True)
        ]
        verdicts = self._rewarder.grade(requests)
        # TRL counts None as 0 beside another function's reward, and the group's mean is neutral there too.
        is_alone = len(getattr(trainer, "reward_funcs", ())) < 2
        rewards = [
            verdict.reward if is_alone or verdict.reward is not None else _group_mean(request, requests, verdicts)
            for request, verdict in zip(requests, verdicts, strict=True)
        ]
        if self._log_folder and getattr(getattr(trainer, "model", None), "training", True):
            log = self._log(self._log_folder, state, getattr(trainer, "args", None))
            log.write(map(self._rewarder.record, requests, verdicts))
        self._rewarder.check()
        # Shares of equally large batches, so TRL's plain mean over ranks is right. A rank may have part of a group.
        for name, share in rollout_shares([verdicts]).items():
            if log_metric and not name.startswith("groups_"):
                log_metric(f"tinyv/{name}", share)
        return rewards

    def _response(self, completion: Any, prompt: Any, ids: list[int] | None, trainer: Any) -> str:
        """TRL decodes without special tokens, and does not say whether the prompt opened a reasoning block."""
        if not isinstance(completion, str) and len(completion) > 1:
            # After a tool call, the tokens also hold what the tool printed.
            return "" if completion[-1].get("role") == "tool" else message_text(completion[-1])
        text = completion if isinstance(completion, str) else message_text(completion[0])
        processor = getattr(trainer, "processing_class", None) if self._tokenizer is None else self._tokenizer
        keywords = self._template_keywords or getattr(trainer, "chat_template_kwargs", {})
        opening = opening_in(_rendered(prompt, processor, keywords))
        if processor is None or ids is None:
            return as_opened(text) if opening else text
        decoded = opening + completion_text(getattr(processor, "tokenizer", processor), ids)
        return decoded if has_markers(decoded) else text

    def _log(self, folder: Path, state: Any, args: Any) -> VerdictLog:
        if args and args.push_to_hub and folder.is_relative_to(Path(args.output_dir).resolve()):
            raise TinyVError("push_to_hub would upload the verdicts with output_dir. Put verdict_log elsewhere.")
        # A wrapper may hide the trainer, but not the launcher's variables.
        rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        log = VerdictLog(folder, args.process_index, args.world_size) if args else VerdictLog(folder, rank, ranks)
        # Each call of `train` has a state of its own, and writes its steps anew.
        if state and state is not self._logged_state:
            log.rewind(state.global_step)
            self._logged_state = state
        return log

    def close(self) -> None:
        self.verifier.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _rendered(prompt: str | list[dict[str, Any]] | None, processor: Any, keywords: Mapping[str, Any]) -> str:
    """The prompt as the policy saw it, as far as that is known."""
    if isinstance(prompt, str):
        return prompt
    if not prompt or not getattr(processor, "chat_template", None):
        return ""
    return processor.apply_chat_template(prompt, add_generation_prompt=True, tokenize=False, **keywords)


def _length(ids: list[int] | None, trainer: Any) -> dict[str, Any]:
    if ids is None or not (limit := getattr(trainer, "max_completion_length", None)):
        return {"tokens": ids and len(ids)}
    tokenizer = getattr(trainer.processing_class, "tokenizer", trainer.processing_class)
    is_cut_off = len(ids) >= limit and ids[-1] not in tokenizer.all_special_ids
    return {"tokens": len(ids), "finish_reason": "length" if is_cut_off else "stop"}


def _group_mean(request: Request, requests: list[Request], verdicts: list[Verdict]) -> float | None:
    group = (verdict for other, verdict in zip(requests, verdicts, strict=True) if other.prompt == request.prompt)
    rewards = [verdict.reward for verdict in group if verdict.reward is not None]
    return fmean(rewards) if rewards else None

from typing import Any, Self

from tinyv.data.problems import problems_from_rows
from tinyv.responses import as_opened, completion_text, has_markers, message_text, opening_in
from tinyv.verifier import Verifier


class TinyVReward:
    """A reward function for TRL's stock trainers. A row on which the judge failed gets None.

    Args:
        question_column: Needed only for an unusual name, like `reference_column`.
        tokenizer: The policy's, which shows where its reasoning begins and ends. Default: the calling trainer's.
        options: `Verifier`'s.
    """

    __name__ = "tinyv"

    def __init__(
        self,
        *,
        question_column: str | None = None,
        reference_column: str | None = None,
        tokenizer: Any = None,
        **options: Any,
    ) -> None:
        self._columns: dict[str, Any] = {"question_column": question_column, "reference_column": reference_column}
        self._tokenizer = tokenizer
        self.verifier = Verifier(**options)

    def __call__(self, completions: list[Any], prompts: list[Any] | None = None, **keywords: Any) -> list[float | None]:
        given = {"prompt": prompts, **keywords}
        columns = {name: column for name, column in given.items() if isinstance(column, list)}
        rows = [{name: column[row] for name, column in columns.items()} for row in range(len(completions))]
        problems = problems_from_rows(rows, "the batch", **self._columns)
        verdicts = self.verifier.verify(
            [problem.question for problem in problems],
            [problem.reference for problem in problems],
            self._responses(completions, prompts, keywords),
            [problem.source for problem in problems],
        )
        if log_metric := keywords.get("log_metric"):
            # Shares of equally large batches, so TRL's plain mean over ranks is right.
            log_metric("tinyv/rule_accepted", sum(verdict.rule == "equal" for verdict in verdicts) / len(verdicts))
            log_metric("tinyv/judge_rescued", sum(verdict.rescued for verdict in verdicts) / len(verdicts))
            log_metric("tinyv/failed", sum(verdict.reward is None for verdict in verdicts) / len(verdicts))
        return [verdict.reward for verdict in verdicts]

    def _responses(self, completions: list[Any], prompts: list[Any] | None, keywords: dict[str, Any]) -> list[str]:
        """TRL decodes without special tokens, and does not say whether the prompt opened a reasoning block."""
        # It passes no tokenizer either, but `log_metric` is a method of the trainer.
        trainer = getattr(keywords.get("log_metric"), "__self__", None)
        processor = getattr(trainer, "processing_class", None) if self._tokenizer is None else self._tokenizer
        tokenizer = getattr(processor, "tokenizer", processor)
        missing = [None] * len(completions)
        responses = []
        for completion, prompt, ids in zip(
            completions, prompts or missing, keywords.get("completion_ids") or missing, strict=True
        ):
            text = completion if isinstance(completion, str) else _last_turn(completion)
            # After a tool call, the tokens also hold what the tool printed.
            if isinstance(completion, str) or len(completion) == 1:
                opening = opening_in(_rendered(prompt, processor, trainer))
                if tokenizer is not None and ids is not None:
                    decoded = opening + completion_text(tokenizer, ids)
                    text = decoded if has_markers(decoded) else text
                elif opening:
                    text = as_opened(text)
            responses.append(text)
        return responses

    def close(self) -> None:
        self.verifier.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _last_turn(turns: list[dict[str, Any]]) -> str:
    return "" if turns[-1].get("role") == "tool" else message_text(turns[-1])


def _rendered(prompt: str | list[dict[str, Any]] | None, processor: Any, trainer: Any) -> str:
    """The prompt as the policy saw it, as far as that is known."""
    if isinstance(prompt, str):
        return prompt
    if not prompt or not getattr(processor, "chat_template", None):
        return ""
    keywords = getattr(trainer, "chat_template_kwargs", {})
    return processor.apply_chat_template(prompt, add_generation_prompt=True, tokenize=False, **keywords)

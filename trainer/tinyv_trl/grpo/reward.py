from typing import Any, Self

from tinyv.data.problems import problems_from_rows
from tinyv.verifier import Verifier


class TinyVReward:
    """A reward function for TRL's stock trainers. A row on which the judge failed gets None.

    Args:
        question_column: Needed only for an unusual name, like `reference_column`.
        options: `Verifier`'s.
    """

    __name__ = "tinyv"

    def __init__(
        self, *, question_column: str | None = None, reference_column: str | None = None, **options: Any
    ) -> None:
        self._columns: dict[str, Any] = {"question_column": question_column, "reference_column": reference_column}
        self.verifier = Verifier(**options)

    def __call__(self, completions: list[Any], prompts: list[Any] | None = None, **keywords: Any) -> list[float | None]:
        given = {"prompt": prompts, **keywords}
        columns = {name: column for name, column in given.items() if isinstance(column, list)}
        rows = [{name: column[row] for name, column in columns.items()} for row in range(len(completions))]
        problems = problems_from_rows(rows, "the batch", **self._columns)
        verdicts = self.verifier.verify(
            [problem.question for problem in problems],
            [problem.reference for problem in problems],
            [_text(completion) for completion in completions],
            [problem.source for problem in problems],
        )
        if log_metric := keywords.get("log_metric"):
            # Shares of equally large batches, so TRL's plain mean over ranks is right.
            log_metric("tinyv/rule_accepted", sum(verdict.rule == "equal" for verdict in verdicts) / len(verdicts))
            log_metric("tinyv/judge_rescued", sum(verdict.rescued for verdict in verdicts) / len(verdicts))
            log_metric("tinyv/failed", sum(verdict.reward is None for verdict in verdicts) / len(verdicts))
        return [verdict.reward for verdict in verdicts]

    def close(self) -> None:
        self.verifier.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _text(completion: str | list[dict[str, Any]]) -> str:
    return completion if isinstance(completion, str) else completion[-1].get("content") or ""

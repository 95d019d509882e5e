"""One response with its verdict, and the flat row that it is saved as."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, Self

from tinyv.records.migrations import current_row
from tinyv.types import Verdict

# Finish reasons of a sample for which the model wrote nothing.
PROMPT_TOO_LONG = "prompt_too_long"
REQUEST_FAILED = "request_failed"
UNGRADED = Verdict(reward=None, correct=None, answer=None, decided_by="error", rule=None)
VERDICT_FIELDS = tuple(each.name for each in fields(Verdict))


@dataclass(frozen=True)
class Record:
    """What its writer did not know is None.

    Args:
        question: Without the instruction or a chat template.
        reference: As text.
        response: What the policy wrote.
        verdict: What it earned, and why.
        step: How many updates the policy had had.
        group: Its group's number within the step.
        sample: Its number within the group, or among a problem's samples.
        benchmark: In an evaluation.
        id: The problem's.
        data_source: The problem's.
        finish_reason: "length" if it was cut off.
        tokens: The response's length.
        threshold: The least P(True) that was accepted.
        label: Whether the answer is in truth correct, by a user or by auditors.
        extra: The writer's other fields, such as a run's `rewards` and `advantage`.
    """

    question: str
    reference: str
    response: str
    verdict: Verdict = UNGRADED
    _: KW_ONLY
    step: int | None = None
    group: int | str | None = None
    sample: int | None = None
    benchmark: str | None = None
    id: str | None = None
    data_source: str | None = None
    finish_reason: str | None = None
    tokens: int | None = None
    threshold: float | None = None
    label: bool | None = None
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @property
    def cut_off(self) -> bool:
        return self.finish_reason == "length"

    @property
    def generated(self) -> bool:
        return self.finish_reason not in (PROMPT_TOO_LONG, REQUEST_FAILED)

    @property
    def problem(self) -> tuple[str, str]:
        return self.question, self.reference

    @property
    def group_key(self) -> tuple[object, ...]:
        """The same for the responses that GRPO would compare, also where the writer numbered no groups."""
        return self.benchmark, self.step, self.group, self.question, self.reference

    @property
    def sample_key(self) -> tuple[str | None, str | None, int | None]:
        """Its place in an evaluation."""
        return self.benchmark, self.id, self.sample

    def row(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in _OWN_FIELDS}
        return {**own, **vars(self.verdict), "cut_off": self.cut_off, **self.extra}

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        """From what `row` gave, in this release or an earlier one. A missing field is a KeyError."""
        rest = current_row(row)
        texts = rest.pop("question"), rest.pop("reference"), rest.pop("response")
        verdict = Verdict(**{name: rest.pop(name) for name in VERDICT_FIELDS})
        return cls(*texts, verdict, **{name: rest.pop(name, None) for name in _OPTIONAL_FIELDS}, extra=rest)


_OPTIONAL_FIELDS = [each.name for each in fields(Record) if each.kw_only and each.name != "extra"]
_OWN_FIELDS = [*_OPTIONAL_FIELDS, "question", "reference", "response"]

"""What the server is sent, in our shape and in OpenRLHF's and slime's."""

import unicodedata
from typing import Any

from pydantic import BaseModel, Field

from tinyv.integrations.rewarder import Request
from tinyv.types import TinyVError

Prompt = str | list[dict[str, Any]]
_TAIL_LENGTHS = (256, 64, 16)


class VerifyRow(BaseModel):
    question: Prompt = Field(description="The problem, chat messages, or the whole prompt with its special tokens.")
    reference: Any = Field(description="Text, a number, or a list of the parts of one answer.")
    response: str = Field(description="What the policy wrote, with its reasoning and special tokens.")
    data_source: str | None = Field(None, description="What `verifier_sources` selects from.")
    step: int | None = Field(None, ge=0, lt=10**9, description="The training step, for the verdict log.")

    def request(self) -> Request:
        return Request(self.question, self.reference, self.response, self.data_source, {"step": self.step})


class SlimeRow(BaseModel):
    prompt: Prompt
    response: str
    label: Any

    def request(self) -> Request:
        return Request(self.prompt, self.label, self.response)


class OpenRLHFRow(BaseModel):
    query: str
    prompt: str
    label: Any

    def request(self) -> Request:
        return Request(self.prompt, self.label, after_prompt(self.query, self.prompt))


class OpenRLHFBatch(BaseModel):
    query: list[Any] = Field(description="Each prompt with its response, decoded with special tokens.")
    prompts: list[Any]
    labels: list[Any]

    def rows(self) -> list[dict[str, Any]]:
        if not len(self.query) == len(self.prompts) == len(self.labels):
            raise TinyVError("query, prompts and labels must be lists of one length.")
        columns = zip(self.query, self.prompts, self.labels, strict=True)
        return [{"query": query, "prompt": prompt, "label": label} for query, prompt, label in columns]


def after_prompt(query: str, prompt: str) -> str:
    """The response alone. In a query the prompt may have lost its start, and had its spaces and accents changed."""
    if query.startswith(prompt):
        return query[len(prompt) :]
    places = [place for place, char in enumerate(query) if not char.isspace()]
    written = "".join(query.split())
    for form in (prompt, unicodedata.normalize("NFC", prompt), unicodedata.normalize("NFKC", prompt)):
        wanted = "".join(form.split())
        for tail in (wanted[-length:] for length in _TAIL_LENGTHS):
            # An end that the prompt has twice could be found too early, and its examples would then be graded.
            if tail and wanted.count(tail) == 1 and (start := written.find(tail, 0, len(wanted) + len(tail) * 2)) >= 0:
                return query[places[start + len(tail) - 1] + 1 :]
    raise TinyVError("The query does not begin with its prompt, so the response can't be told from it.")

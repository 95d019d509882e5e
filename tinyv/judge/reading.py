"""From what a judge replied to a verdict."""

import re
from typing import Literal, NamedTuple

LEAST_VERDICT_MASS = 0.5

_SENTENCE_END = re.compile(r"[.!\n]+")
_MARKUP = re.compile(r"\\boxed|\\text\w*|[*_`\"'“”#$(){}\[\]\\]")
_LABEL = re.compile(r"\b(?:answer|verdict|result|output)\s*:", re.IGNORECASE)
_VERDICT = re.compile(
    r"(?:(?:so|thus|hence|therefore),? )?"
    r"(?:(?:the |my )?(?:final )?(?:answer|verdict|result|output)(?: is)?:? ?|(?:i )?return )?"
    r"(true|false|not true)"
)


class Judgement(NamedTuple):
    status: Literal["read", "unreadable", "too_long", "failed"]
    probability: float | None = None


UNREADABLE, TOO_LONG, FAILED = Judgement("unreadable"), Judgement("too_long"), Judgement("failed")


def from_masses(true_mass: float, false_mass: float) -> Judgement | None:
    """None when the judge would rather say something else, so its reply must be generated and read."""
    total = true_mass + false_mass
    return Judgement("read", true_mass / total) if total >= LEAST_VERDICT_MASS else None


def from_text(reply: str, *, think: bool, cut_off: bool) -> Judgement:
    """Only a sentence that is nothing but a verdict counts, so "true" inside an argument never does."""
    _, reasoned, conclusion = reply.rpartition("</think>")
    # What a reasoning judge said before it was cut off was not yet its verdict.
    if "<think>" in conclusion or (think and cut_off and not reasoned):
        return UNREADABLE
    conclusion = _MARKUP.sub("", conclusion)
    labels = list(_LABEL.finditer(conclusion))
    after_label = _sentences(conclusion[labels[-1].end() :]) if labels else []
    # In the midst of reasoning, "Answer: True" may be a quotation of the policy.
    labelled = after_label[:1] if len(after_label) == 1 or _starts_line(conclusion, labels) else []
    sentences = _sentences(conclusion)
    opening = [] if think and not reasoned else [sentence.partition(",")[0] for sentence in sentences[:1]]
    closing = [] if cut_off else [*sentences[-1:], *labelled]
    # A think judge may change its mind. Any other that says both has not given a verdict.
    candidates = [*closing, *opening]
    verdicts = [match[1] == "true" for sentence in candidates if (match := _VERDICT.fullmatch(sentence))]
    if not verdicts or (not think and len(set(verdicts)) > 1):
        return UNREADABLE
    return Judgement("read", float(verdicts[0]))


def _sentences(text: str) -> list[str]:
    return [words for sentence in _SENTENCE_END.split(text) if (words := " ".join(sentence.lower().split()))]


def _starts_line(text: str, labels: list[re.Match[str]]) -> bool:
    return bool(labels) and text[: labels[-1].start()].rpartition("\n")[2].strip().lower() in ("", "final")

"""From what a judge replied to a verdict."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from tinyv.responses import after_reasoning
from tinyv.types import TinyVError

LEAST_VERDICT_MASS = 0.5
# Of first tokens with which an accepting and a rejecting word both start.
MOST_AMBIGUOUS_MASS = 0.01

# The point in 0.1 ends no sentence, which would leave a verdict of 1.
_SENTENCE_END = re.compile(r"(?:[!\n]|(?<!\d)\.|\.(?!\d))+")
_MARKUP = re.compile(r"\\boxed|\\text\w*|[*_`\"'“”#$(){}\[\]\\]")
_BOX = re.compile(r"\\boxed\s*\{((?:[^{}]|\{[^{}]*\})*)\}")
_LABELS = "answer|verdict|result|output|decision|judge?ment"
_LABEL = re.compile(rf"\b(?:{_LABELS})\s*:", re.IGNORECASE)
_LEAD_IN = re.compile(
    rf"(?:(?:so|thus|hence|therefore),? )?(?:(?:the |my )?(?:final )?(?:{_LABELS})\b(?: is\b)? ?:? ?|(?:i )?return )?"
)
# A word or two that repeat the verdict, as in "Final Judgment: \boxed{A} - CORRECT".
_GLOSS = re.compile(
    r"(?P<verdict>(?:\b(?:verdict|decision|judge?ment)[*_]*:|^(?=[*$ ]*\\boxed))[\s*_$]*(?:\\[(\[]\s*)?"
    rf"(?:{_BOX.pattern}|\w+))(?:[*_$ ]|\\[)\]])*(?:(?<=\W)-|[–—(])[* ]*[a-z]{{3,}}(?: [a-z]+)?[*). ]*$",
    re.IGNORECASE | re.MULTILINE,
)


class Judgement(NamedTuple):
    """A back end knows only that a request "failed" or "timed_out". `Judge` finds out whose fault that was."""

    status: Literal["read", "unreadable", "too_long", "error", "failed", "timed_out"]
    probability: float | None = None

    def reaches(self, threshold: float) -> bool:
        return self.probability is not None and self.probability >= threshold


UNREADABLE, TOO_LONG, ERROR = Judgement("unreadable"), Judgement("too_long"), Judgement("error")
FAILED, TIMED_OUT = Judgement("failed"), Judgement("timed_out")


class VerdictWords:
    """A card's words for a right and for a wrong answer. Case, markup and a label such as "Verdict:" don't matter."""

    def __init__(self, accept: Sequence[str], reject: Sequence[str]) -> None:
        self._written = {word.strip(): side for side, words in ((True, accept), (False, reject)) for word in words}
        self._plain = {_bare(word): side for word, side in self._written.items()}
        self._needs_box = all("\\boxed" in word for word in self._written)
        self.spellings = self._written | ({} if self._needs_box else self._plain)
        if not (accept and reject) or "" in self._plain or {*map(_bare, accept)} & {*map(_bare, reject)}:
            raise TinyVError(f"accept is {accept} and reject is {reject}. Each needs a word, and none may be in both.")

    def sides(self, token: str) -> set[bool]:
        """The verdicts that may start with this token."""
        text = token.strip().lower()
        return {side for word, side in self.spellings.items() if text and word.lower().startswith(text)}

    def from_first_token(self, candidates: Iterable[tuple[str, float]]) -> tuple[Judgement | None, bool]:
        """From first tokens with their probabilities. None when the judge would rather say something else.

        The flag is set when the likeliest token is a whole verdict. "In" may go on as "Incorrect" or as "In short".
        """
        found = [(mass, token, self.sides(token)) for token, mass in candidates]
        if not 0 <= sum(mass for mass, _, _ in found) <= 1.05:
            return UNREADABLE, True
        right, wrong, ambiguous = (
            sum(mass for mass, _, sides in found if sides == wanted) for wanted in ({True}, {False}, {True, False})
        )
        if right + wrong < LEAST_VERDICT_MASS or ambiguous > MOST_AMBIGUOUS_MASS:
            return None, False
        _, likeliest = max((mass, token) for mass, token, sides in found if sides)
        return Judgement("read", right / (right + wrong)), likeliest.strip().lower() in map(str.lower, self._written)

    def from_text(self, reply: str, *, think: bool, cut_off: bool, first: Judgement | None = None) -> Judgement:
        """Only a sentence that is nothing but a verdict counts, so "true" inside an argument never does.

        `first` is what the first token said. Its probability stands if the reply bears it out.
        """
        conclusion = after_reasoning(reply)
        reasoned = conclusion != reply
        # What a reasoning judge said before it was cut off was not yet its verdict.
        if conclusion is None or (think and cut_off and not reasoned):
            return UNREADABLE
        conclusion = _GLOSS.sub(r"\g<verdict>", conclusion)
        verdicts = [] if self._needs_box else self._in_sentences(conclusion, think and not reasoned, cut_off)
        boxed = self._in_boxes(conclusion) if (think or self._needs_box) and not cut_off else []
        # Of "Final answer: A" and a closing box that differs, either may be a quotation of the policy.
        if verdicts and boxed and verdicts[0] != boxed[0]:
            return UNREADABLE
        verdicts = verdicts or boxed
        # A think judge may change its mind. Any other that says both has not given a verdict.
        if not verdicts or (not think and len(set(verdicts)) > 1):
            return UNREADABLE
        borne_out = first and first.probability is not None and (first.probability >= 0.5) == verdicts[0]
        return first if first and borne_out else Judgement("read", float(verdicts[0]))

    def _in_sentences(self, text: str, opens_with_reasoning: bool, cut_off: bool) -> list[bool]:
        text = _MARKUP.sub("", text)
        labels = list(_LABEL.finditer(text))
        after_label = _sentences(text[labels[-1].end() :]) if labels else []
        # In the midst of reasoning, "Answer: True" may be a quotation of the policy.
        labelled = after_label[:1] if len(after_label) == 1 or _starts_line(text, labels) else []
        sentences = _sentences(text)
        opening = [] if opens_with_reasoning else [sentence.partition(",")[0] for sentence in sentences[:1]]
        closing = [] if cut_off else [*sentences[-1:], *labelled]
        return [verdict for sentence in (*closing, *opening) if (verdict := self._verdict(sentence)) is not None]

    def _in_boxes(self, text: str) -> list[bool]:
        """A box that ends the reply. Where the card asks for a box, one that no other box contradicts will do."""
        boxes = list(_BOX.finditer(text))
        verdicts = [self._verdict(box[1]) for box in boxes]
        if not boxes or verdicts[-1] is None:
            return []
        ends_reply = not any(char.isalnum() for char in text[boxes[-1].end() :])
        return [verdicts[-1]] if ends_reply or (self._needs_box and len(set(verdicts)) == 1) else []

    def _verdict(self, sentence: str) -> bool | None:
        said = _bare(sentence)
        is_denial = said.startswith("not ") and self._plain.get(said.removeprefix("not "))
        return self._plain.get(said, False if is_denial else None)


def _bare(text: str) -> str:
    words = " ".join(_MARKUP.sub("", text).lower().split()).strip(".!")
    return _LEAD_IN.sub("", words, count=1).strip()


def _sentences(text: str) -> list[str]:
    return [words for sentence in _SENTENCE_END.split(text) if (words := " ".join(sentence.lower().split()))]


def _starts_line(text: str, labels: list[re.Match[str]]) -> bool:
    return bool(labels) and text[: labels[-1].start()].rpartition("\n")[2].strip().lower() in ("", "final")


TRUE_OR_FALSE = VerdictWords(["True"], ["False"])

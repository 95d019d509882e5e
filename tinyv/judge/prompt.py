"""The judge's prompt, in which whatever the policy wrote stays text."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from tinyv.judge.card import PLACEHOLDERS, JudgeCard
from tinyv.types import TinyVError

CONTEXT_TOKENS = 4096
MAX_QUESTION_CHARS = 8000
EMPTY_THINK_BLOCK = "<think>\n\n</think>\n\n"

_PLACEHOLDER = re.compile("|".join(map(re.escape, PLACEHOLDERS)))
# A closing tag even without its bracket, or a whole opening tag. "x<y" and "<a, b>" are maths, and stay.
_TAG_START = re.compile(r"<(?=\s*/\s*\w|\s*[^\W\d][\w:-]+\s*/?>|\w>|[^\W\d][\w:-]+\s+[\w-]+=[\"'])")
# Such as <|im_end|> and [/INST]. A space defuses them, and means nothing in 0<|x| or the area [ABC].
_CONTROL_TOKEN_START = re.compile(r"<(?=[|｜])|\[(?=/?[A-Z][A-Z_]{3,}\])")


class Triple(NamedTuple):
    question: str
    reference: str
    answer: str


def user_message(template: str, triple: Triple, control_tokens: Sequence[str] = ()) -> str:
    question = shortened(triple.question, MAX_QUESTION_CHARS)
    # On one line, an answer can't pass itself off as another line of the template.
    answer = " ".join(triple.answer.split())
    texts = dict(zip(PLACEHOLDERS, (question, triple.reference, answer), strict=True))
    # One pass, so that a placeholder inside a text is not filled in turn.
    return _PLACEHOLDER.sub(lambda match: _as_text(texts[match[0]], control_tokens), template)


def shortened(question: str, length: int) -> str:
    """Cut in the middle: the start sets the scene, and the end says what is asked."""
    if len(question) <= length:
        return question
    return f"{question[: length // 2]} ... {question[len(question) - length // 2 :]}"


def _as_text(text: str, control_tokens: Sequence[str]) -> str:
    # A lone surrogate would make the tokenizer or the HTTP client raise.
    text = text.encode(errors="replace").decode()
    text = _CONTROL_TOKEN_START.sub(r"\g<0> ", _TAG_START.sub("&lt;", text))
    for token in control_tokens:
        text = text.replace(token, f"{token[0]} {token[1:]}")
    return text


class PromptEncoder:
    """Token ids up to the place of the verdict. Judging and a judge's training must both use it."""

    def __init__(self, tokenizer: Any, card: JudgeCard, max_prompt_tokens: int) -> None:
        if not tokenizer.chat_template:
            raise TinyVError(f"{tokenizer.name_or_path} has no chat template, so it can't be a judge.")
        self._tokenizer = tokenizer
        self._card = card
        self._max_prompt_tokens = max_prompt_tokens
        self._control_tokens = [
            token.content
            for token in tokenizer.added_tokens_decoder.values()
            if len(token.content) > 1 and (token.special or token.content[0] in "<[")
        ]
        # The plain word comes first. Both are empty when this vocabulary has no single token for it.
        self.true_ids, self.false_ids = self._spellings("True"), self._spellings("False")

    def encode(self, triple: Triple) -> list[int] | None:
        """None when reference and answer do not fit even without the question."""
        length = min(len(triple.question), MAX_QUESTION_CHARS)
        while True:
            ids = self._encode(triple._replace(question=shortened(triple.question, length)))
            if len(ids) <= self._max_prompt_tokens:
                return ids
            if length == 0:
                return None
            length = length * 3 // 4 if length > 40 else 0

    def _encode(self, triple: Triple) -> list[int]:
        message = {"role": "user", "content": user_message(self._card.template, triple, self._control_tokens)}
        text = self._tokenizer.apply_chat_template(
            [message], tokenize=False, add_generation_prompt=True, enable_thinking=self._card.think
        )
        if self._card.empty_think_block and not text.rstrip().endswith("</think>"):
            text = text.removesuffix("<think>\n") + EMPTY_THINK_BLOCK
        return self._tokenizer.encode(text, add_special_tokens=False)

    def _spellings(self, word: str) -> list[int]:
        forms = [space + form for form in (word, word.lower(), word.upper()) for space in ("", " ")]
        encoded = [self._tokenizer.encode(form, add_special_tokens=False) for form in forms]
        return list(dict.fromkeys(ids[0] for ids in encoded if len(ids) == 1)) if len(encoded[0]) == 1 else []

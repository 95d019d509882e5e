"""The judge's prompt, in which whatever the policy wrote stays text."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from tinyv.chat_templates import DATE_AS_TEXT, render
from tinyv.judge.card import PLACEHOLDERS, JudgeCard
from tinyv.responses import END_THINK, THINK
from tinyv.types import TinyVError

CONTEXT_TOKENS = 4096
MAX_QUESTION_CHARS = 8000
EMPTY_THINK_BLOCK = f"{THINK}\n\n{END_THINK}\n\n"

_PLACEHOLDER = re.compile("|".join(map(re.escape, PLACEHOLDERS)))
# A closing tag even without its bracket, or a whole opening tag. "x<y" and "<a, b>" are maths, and stay.
_TAG_START = re.compile(r"<(?=\s*/\s*\w|\s*[^\W\d][\w:-]+\s*/?>|\w>|[^\W\d][\w:-]+\s+[\w-]+=[\"'])")
# Such as <|im_end|>, <turn|> and [/INST]. A space defuses them, and means nothing in 0<|x| or the area [ABC].
_CONTROL_TOKEN_START = re.compile(r"<(?=[|｜]|\w{3,}\|>)|\[(?=/?[A-Z][A-Z_]{3,}\])")
_BRACKETED_LABEL = re.compile(r"<[^<>\n]{3,60}>|\[[^\W\d][^\[\]\n]{2,60}\]|【[^】\n]{1,60}】")
_RULER = re.compile(r"([^\w\s.{}])\1\1")
_OTHER_QUOTE = {'"': "″", "'": "′", "`": "′", "”": "″"}


class Triple(NamedTuple):
    question: str
    reference: str
    answer: str


def messages(card: JudgeCard, triple: Triple, control_tokens: Sequence[str] = ()) -> list[dict[str, str]]:
    turns = [{"role": "system", "content": card.system_prompt}] if card.system_prompt else []
    for *texts, reply in card.examples:
        turns.append({"role": "user", "content": user_message(card.template, Triple(*texts))})
        turns.append({"role": "assistant", "content": reply})
    return [*turns, {"role": "user", "content": user_message(card.template, triple, control_tokens)}]


def template_settings(card: JudgeCard) -> dict[str, Any]:
    """For the chat template, on every back end."""
    return {"enable_thinking": card.think} | DATE_AS_TEXT


def user_message(template: str, triple: Triple, control_tokens: Sequence[str] = ()) -> str:
    question = shortened(triple.question, MAX_QUESTION_CHARS)
    # On one line, an answer can't pass itself off as another line of the template.
    answer = " ".join(triple.answer.split())
    question, reference, answer = (_as_text(text, control_tokens) for text in (question, triple.reference, answer))
    texts = dict(zip(PLACEHOLDERS, (question, reference, _without_delimiters(answer, template)), strict=True))
    # One pass, so that a placeholder inside a text is not filled in turn.
    return _PLACEHOLDER.sub(lambda match: texts[match[0]], template)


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


def _without_delimiters(answer: str, template: str) -> str:
    """Whatever marks off the parts of this template can't be forged: in the answer, it is spaced out."""
    for quote in {piece[:1] for piece in template.split(PLACEHOLDERS[2])[1:]} & _OTHER_QUOTE.keys():
        answer = answer.replace(quote, _OTHER_QUOTE[quote])
    for delimiter in _delimiters(template):
        answer = delimiter.sub(lambda match: " ".join(match[0]).replace("<", "&lt;"), answer)
    return answer


@cache
def _delimiters(template: str) -> list[re.Pattern[str]]:
    pieces = [piece.strip().splitlines() for piece in _PLACEHOLDER.split(template)]
    beside = [lines[-1] for lines in pieces[:-1] if lines] + [lines[0] for lines in pieces[1:] if lines]
    # Plain words beside a placeholder, such as "or", are no delimiter, and may be part of an honest answer.
    marks = {line for line in beside if len(line) >= 3 and (line.isupper() or re.search(r"[^\w\s.,?!]", line))}
    marks |= {label for label in _BRACKETED_LABEL.findall(template) if re.search(r"[^\W\d]{3}|【", label)}
    patterns = [
        r"\s*".join(map(re.escape, mark.split())) for mark in sorted(marks, key=lambda mark: (-len(mark), mark))
    ]
    patterns += [f"{re.escape(char)}{{3,}}" for char in sorted(set(_RULER.findall(template)))]
    return [re.compile(pattern, re.IGNORECASE) for pattern in patterns]


class PromptEncoder:
    """Token ids up to the place of the verdict. Judging and a judge's training must both use it."""

    def __init__(self, tokenizer: Any, card: JudgeCard, max_prompt_tokens: int) -> None:
        if not (tokenizer.chat_template or card.raw):
            raise TinyVError(f"{tokenizer.name_or_path} has no chat template, so its card must have raw: true.")
        self._tokenizer = tokenizer
        self._card = card
        self._max_prompt_tokens = max_prompt_tokens
        self._control_tokens = [
            token.content
            for token in tokenizer.added_tokens_decoder.values()
            if len(token.content) > 1 and (token.special or token.content[0] in "<[")
        ]
        # A template that refuses the card's messages does so now, and not on every row.
        self._encode(Triple("?", "1", "1"))
        # The first word as it is written comes first. Empty when this vocabulary has no single token for it.
        self.true_ids, self.false_ids = (
            self._spellings(word) if len(self._ids(word)) == 1 else [] for word in (card.accept[0], card.reject[0])
        )
        # Every token with which a verdict may start, with its text.
        forms = [ids for word in card.words().spellings for ids in self._encoded_forms(word)]
        # Where each word is one token, the "T" of another spelling is no verdict, as in a judge's training.
        has_long_word = any(len(self._ids(word)) > 1 for word in (*card.accept, *card.reject))
        tokens = [ids[0] for ids in forms if has_long_word or len(ids) == 1]
        self.first_tokens: dict[int, str] = {
            token: tokenizer.decode([token], clean_up_tokenization_spaces=False) for token in tokens
        }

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
        chat = messages(self._card, triple, self._control_tokens)
        if self._card.raw:
            # With the token that starts a text, as a server adds it.
            return self._tokenizer.encode(chat[-1]["content"])
        text = render(self._tokenizer, chat, template_settings(self._card))
        if self._card.empty_think_block and not text.rstrip().endswith(END_THINK):
            text = text.removesuffix(f"{THINK}\n") + EMPTY_THINK_BLOCK
        return self._ids(text)

    def _ids(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False)

    def _spellings(self, word: str) -> list[int]:
        return list(dict.fromkeys(ids[0] for ids in self._encoded_forms(word) if len(ids) == 1))

    def _encoded_forms(self, word: str) -> list[list[int]]:
        forms = [word, word.lower(), word.upper(), word.capitalize()]
        return [self._ids(space + form) for form in forms for space in ("", " ")]

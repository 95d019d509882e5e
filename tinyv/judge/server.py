"""A judge behind an OpenAI-compatible server."""

import logging
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from tinyv.judge.card import JudgeCard
from tinyv.judge.prompt import MAX_QUESTION_CHARS, Triple, messages, shortened, template_settings
from tinyv.judge.reading import FAILED, TIMED_OUT, UNREADABLE, Judgement
from tinyv.runtime.chat_server import ChatModel, ChatServer, ServerError, concurrently

logger = logging.getLogger(__name__)

CONCURRENCY = 32
# After this many failures in a row the server may be down, and the rest of the batch is handed back:
# waiting out every row's retries would leave the other ranks waiting until their collectives time out.
FAILURES_OF_AN_OUTAGE = CONCURRENCY
# For a model that reasons although its card does not say so.
REASONING_TOKENS = 4096
LIKELIEST_TOKENS = 5


def served_name(server: ChatServer, model: str | None) -> str:
    """A folder gives the prompt and threshold, and the server may know its weights by any name."""
    if model is None or (Path(model).is_dir() and model not in server.models()):
        return server.only_model("verifier_model")
    return model


class ServerBackend:
    restarts = 0
    is_deterministic = False

    def __init__(self, server: ChatServer, model: str, card: JudgeCard, timeout: float) -> None:
        self._server, self._name = server, model
        self._model = ChatModel(server, model, learns_once=True)
        self._card, self._words = card, card.words()
        self._timeout = timeout
        self._concurrency = CONCURRENCY
        # None until a reply has shown it.
        self._gives_logprobs: bool | None = False if card.think else None
        self._reply_tokens = card.reply_tokens
        self._failures_in_a_row = 0
        self.last_error = ""
        self.description = f"server at {server.url}"

    def ask(self, triples: Sequence[Triple], promptly: bool) -> Iterator[tuple[Triple, Judgement]]:
        gave_logprobs, refused = self._gives_logprobs, self._model.refused
        self._failures_in_a_row = 0
        while_it_answers = takewhile(lambda _: self._failures_in_a_row < FAILURES_OF_AN_OUTAGE, triples)
        ask = partial(self._ask_at_its_pace, is_one_of_several=len(triples) > 1)
        yield from concurrently(ask, while_it_answers, lambda: self._concurrency)
        if gave_logprobs is None and self._gives_logprobs is False:
            logger.warning("The judge's server gives no log-probabilities, so P(True) is 0 or 1 at any threshold.")
        if "greedy" in self._model.refused - refused:
            logger.warning("The judge's server refuses a temperature of 0, so its verdicts may be sampled.")
        if "template" in self._model.refused - refused:
            logger.warning("The judge's server refuses chat_template_kwargs, so it decides whether the judge reasons.")

    def close(self) -> None:
        self._server.close()

    def _ask_at_its_pace(self, triple: Triple, is_one_of_several: bool) -> Judgement:
        began, is_alone = time.monotonic(), self._concurrency == 1
        judgement = self._ask_one(triple)
        self._failures_in_a_row = self._failures_in_a_row + 1 if judgement in (FAILED, TIMED_OUT) else 0
        if is_one_of_several:
            self._set_pace(judgement, (time.monotonic() - began) / self._timeout, is_alone)
        return judgement

    def _set_pace(self, judgement: Judgement, share_of_timeout: float, was_alone: bool) -> None:
        """The time-out also runs while a request waits in the server's queue, so a slow server gets fewer at once."""
        if judgement == TIMED_OUT and was_alone:
            if self._failures_in_a_row == 1:
                # The queue was empty, so the row is the cause. Waiting out many such rows in turn would take hours.
                self._concurrency = CONCURRENCY
            else:
                self._failures_in_a_row = FAILURES_OF_AN_OUTAGE
        elif share_of_timeout > 1 / 2:
            self._concurrency = max(self._concurrency // 2, 1)
        elif share_of_timeout < 1 / 4 and judgement != FAILED:
            self._concurrency = min(self._concurrency + 1, CONCURRENCY)

    def _ask_one(self, triple: Triple) -> Judgement:
        length = min(len(triple.question), MAX_QUESTION_CHARS)
        while True:
            try:
                return self._judge(triple._replace(question=shortened(triple.question, length)))
            except ServerError as error:
                self.last_error = str(error)
                if not error.about_the_request:
                    return TIMED_OUT if error.timed_out else FAILED
                # We can't count its tokens, so a refusal is how we learn that the question is too long.
                if length < 200:
                    logger.warning("The judge's server refused a request. %s", error)
                    return UNREADABLE
                length //= 2

    def _judge(self, triple: Triple) -> Judgement:
        # Log-probabilities are still asked for where none have come, as their absence may have been a fault.
        is_brief, logprobs = self._gives_logprobs is not False, not self._card.think
        tokens = 1 if is_brief else self._reply_tokens
        reply = self._complete(triple, tokens, logprobs)
        # Without them, a verdict would pass any threshold and be cached.
        if self._gives_logprobs and reply["text"].strip() and not reply["first_token"]:
            reply = self._complete(triple, tokens, logprobs)
        first = None
        if logprobs and reply["first_token"]:
            self._gives_logprobs = True
            first, is_final = self._words.from_first_token(reply["first_token"])
            if first and is_final and is_brief:
                return first
        if is_brief and not (reply["text"].strip() or reply["first_token"] or reply["finish_reason"] == "length"):
            return UNREADABLE
        # Where max_tokens was refused, the reply is complete already.
        if is_brief and "length" not in self._model.refused:
            reply = self._complete(triple, self._reply_tokens)
        judgement = self._read(reply, first)
        is_reasoning = judgement == UNREADABLE and reply["finish_reason"] == "length" and not self._card.think
        if is_reasoning and self._reply_tokens < REASONING_TOKENS and "length" not in self._model.refused:
            judgement = self._read(self._complete(triple, REASONING_TOKENS), first)
            if judgement != UNREADABLE and not self._gives_logprobs:
                self._reply_tokens = REASONING_TOKENS
        if judgement != UNREADABLE and self._gives_logprobs is None:
            self._gives_logprobs = False
        return judgement

    def _read(self, reply: dict[str, Any], first: Judgement | None) -> Judgement:
        return self._words.from_text(reply["text"], think=self._card.think, cut_off=reply["cut_off"], first=first)

    def _complete(self, triple: Triple, tokens: int, logprobs: bool = False) -> dict[str, Any]:
        chat = messages(self._card, triple)
        if self._card.raw:
            # No parameter may be given up: without max_tokens, this route writes 16 tokens.
            likeliest: dict[str, Any] = {"logprobs": LIKELIEST_TOKENS} if logprobs else {}
            return self._server.complete(self._name, chat[-1]["content"], max_tokens=tokens, temperature=0, **likeliest)
        more = {"logprobs": {"logprobs": True, "top_logprobs": LIKELIEST_TOKENS}} if logprobs else {}
        limit = {"length": {"max_tokens": tokens}}
        if "length" in self._model.refused:
            limit = {"budget": {"max_completion_tokens": max(self._card.reply_tokens, REASONING_TOKENS)}}
        return self._model.complete(
            chat,
            template={"extra_body": {"chat_template_kwargs": template_settings(self._card)}},
            **more,
            **limit,
            greedy={"temperature": 0},
        )

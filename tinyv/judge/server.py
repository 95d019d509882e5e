"""A judge behind an OpenAI-compatible server."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tinyv.judge.card import JudgeCard
from tinyv.judge.prompt import MAX_QUESTION_CHARS, Triple, shortened, user_message
from tinyv.judge.reading import FAILED, UNREADABLE, Judgement, from_masses, from_text
from tinyv.runtime.chat_server import ChatServer, ServerError, concurrently

logger = logging.getLogger(__name__)

CONCURRENCY = 32
# After this many failures in a row the server is taken to be down, and the rest of the batch fails at once:
# waiting out every row's retries would leave the other ranks waiting until their collectives time out.
FAILURES_OF_AN_OUTAGE = CONCURRENCY
LOGPROBS = {"logprobs": True, "top_logprobs": 5}


def served_name(server: ChatServer, model: str | None) -> str:
    """A folder gives the prompt and threshold, and the server may know its weights by any name."""
    if model is None or (Path(model).is_dir() and model not in server.models()):
        return server.only_model("verifier_model")
    return model


class ServerBackend:
    restarts = 0

    def __init__(self, server: ChatServer, model: str, card: JudgeCard) -> None:
        self._server = server
        self._model = model
        self._card = card
        self._gives_logprobs = not card.think
        self._ever_gave_logprobs = False
        self._failures_in_a_row = 0
        self._last_error = ""
        self.description = f"server at {server.url}"

    def ask(self, triples: Sequence[Triple]) -> list[Judgement]:
        self._failures_in_a_row = 0
        by_triple = dict(concurrently(self._ask_one, triples, CONCURRENCY))
        if failures := sum(judgement == FAILED for judgement in by_triple.values()):
            logger.warning(
                "The judge's server failed on %d of %d answers. %s", failures, len(triples), self._last_error
            )
        return [by_triple[triple] for triple in triples]

    def close(self) -> None:
        self._server.close()

    def _ask_one(self, triple: Triple) -> Judgement:
        if self._failures_in_a_row >= FAILURES_OF_AN_OUTAGE:
            return FAILED
        length = min(len(triple.question), MAX_QUESTION_CHARS)
        while True:
            try:
                judgement = self._judge(triple._replace(question=shortened(triple.question, length)))
            except ServerError as error:
                self._last_error = str(error)
                if not error.about_the_request:
                    self._failures_in_a_row += 1
                    return FAILED
                # We can't count its tokens, so a refusal is how we learn that the question is too long.
                if length < 200:
                    logger.warning("The judge's server refused a request. %s", error)
                    return UNREADABLE
                length //= 2
            else:
                self._failures_in_a_row = 0
                return judgement

    def _judge(self, triple: Triple) -> Judgement:
        messages = [{"role": "user", "content": user_message(self._card.template, triple)}]
        candidates = self._first_token(messages) if self._gives_logprobs else {}
        if candidates:
            self._ever_gave_logprobs = True
        if judgement := from_masses(_mass(candidates, "true"), _mass(candidates, "false")):
            return judgement
        reply = self._complete(messages, max_tokens=self._card.reply_tokens)
        # It took these messages, so it was the log-probabilities that it refused or left out.
        self._gives_logprobs = self._ever_gave_logprobs
        return from_text(reply["text"], think=self._card.think, cut_off=reply["finish_reason"] == "length")

    def _first_token(self, messages: list[dict[str, str]]) -> dict[str, float]:
        try:
            return self._complete(messages, max_tokens=1, **LOGPROBS)["first_token"]
        except ServerError as error:
            if not error.about_the_request:
                raise
            return {}

    def _complete(self, messages: list[dict[str, str]], **parameters: Any) -> dict[str, Any]:
        if self._card.empty_think_block:
            parameters["extra_body"] = {"chat_template_kwargs": {"enable_thinking": False}}
        return self._server.complete(self._model, messages, temperature=0, **parameters)


def _mass(candidates: dict[str, float], word: str) -> float:
    return sum(probability for token, probability in candidates.items() if token.strip().lower() == word)

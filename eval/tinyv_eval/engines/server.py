"""A model behind an OpenAI-compatible server, of which no files are needed."""

import logging
import re
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from tinyv.data.problems import Problem
from tinyv.records.record import PROMPT_TOO_LONG, REQUEST_FAILED
from tinyv.responses import message_text, opening_in
from tinyv.runtime.chat_server import ChatServer, ServerError, concurrently
from tinyv.types import TinyVError
from tinyv_eval.engines.jobs import CARRIES_ON, DEFAULT_BATCH_SIZE
from tinyv_eval.engines.policy import Policy, Request
from tinyv_eval.provenance import ModelIdentity
from tinyv_eval.samples import Completion
from tinyv_eval.settings import EvalOptions

logger = logging.getLogger(__name__)

# This many problems in a row on which requests fail.
FAILURES_OF_AN_OUTAGE = 16
# vLLM and SGLang take these from the checkpoint's generation_config unless a request sets them.
NEUTRAL_SAMPLING = {"repetition_penalty": 1.0, "top_k": -1, "min_p": 0.0}
# They also drop special tokens, which some models' reasoning markers are.
OWN_PARAMETERS = NEUTRAL_SAMPLING | {"skip_special_tokens": False, "spaces_between_special_tokens": False}
_CONTEXT = r"context (?:length|window|size)|max_model_len"
_ABOUT_LENGTH = re.compile(rf"{_CONTEXT}|too (?:large|long)", re.IGNORECASE)
_STATED_CONTEXT = re.compile(rf"(?:{_CONTEXT})\D{{1,20}}(\d+)", re.IGNORECASE)
_STATED_PROMPT = re.compile(r"(\d+) in the (?:messages|prompt)")


class ServedModel(Policy):
    def __init__(self, model: str | None, options: EvalOptions) -> None:
        assert options.url is not None
        self._server = ChatServer(options.url, timeout=options.timeout)
        self._name = model or self._server.only_model("model")
        super().__init__(Path(self._name), options)
        prompting = self.prompting
        if prompting.chat_template:
            logger.warning("The model was trained with a chat_template of its own, which the server must also use.")
        stated = {
            "chat_template_kwargs": prompting.chat_template_kwargs,
            "stop_token_ids": self._stops,
            "stop": prompting.stop_strings,
            "include_stop_str_in_output": bool(prompting.stop_strings),
            "top_k": options.top_k,
            "min_p": options.min_p,
        }
        self._extras = {name: value for name, value in stated.items() if value}
        self._takes_own_parameters = True
        self._last_error: ServerError | None = None
        self._failed_problems: set[str] = set()
        self._outage = False
        self.description = f"{self._name}, server at {self._server.url}"
        self.identity = ModelIdentity(self._name, step=self.step)
        self.generation = self._generation(backend="server", url=self._server.url, stop_token_ids=self._stops)

    def opens_reasoning(self, problem: Problem) -> bool | None:
        """Only a server that states its context, as vLLM does, is asked on routes that the OpenAI format lacks."""
        prompt = self.prompting.prompt(problem)
        if self._listed_context and not isinstance(prompt, str):
            with suppress(ServerError):
                keywords = self.prompting.chat_template_kwargs
                prompt = self._server.rendered(self._name, prompt, chat_template_kwargs=keywords)
        return bool(opening_in(prompt)) if isinstance(prompt, str) else None

    def complete(self, requests: Sequence[Request]) -> Generator[tuple[int, Completion], None, None]:
        needed = [position for position, request in enumerate(requests) if request.needed]
        # In an outage nothing more is sent, but the responses under way are still waited for.
        to_send = (position for position in needed if not self._outage)
        at_once, answered = self.options.batch_size or DEFAULT_BATCH_SIZE, False
        with closing(self._server):
            for position, completion in concurrently(lambda at: self._complete(requests[at]), to_send, at_once):
                answered |= completion.finish_reason != REQUEST_FAILED
                yield position, completion
        if self._outage or (len(needed) == len(requests) and not answered and self._last_error):
            raise TinyVError(f"{self._last_error}\n{CARRIES_ON}")
        if self._last_error:
            logger.warning("Some requests failed. The last: %s", self._last_error)
        if not self._takes_own_parameters:
            logger.warning("The server refused %s, so its own settings for them applied.", ", ".join(OWN_PARAMETERS))

    @cached_property
    def _listed_context(self) -> int | None:
        with suppress(ServerError):
            models = self._server.models()
            listed = models.get(self._name, {})
            # An adapter has its base model's.
            return listed.get("max_model_len") or models.get(listed.get("parent", ""), {}).get("max_model_len")
        return None

    def _complete(self, request: Request) -> Completion:
        try:
            completion = self._within_context(request)
        except ServerError as error:
            self._last_error = error
            self._failed_problems.add(request.problem.question)
            self._outage |= error.status in (None, 401, 403, 404) or len(self._failed_problems) >= FAILURES_OF_AN_OUTAGE
            return Completion("", REQUEST_FAILED)
        self._failed_problems.clear()
        return completion

    def _within_context(self, request: Request) -> Completion:
        """A request always has a limit. Without one, a server takes 16 tokens or the checkpoint's max_new_tokens."""
        limit = self.max_tokens
        if isinstance(reply := self._ask(request, limit), ServerError):
            room = min(self._room(request, reply), limit - 1)
            # Some servers keep the context's last place free.
            for limit in (room, room - 1):
                if limit < 1:
                    return Completion("", PROMPT_TOO_LONG)
                if not isinstance(reply := self._ask(request, limit), ServerError):
                    break
        if isinstance(reply, ServerError):
            raise reply
        if reply["cut_off"] and reply["finish_reason"] != "length":
            raise ServerError(f"{self._server.url} ended a response for the reason {reply['finish_reason']!r}.", 500)
        prompt = self.prompting.prompt(request.problem)
        text = (opening_in(prompt) if isinstance(prompt, str) else "") + reply["text"]
        lowered = limit if limit < self.max_tokens else None
        return Completion(text, reply["finish_reason"] or "stop", reply["tokens"], lowered)

    def _room(self, request: Request, refusal: ServerError) -> int:
        """What the prompt leaves of the context. A reply of one token says how long the prompt is."""
        context, prompt = (_number(pattern, str(refusal)) for pattern in (_STATED_CONTEXT, _STATED_PROMPT))
        context = self._listed_context or context
        if context and not prompt:
            reply = self._ask(request, 1)
            prompt = context if isinstance(reply, ServerError) else reply["prompt_tokens"]
        if not (context and prompt):
            raise ServerError(f"{refusal}\nIt does not say how much room its context has. Lower max_tokens.", 400)
        return context - prompt

    def _ask(self, request: Request, limit: int) -> dict[str, Any] | ServerError:
        """A refusal about length is returned, and any other failure raised."""
        options, prompt = self.options, self.prompting.prompt(request.problem)
        parameters: dict[str, Any] = {"temperature": options.temperature, "top_p": options.top_p, "max_tokens": limit}
        parameters |= {"seed": request.seed} if options.temperature else {}
        for own in [OWN_PARAMETERS, {}] if self._takes_own_parameters else [{}]:
            try:
                extras = own | self._extras
                reply = self._server.complete(self._name, prompt, read=message_text, extra_body=extras, **parameters)
            except ServerError as error:
                if error.about_the_request and _ABOUT_LENGTH.search(str(error)):
                    return error
                if not (error.about_the_request and own):
                    raise
            else:
                self._takes_own_parameters &= bool(own)
                break
        return reply


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    return int(found[1]) if (found := pattern.search(text)) else None

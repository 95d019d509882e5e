"""A model behind an OpenAI-compatible server, of which no files are needed."""

import logging
import re
from collections.abc import Generator, Sequence
from contextlib import closing
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from tinyv.data.problems import Problem
from tinyv.responses import message_text, opening_in
from tinyv.runtime.chat_server import ChatServer, ServerError
from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.types import TinyVError
from tinyv_eval.engines.jobs import DEFAULT_BATCH_SIZE, Request
from tinyv_eval.engines.policy import PolicySettings
from tinyv_eval.samples import REQUEST_FAILED, Completion
from tinyv_eval.settings import EvalOptions

logger = logging.getLogger(__name__)

# This many problems in a row on which requests fail.
FAILURES_OF_AN_OUTAGE = 16
# vLLM and SGLang take these from the checkpoint's generation_config unless a request sets them.
NEUTRAL_SAMPLING = {"repetition_penalty": 1.0, "top_k": -1, "min_p": 0.0}
# They also drop special tokens, which some models' reasoning markers are.
OWN_PARAMETERS = NEUTRAL_SAMPLING | {"skip_special_tokens": False, "spaces_between_special_tokens": False}
_ABOUT_LENGTH = re.compile(r"context (?:length|window|size)|max_model_len|too (?:large|long)", re.IGNORECASE)


class ServedModel:
    def __init__(self, model: str | None, options: EvalOptions) -> None:
        assert options.url is not None
        self._server = ChatServer(options.url, timeout=options.timeout)
        self._name = model or self._server.only_model("model")
        self._options = options
        policy_file = Path(self._name) / POLICY_FILE
        self.policy = PolicySettings.of(policy_file if policy_file.is_file() else None, options)
        self._prompting = prompting = self.policy.prompting
        if prompting.chat_template:
            logger.warning("The model was trained with a chat_template of its own, which the server must also use.")
        stated = {
            "chat_template_kwargs": prompting.chat_template_kwargs,
            "stop_token_ids": self.policy.stop_token_ids,
            "stop": prompting.stop_strings,
            "include_stop_str_in_output": bool(prompting.stop_strings),
            "top_k": options.top_k,
            "min_p": options.min_p,
        }
        self._extras = {name: value for name, value in stated.items() if value}
        self._takes_neutral_sampling = True
        self._last_error: ServerError | None = None
        self._failed_problems: set[str] = set()
        self._outage = False
        self.description = f"{self._name}, server at {self._server.url}"
        self.identity: dict[str, Any] = {"name": self._name, "weights": None, "step": self.policy.step}
        self.generation: dict[str, Any] = {
            "backend": "server",
            "url": self._server.url,
            "stop_token_ids": self.policy.stop_token_ids,
        }
        self.generation |= self.policy.generation()

    def prompt_text(self, problem: Problem) -> object:
        return self._prompting.prompt(problem)

    def complete(self, requests: Sequence[Request]) -> Generator[tuple[int, Completion], None, None]:
        needed = [position for position, request in enumerate(requests) if request.needed]
        answered = False
        # Unlike an executor's, this pool's threads don't hold up Ctrl-C until their long responses end.
        with closing(self._server), ThreadPool(self._options.batch_size or DEFAULT_BATCH_SIZE) as pool:
            for position, completion in pool.imap_unordered(lambda at: (at, self._complete(requests[at])), needed):
                if completion:
                    answered |= completion.finish_reason != REQUEST_FAILED
                    yield position, completion
        if self._outage or (len(needed) == len(requests) and not answered):
            raise TinyVError(f"{self._last_error}\nWhat has finished is saved, and the same command carries on.")
        if self._last_error:
            logger.warning("Some requests failed. The last: %s", self._last_error)
        if not self._takes_neutral_sampling:
            logger.warning("The server refused %s, so its own settings for them applied.", ", ".join(OWN_PARAMETERS))

    def _complete(self, request: Request) -> Completion | None:
        """In an outage nothing more is sent, but the responses under way are still waited for."""
        if self._outage:
            return None
        reply = self._try(request)
        if isinstance(reply, Completion):
            self._failed_problems.clear()
            return reply
        self._last_error = reply
        self._failed_problems.add(request.problem.question)
        self._outage |= reply.status in (None, 401, 403, 404) or len(self._failed_problems) >= FAILURES_OF_AN_OUTAGE
        return Completion("", REQUEST_FAILED)

    def _try(self, request: Request) -> Completion | ServerError:
        neutral, limited = self._takes_neutral_sampling, True
        while True:
            try:
                reply = self._ask(request, neutral, limited)
                break
            except ServerError as error:
                about_length = _ABOUT_LENGTH.search(str(error))
                if not (error.about_the_request and (limited if about_length else neutral)):
                    return error
                # We can't count its tokens. Without a limit, a server fills what is left of its context.
                neutral, limited = (neutral, False) if about_length else (False, limited)
        if not limited and (reply["tokens"] or 0) > self._options.max_tokens:
            return ServerError(f"{self._server.url} refused max_tokens, and without it wrote more than that.", 400)
        if reply["finish_reason"] in ("abort", "error", "content_filter"):
            return ServerError(f"{self._server.url} ended a response for the reason {reply['finish_reason']!r}.", 500)
        self._takes_neutral_sampling &= neutral
        return Completion(reply["text"], reply["finish_reason"] or "stop", reply["tokens"])

    def _ask(self, request: Request, neutral: bool, limited: bool) -> dict[str, Any]:
        options = self._options
        parameters: dict[str, Any] = {"temperature": options.temperature, "top_p": options.top_p}
        parameters |= {"seed": request.seed} if options.temperature else {}
        parameters |= {"max_tokens": options.max_tokens} if limited else {}
        extras = (OWN_PARAMETERS if neutral else {}) | self._extras
        prompt = self._prompting.prompt(request.problem)
        reply = self._server.complete(self._name, prompt, read=message_text, extra_body=extras, **parameters)
        return reply | {"text": opening_in(prompt) + reply["text"]} if isinstance(prompt, str) else reply

"""An OpenAI-compatible server, as the judge, evaluation and audits all use it."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations, islice
from queue import SimpleQueue
from typing import Any, TypeVar

import openai

from tinyv.runtime.engines import check_url
from tinyv.types import TinyVError

Item = TypeVar("Item")
Result = TypeVar("Result")

KEY_VARIABLE = "OPENAI_API_KEY"
_UNFINISHED = ("length", "abort", "error", "content_filter")


class ServerError(TinyVError):
    """A request that failed after its retries. `status` is None when no valid reply came."""

    def __init__(self, message: str, status: int | None = None, timed_out: bool = False) -> None:
        super().__init__(message)
        self.status, self.timed_out = status, timed_out

    @property
    def about_the_request(self) -> bool:
        """The server is up, and refused what was in this request."""
        return self.status in (400, 413, 422)


def _content(message: dict[str, Any]) -> str:
    return message.get("content") or ""


def _first_token(logprobs: dict[str, Any]) -> list[tuple[str, float]]:
    """The chat route lists the likeliest tokens, and the plain one maps them to their log-probabilities."""
    listed = (logprobs.get("content") or [{}])[0].get("top_logprobs") or []
    mapped = (logprobs.get("top_logprobs") or [None])[0] or {}
    pairs = [(entry["token"], entry["logprob"]) for entry in listed] or mapped.items()
    return [(token, math.exp(min(logprob, 1))) for token, logprob in pairs]


class _FinalTimeouts(openai.DefaultHttpxClient):
    def send(self, request: Any, **keywords: Any) -> Any:
        try:
            return super().send(request, **keywords)
        except Exception as error:
            # By name, as the client is built on httpx or on httpx2, depending on its release.
            if type(error).__name__ != "ReadTimeout":
                raise
            # The OpenAI client retries any error of the transport, and none of its own.
            raise openai.APITimeoutError(request) from None


class ChatServer:
    """Rate limits, time-outs and server errors are retried with back-off. The key is in no message.

    A `paid` request that times out is not sent again, as the server may go on to finish and bill it.
    """

    def __init__(
        self,
        url: str,
        *,
        timeout: float = 120.0,
        retries: int = 3,
        key_variable: str = KEY_VARIABLE,
        paid: bool = False,
    ) -> None:
        check_url("The server's address", url)
        self.url = url.rstrip("/").removesuffix("/chat/completions")
        if self.url.count("/") == 2:
            self.url += "/v1"
        self._key = os.environ.get(key_variable, "").strip()
        self._client = openai.OpenAI(
            base_url=self.url,
            api_key=self._key or "none",
            timeout=timeout,
            max_retries=retries,
            http_client=_FinalTimeouts() if paid else None,
        )

    def models(self) -> dict[str, dict[str, Any]]:
        """What the server says of each, by name."""
        return self._call(lambda: {model.id: dict(model) for model in self._client.models.list()})

    def only_model(self, option: str) -> str:
        """The server's model, for a user who left `option` out."""
        models = list(self.models())
        if len(models) != 1:
            raise TinyVError(f"{self.url} serves {len(models)} models, so {option} must name one: {models[:10]}")
        return models[0]

    def complete(
        self,
        model: str,
        messages: list[dict[str, str]] | str,
        *,
        read: Callable[[Any], str] = _content,
        **parameters: Any,
    ) -> dict[str, Any]:
        """The reply's first choice: its `text`, `finish_reason`, and numbers of `tokens` and `prompt_tokens`.

        `cut_off` says that the model did not end it, whatever did.
        `first_token` has the probabilities of the likeliest first tokens, if they were asked for and given.
        `read` takes the text from the reply's message. Plain text in place of `messages` is continued as it is.
        """

        def request() -> dict[str, Any]:
            sent: Any = messages
            reply = (
                self._client.completions.with_raw_response.create(model=model, prompt=sent, **parameters)
                if isinstance(messages, str)
                else self._client.chat.completions.with_raw_response.create(model=model, messages=sent, **parameters)
            )
            body = reply.http_response.json()
            choice = body["choices"][0]
            text = choice["text"] if isinstance(messages, str) else read(choice["message"])
            usage = body.get("usage") or {}
            return {
                "text": self._without_key(text),
                "finish_reason": choice.get("finish_reason"),
                "cut_off": choice.get("finish_reason") in _UNFINISHED,
                "first_token": _first_token(choice.get("logprobs") or {}),
                "tokens": usage.get("completion_tokens"),
                "prompt_tokens": usage.get("prompt_tokens"),
            }

        return self._call(request)

    def rendered(self, model: str, messages: list[dict[str, str]], **parameters: Any) -> str:
        """The prompt that the server's chat template makes of the messages. These routes are vLLM's own."""

        def post(route: str, **body: Any) -> Any:
            url = f"{self.url.removesuffix('/v1')}/{route}"
            return self._client.post(url, cast_to=object, body={"model": model, **body})

        def request() -> str:
            tokens = post("tokenize", messages=messages, **parameters)["tokens"]
            return str(post("detokenize", tokens=tokens)["prompt"])

        return self._call(request)

    def close(self) -> None:
        self._client.close()

    def _call(self, request: Callable[[], Result]) -> Result:
        # No chaining: the original error may quote the key.
        try:
            return request()
        except openai.OpenAIError as error:
            message = self._without_key(f"{self.url}: {error}")[:500]
            timed_out = isinstance(error, openai.APITimeoutError)
            raise ServerError(message, getattr(error, "status_code", None), timed_out) from None
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
            raise ServerError(f"{self.url} sent a reply that is not in the OpenAI format.") from None

    def _without_key(self, text: str) -> str:
        # A short key is a placeholder such as "EMPTY" or "x", and replacing it would damage the text.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


class ChatModel:
    """A served model that is asked without the parameters which it refuses, as hosted reasoning models do.

    With `learns_once`, a parameter that it has taken is never blamed for a later refusal.
    """

    def __init__(self, server: ChatServer, name: str, *, learns_once: bool) -> None:
        self._server, self._name, self._learns_once = server, name, learns_once
        self._taken: set[str] = set()
        self._refused: set[str] = set()

    @property
    def refused(self) -> set[str]:
        """What another request has got through meanwhile was a fault, and no refusal."""
        return self._refused - self._taken

    def complete(self, messages: list[dict[str, str]] | str, **wanted: dict[str, Any]) -> dict[str, Any]:
        """Each of `wanted` is a set of parameters that stand or fall together. The first is given up first."""

        def send(names: list[str]) -> dict[str, Any] | ServerError:
            parameters = {key: value for name in names for key, value in wanted[name].items()}
            try:
                reply = self._server.complete(self._name, messages, **parameters)
            except ServerError as error:
                if not error.about_the_request:
                    raise
                return error
            self._taken.update(names if self._learns_once else [])
            return reply

        names = [name for name in wanted if name not in self.refused]
        if isinstance(refusal := send(names), dict):
            return refusal
        doubtful = [name for name in names if name not in self._taken]
        for dropped in (each for size in range(len(doubtful)) for each in combinations(doubtful, size + 1)):
            if isinstance(reply := send([name for name in names if name not in dropped]), dict):
                # A fault that has passed must not be remembered as a refusal.
                if isinstance(again := send(names), dict):
                    return again
                self._refused.update(dropped)
                return reply
        raise refusal


def concurrently(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int | Callable[[], int]
) -> Iterator[tuple[Item, Result]]:
    """Each item with its result, as they finish. Only `workers` items are taken ahead, so memory stays flat."""
    finished: SimpleQueue[tuple[Item, Any, Exception | None]] = SimpleQueue()

    def run(item: Item) -> None:
        try:
            finished.put((item, work(item), None))
        except Exception as error:
            finished.put((item, None, error))

    waiting, running = iter(items), 0
    failure = None
    while True:
        room = (workers() if callable(workers) else workers) - running
        for item in islice(waiting, 0 if failure else max(room, 0)):
            # Unlike an executor's threads, these don't hold up Ctrl-C until their requests end.
            threading.Thread(target=run, args=(item,), daemon=True).start()
            running += 1
        if not running:
            break
        item, result, error = finished.get()
        running -= 1
        failure = failure or error
        # What is under way when one fails has been paid for, so it is still handed over.
        if error is None:
            yield item, result
    if failure:
        raise failure

"""What a request to the server must pass before it is parsed: the key, and the limits on its body."""

import asyncio
import base64
import hmac
from collections.abc import Iterator
from contextlib import suppress

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BODY_SECONDS = 60
# All the bodies that are held at once may be this many times the limit on one.
BODIES_AT_ONCE = 64


def refusal(status: int, message: str) -> JSONResponse:
    headers = {401: {"WWW-Authenticate": 'Basic realm="tinyv"'}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}
    # A message may quote text that can't be encoded.
    return JSONResponse({"error": message.encode(errors="backslashreplace").decode()}, status, headers.get(status))


class Gate:
    def __init__(self, app: ASGIApp, key: str | None, max_body_bytes: int) -> None:
        self._app, self._key, self._max_body_bytes = app, key, max_body_bytes
        self._held_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, body = Request(scope, receive), bytearray()
        try:
            if refused := self._check_key(request) or await self._read(request, body):
                return await refused(scope, receive, send)
            unread: list[Message] = [{"type": "http.request", "body": body}]

            async def replay() -> Message:
                return unread.pop() if unread else await receive()

            await self._app(scope, replay, send)
        except ClientDisconnect:
            pass
        finally:
            self._held_bytes -= len(body)

    def _check_key(self, request: Request) -> JSONResponse | None:
        if not self._key or any(hmac.compare_digest(given, self._key.encode()) for given in _keys_in(request)):
            return None
        return refusal(401, "Send the key as a bearer token, or in the address: http://tinyv:KEY@HOST:PORT/PATH.")

    async def _read(self, request: Request, body: bytearray) -> JSONResponse | None:
        too_large = f"The body is larger than {self._max_body_bytes:,} bytes, the server's max_body_mib."
        if int(request.headers.get("content-length", 0)) > self._max_body_bytes:
            return refusal(413, too_large)
        try:
            # A client that stalls would otherwise keep the server from ending.
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    self._held_bytes += len(chunk)
                    if len(body) > self._max_body_bytes:
                        return refusal(413, too_large)
                    if chunk and self._held_bytes > BODIES_AT_ONCE * self._max_body_bytes:
                        return refusal(429, "Too much text is waiting to be graded. Try again.")
        except TimeoutError:
            return refusal(408, f"The body did not arrive within {BODY_SECONDS} seconds.")
        return None


def _keys_in(request: Request) -> Iterator[bytes]:
    """A client that takes only a URL sends its password as Basic authentication, or has `?key=` in it."""
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        yield credentials.encode()
    elif scheme.lower() == "basic":
        with suppress(ValueError):
            yield from base64.b64decode(credentials).split(b":", 1)
    yield request.query_params.get("key", "").encode()

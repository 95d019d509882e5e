"""A judge in a child process on this rank's device.

There it shares no seed, allocator or process group with the policy's engine, ZeRO-3 can't partition it,
and it can be restarted when it dies.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import Any

from tinyv.judge.card import JudgeCard
from tinyv.judge.prompt import Triple
from tinyv.judge.reading import FAILED, Judgement
from tinyv.options import VerifierOptions
from tinyv.runtime.child import ChildError, ChildProcess
from tinyv.runtime.processes import standalone_environment
from tinyv.types import JudgeError

logger = logging.getLogger(__name__)

# The first start may have to download the weights. Collectives give up after 30 minutes.
FIRST_START_SECONDS = 25 * 60
# Where judgements are saved as they come, a request is sized to take about this long.
SECONDS_AT_RISK = 20


class ColocatedBackend:
    is_deterministic = True

    def __init__(self, model: str, card: JudgeCard, options: VerifierOptions) -> None:
        self._settings = {
            "model": model,
            "card": card,
            "backend": options.verifier_backend,
            "kv_cache_gib": options.verifier_kv_cache_gib,
        }
        self._timeout = options.verifier_timeout
        self.restarts = 0
        self._rows_at_once: int | None = None
        self.last_error = ""
        self._child: ChildProcess | None = None
        self._is_closed = False
        started = time.monotonic()
        try:
            self.description: str = self._request(self._settings, FIRST_START_SECONDS)
        except ChildError as error:
            raise JudgeError(f"The judge {model} did not start. {error}") from None
        self._restart_seconds = self._timeout + min(3 * (time.monotonic() - started), 300)

    def ask(self, triples: Sequence[Triple], promptly: bool) -> Iterator[tuple[Triple, Judgement]]:
        """After a crash the next parts are smaller, until the row that causes it, if one does, is alone in one."""
        self._rows_at_once = self._rows_at_once or (8 if promptly else None)
        while part := triples[: self._rows_at_once]:
            began, triples = time.monotonic(), triples[len(part) :]
            replies = self._attempt(part) or (self._attempt(part) if len(part) == 1 else None)
            if replies is None:
                self._rows_at_once = max(len(part) // 4, 1)
                if len(part) == 1:
                    yield part[0], FAILED
                return
            yield from zip(part, replies, strict=True)
            # Slowness never shrinks it: on a GPU a few long replies take as long as many do.
            if triples and (not promptly or time.monotonic() - began < SECONDS_AT_RISK / 2):
                self._rows_at_once = 2 * len(part)

    def close(self) -> None:
        self._is_closed = True
        self._end_child()

    def _end_child(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            child.close()

    def _attempt(self, triples: Sequence[Triple]) -> list[Judgement] | None:
        if self._is_closed:
            return None
        try:
            if self._child is None:
                self.restarts += 1
                self._request(self._settings, self._restart_seconds)
            return self._request(list(triples), self._timeout)
        except ChildError as error:
            self.last_error = str(error)
            logger.warning("The judge's process failed, and will be restarted. %s", error)
            return None

    def _request(self, message: object, silence_seconds: float) -> Any:
        environment = {"HF_HUB_DISABLE_PROGRESS_BARS": "1"} | standalone_environment()
        child = self._child = self._child or ChildProcess("tinyv.judge.child", environment)
        try:
            child.send(message, silence_seconds)
            return child.receive(silence_seconds)
        except BaseException:
            # Its reply to an interrupted request must not be taken for the next request's.
            self._end_child()
            raise

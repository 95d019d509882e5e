"""A model that is paid by the call, and the saved calls that keep any from being made twice."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from tinyv.runtime.chat_server import KEY_VARIABLE, ChatModel, ChatServer, concurrently
from tinyv.runtime.storage import append_records, read_records
from tinyv.types import TinyVError

Item = TypeVar("Item")
Record = dict[str, Any]
Key = tuple[str, ...]

# With the client's back-off, this waits out about half a minute of rate limiting, or longer if the server asks.
RETRIES = 7
MISSES_OF_AN_OUTAGE = 32


def model_and_url(words: Sequence[str]) -> tuple[str | None, str | None, list[str]]:
    """From a flag's words, with those that are left. The model may be left out for a server that has only one."""
    rest = list(words)
    model = rest.pop(0) if rest and "://" not in rest[0] else None
    return model, rest.pop(0) if rest and "://" in rest[0] else None, rest


class PaidModel:
    """`words` are those after `--teacher`. `parameters` go with each request, as long as the server takes them."""

    def __init__(self, words: Sequence[str], timeout: float, **parameters: Any) -> None:
        model, url, rest = model_and_url(words)
        if not url or len(rest) > 1:
            raise TinyVError("--teacher takes MODEL URL [KEY_VARIABLE], as in: my-model http://localhost:8000/v1")
        if rest and not os.environ.get(rest[0]):
            # Not quoted, in case it is the key itself.
            raise TinyVError("The word after a teacher's URL must name an environment variable that holds its API key.")
        server = ChatServer(url, timeout=timeout, retries=RETRIES, key_variable=[*rest, KEY_VARIABLE][0], paid=True)
        self.url, self.name, self.close = url, model or server.only_model("the teacher's MODEL"), server.close
        # A short context refuses a long reply only for a long question.
        self._model = ChatModel(server, self.name, learns_once=False)
        self._wanted = {name: {name: value} for name, value in parameters.items()}

    def reply(self, message: str) -> Record:
        return self._model.complete([{"role": "user", "content": message}], **self._wanted)


class SavedCalls:
    """A log of calls. `key_fields` say what was asked, and a call whose `reply_field` is None was a miss.

    `replies` has those that were read from the file, and those of `make`. The file is made with its first record.
    """

    def __init__(self, path: Path, key_fields: Key, reply_field: str) -> None:
        self._path, self._key_fields, self._reply_field = path, key_fields, reply_field
        self._lock = threading.Lock()
        self._misses: Counter[Key] = Counter()
        self.replies: dict[Key, Record] = {}
        for record in read_records(path) if path.is_file() else ():
            self._remember(record)

    def save(self, replies: Mapping[Key, Record | None]) -> list[Record]:
        """Add them to the file, from any thread."""
        miss = {self._reply_field: None}
        records = [dict(zip(self._key_fields, key, strict=True)) | (reply or miss) for key, reply in replies.items()]
        with self._lock:
            append_records(self._path, records)
        return records

    def make(
        self,
        waiting: Mapping[Key, Item],
        ask: Callable[[list[Item]], Sequence[Record | None]],
        name: str,
        *,
        batch_size: int = 1,
        concurrency: int | None = None,
    ) -> int:
        """Save each reply as it comes, and return how many calls were made: fewer than are waiting, in an outage."""

        def call(keys: list[Key]) -> Sequence[Record | None]:
            replies = ask([waiting[key] for key in keys])
            for record in self.save(dict(zip(keys, replies, strict=True))):
                self._remember(record)
            return replies

        # What failed before comes last, so that it can't keep the rest from their turn.
        order = sorted(waiting, key=self._misses.__getitem__)
        made = misses_in_a_row = 0
        batches = takewhile(
            lambda _: misses_in_a_row < MISSES_OF_AN_OUTAGE,
            (order[start : start + batch_size] for start in range(0, len(order), batch_size)),
        )
        # Without `concurrency` the calls stay in this thread, where Ctrl-C reaches them.
        finished = (each for _, each in concurrently(call, batches, concurrency)) if concurrency else map(call, batches)
        with tqdm(desc=name, total=len(order), unit=" calls", delay=2) as progress:
            for replies in finished:
                misses_in_a_row = 0 if any(replies) else misses_in_a_row + len(replies)
                made += len(replies)
                progress.update(len(replies))
        return made

    def _remember(self, record: Record) -> None:
        key = tuple(record.get(name, "") for name in self._key_fields)
        if record.get(self._reply_field) is None:
            self._misses[key] += 1
        else:
            self.replies[key] = record

"""Judgements that are saved as they arrive, so that a command which is interrupted pays for none of them again."""

import threading
from pathlib import Path

from tinyv.judge.prompt import Triple
from tinyv.judge.reading import Judgement
from tinyv.runtime.storage import append_records, digest, read_records


class Journal:
    """`earlier` has what this judge said in earlier attempts, by the triple's digest. The file is made on demand."""

    def __init__(self, path: Path, fingerprint: str) -> None:
        self._path, self._fingerprint = path, fingerprint
        self._lock = threading.Lock()
        records = read_records(path) if path.is_file() else []
        self.earlier = {
            record.get("pair", ""): Judgement("read", record["probability"])
            for record in records
            if record.get("judge") == fingerprint and _is_probability(record.get("probability"))
        }

    def add(self, triple: Triple, judgement: Judgement) -> None:
        """Only a verdict that was read: whose fault any other was is known only when its batch ends."""
        if _is_probability(judgement.probability):
            record = {"judge": self._fingerprint, "pair": digest(*triple), "probability": judgement.probability}
            with self._lock:
                append_records(self._path, [record])


def _is_probability(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value <= 1

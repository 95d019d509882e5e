"""The rows of a JSON document: an array, wrapped under a key, listed by id, or written column by column."""

from collections.abc import Mapping
from typing import Any

from tinyv.data.chats import CHAT_COLUMNS
from tinyv.data.rows import column_key
from tinyv.types import TinyVError

_QUESTION_KEYS = {"problem", "question", "prompt", "input", *CHAT_COLUMNS}
_WRAPPER_KEYS = {"data", "rows", "records"}


def rows_in(document: Any, where: str, split: str | None) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if _has_question(document):
        return _from_columns(document) or [document]
    if isinstance(document.get("columns"), list) and _all_are(document.get("data"), list):
        return [dict(zip(map(str, document["columns"]), cells, strict=False)) for cells in document["data"]]
    if _all_are(values, dict) and all(map(_has_question, values)):
        return values
    tables = {
        key: value
        for key, value in document.items()
        if _all_are(value, dict) and (_has_question(value[0]) or key in _WRAPPER_KEYS or len(document) == 1)
    }
    if len(tables) > 1 and split not in tables:
        raise TinyVError(
            f"{where} has rows under each of {', '.join(tables)}. Name one as the split, or save it alone."
        )
    return next(iter(tables.values()), [document]) if len(tables) < 2 else tables[str(split)]


def _from_columns(document: dict[str, Any]) -> list[Any] | None:
    """As from `Dataset.to_dict`, and from pandas' `to_json` by default."""
    columns = list(document.values())
    if _all_are(columns, dict) and all(column.keys() == columns[0].keys() for column in columns):
        columns = [[column[key] for key in columns[0]] for column in columns]
    # One row can have lists alone too: its messages, and the parts of its answer.
    if not _all_are(columns, list) or len(set(map(len, columns))) > 1 or any(map(_is_chat, columns)):
        return None
    return [dict(zip(document, cells, strict=True)) for cells in zip(*columns, strict=True)]


def _is_chat(cells: list[Any]) -> bool:
    return _all_are(cells, dict) and "role" in cells[0]


def _has_question(fields: Mapping[str, Any]) -> bool:
    return any(column_key(key) in _QUESTION_KEYS for key in fields)


def _all_are(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)

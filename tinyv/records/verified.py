"""The rows that `tinyv verify` writes: the user's own fields, the verdict, and what it was graded with."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tinyv.data.cells import LIKELY_REFERENCE_COLUMNS, REFERENCE_COLUMNS
from tinyv.data.pairs import Pair, PairColumns, pairs_in
from tinyv.data.rows import Row, column_key
from tinyv.data.tables import WrittenNumber
from tinyv.responses import as_opened
from tinyv.types import Verdict

CLASH_PREFIX = "input_"
_ANSWER_KEYS = {column_key(column) for column in (*REFERENCE_COLUMNS, *LIKELY_REFERENCE_COLUMNS)}


def verified_row(pair: Pair, verdict: Verdict, columns: PairColumns, threshold: float | None) -> dict[str, Any]:
    ours, row = vars(verdict), Row(pair.fields, pair.where)
    own, renamed = {}, {}
    for name, value in pair.fields.items():
        # A float would drop digits of the reference, and with them its precision.
        if isinstance(value, WrittenNumber) and column_key(name) in _ANSWER_KEYS and value.digits != repr(value):
            value = value.digits
        new_name = name
        if name in ours or name in ("graded_with", "format_version"):
            while new_name in pair.fields or new_name in own:
                new_name = CLASH_PREFIX + new_name
            renamed[column_key(name)] = new_name
        own[new_name] = value
    # `answer` now means the response's answer, so a reference that went by that name needs another.
    if not any(map(row.has, REFERENCE_COLUMNS)):
        own["reference"] = pair.reference
    used: dict[str, Any] = {
        option: renamed.get(column_key(name), name) for option, name in _named(row, columns).items()
    }
    used |= {} if threshold is None else {"threshold": threshold}
    return own | ours | ({"graded_with": used} if used else {})


def pairs_as_graded(row: Row, columns: PairColumns) -> Iterator[Pair]:
    """A row that was verified before needs none of that command's flags again."""
    for pair in pairs_in(row, PairColumns(**named) if (named := _named(row, columns)) else columns):
        yield replace(pair, response=as_opened(pair.response)) if row.get("reason") == "still_reasoning" else pair


def graded_with(row: Row) -> dict[str, Any]:
    return saved if isinstance(saved := row.get("graded_with"), dict) else {}


def _named(row: Row, columns: PairColumns) -> dict[str, str]:
    saved = graded_with(row)
    return {option: name for option, given in vars(columns).items() if (name := given or saved.get(option))}

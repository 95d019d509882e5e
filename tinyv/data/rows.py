"""One row of a user's data: its columns under the names that people give them, and errors that say where it is."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from tinyv.data.floats import narrow_columns
from tinyv.types import TinyVError


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """`Ground Truth`, `ground-truth` and `groundTruth` are all the column `ground_truth`."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def is_empty(value: object) -> bool:
    if isinstance(value, list):
        return all(map(is_empty, value))
    return value is None or (isinstance(value, str) and not value.strip())


@dataclass
class Row:
    """`narrow_floats` has the NumPy type of each column, by its key, whose numbers were stored in under 64 bits."""

    fields: Mapping[str, Any]
    where: str
    csv_delimiter: str | None = None
    narrow_floats: Mapping[str, str] | None = None

    @cached_property
    def _names(self) -> dict[str, str]:
        return {column_key(str(name)): name for name in self.fields}

    def is_blank(self) -> bool:
        return all(map(is_empty, self.fields.values()))

    def has(self, column: str) -> bool:
        return column_key(column) in self._names or self.get(column) is not None

    def get(self, column: str) -> Any:
        """None for a column that is not there. A dot reaches into a column, as in `reward_model.ground_truth`."""
        if column in self.fields:
            return self.fields[column]
        if (name := self._names.get(column_key(column))) is not None:
            return self.fields[name]
        outer, dot, inner = column.partition(".")
        nested = self.get(outer) if dot else None
        return Row(nested, self.where).get(inner) if isinstance(nested, Mapping) else None

    def first_text(self, *columns: str) -> str | None:
        """The first of these columns that is filled in."""
        return next((str(value).strip() for column in columns if not is_empty(value := self.get(column))), None)

    def choose(self, what: str, usual: Sequence[str], named: str | None = None) -> str:
        """The column that holds `what`: the one that the user named, or the only one of the usual ones."""
        present = [column for column in ([named] if named else usual) if self.has(column)]
        if not present:
            wanted = f"{named!r}, which {what}_column names" if named else f"for the {what} ({', '.join(usual)})"
            advice = "" if named else f" Rename one, or name it with {what}_column."
            raise self.error(f"there is no column {wanted}. The columns are {list(self.fields)!s:.300}.{advice}")
        filled = [column for column in present if not is_empty(self.get(column))]
        if len(filled) > 1 and len({str(self.get(column)).strip() for column in filled}) > 1:
            raise self.error(
                f"the columns {' and '.join(filled)} differ, and each could be the {what}. Name one with {what}_column."
            )
        return (filled or present)[0]

    def error(self, cause: str) -> TinyVError:
        return TinyVError(f"{self.where}: {cause}")


def numbered_rows(records: Iterable[Mapping[str, Any]], origin: str, arrow_schema: Any = None) -> Iterator[Row]:
    """`records` may be a `datasets.Dataset`, which has a schema of its own."""
    schema = arrow_schema or getattr(getattr(records, "features", None), "arrow_schema", ())
    narrow = {column_key(name): width for name, width in narrow_columns(schema).items()}
    for number, fields in enumerate(records, start=1):
        yield Row(fields, f"{origin}, row {number}", narrow_floats=narrow)

"""Rows from Parquet, JSON Lines, JSON, CSV and TSV files, one at a time and with no type guessed."""

import csv
import json
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

from tinyv.data.json_layouts import rows_in
from tinyv.data.rows import Row, column_key, numbered_rows
from tinyv.runtime.storage import check_format_version
from tinyv.types import TinyVError

_DELIMITERS = ",;\t|"
_MAX_CELL_CHARS = 2**30
_PARQUET_BATCH_ROWS = 1024


class WrittenNumber(float):
    """A JSON number that remembers its digits: as a reference, 2.50 says more than 2.5."""

    digits: str

    def __new__(cls, digits: str) -> Self:
        number = super().__new__(cls, digits)
        number.digits = digits
        return number


_JSON = json.JSONDecoder(parse_float=WrittenNumber)


def read_rows(path: Path | str, split: str | None = None) -> Iterator[Row]:
    """The rows of a file, without blank ones. Only a JSON document is held in memory whole, or can have splits."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise TinyVError(f"{path} is a folder, and a file is needed.")
    if not path.exists():
        raise TinyVError(f"There is no file {path}.")
    if path.suffix.lower() not in READERS:
        raise TinyVError(f"The name of {path} must end in one of {', '.join(READERS)}, to say what kind of file it is.")
    found = False
    try:
        reader = READERS[path.suffix.lower()]
        for row in _json_rows(path, split) if reader is _json_rows else reader(path):
            if not row.is_blank():
                found = True
                yield row
    except UnicodeDecodeError as error:
        raise TinyVError(f"{path} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
    if not found:
        raise TinyVError(f"{path} has no rows.")


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            batches = (batch.to_pylist() for batch in file.iter_batches(_PARQUET_BATCH_ROWS))
            yield from numbered_rows(chain.from_iterable(batches), str(path), file.schema_arrow)
    except pyarrow.ArrowException as error:
        raise TinyVError(f"{path} is not a whole Parquet file: {error}") from None


def _json_rows(path: Path, split: str | None = None) -> Iterator[Row]:
    """Either layout under either name, as `Dataset.to_json` writes lines into a .json file."""
    with path.open(encoding="utf-8-sig") as file:
        start = list(islice(filter(str.strip, file), 2))
        file.seek(0)
        # In one document, no object follows another without a comma.
        if len(start) == 2 and start[0].rstrip().endswith("}") and start[1].lstrip().startswith("{"):
            for number, line in enumerate(file, start=1):
                if line.strip():
                    yield _json_row(_decoded(line.rstrip(), path, number), f"{path}, line {number}")
        elif start:
            document = _decoded(file.read().rstrip(), path, 1)
            for number, fields in enumerate(rows_in(document, str(path), split), start=1):
                yield _json_row(fields, f"{path}, {'line' if fields is document else 'row'} {number}")


def _decoded(text: str, path: Path, first_line: int) -> Any:
    try:
        return _JSON.decode(text)
    except json.JSONDecodeError as error:
        advice = " A backslash must be doubled in JSON." if "escape" in error.msg else ""
        where = f"{path}, line {first_line + error.lineno - 1}"
        raise TinyVError(f"{where}: not valid JSON at column {error.colno} ({error.msg}).{advice}") from None
    except (ValueError, RecursionError) as error:
        raise TinyVError(f"{path}, line {first_line}: this JSON can't be read ({error}).") from None


def _json_row(fields: object, where: str) -> Row:
    if not isinstance(fields, dict):
        raise TinyVError(f"{where}: a row must be a JSON object with named fields, not {fields!r:.60}.")
    if isinstance(fields.get("format_version"), int):
        check_format_version(fields.pop("format_version"), where)
    return Row(fields, where)


def _csv_rows(path: Path) -> Iterator[Row]:
    csv.field_size_limit(_MAX_CELL_CHARS)
    with path.open(encoding="utf-8-sig", newline="") as file:
        # From the header alone: the cells of a maths file are full of commas and semicolons.
        delimiter = max(_DELIMITERS, key=next((line for line in file if line.strip()), "").count)
        file.seek(0)
        reader = csv.reader(file, delimiter=delimiter, strict=True, skipinitialspace=True)
        header: list[str] = []
        line = 1
        try:
            for cells in reader:
                where, line = f"{path}, line {line}", reader.line_num + 1
                if not any(cell.strip() for cell in cells):
                    continue
                if header:
                    yield Row(_named_cells(header, cells, delimiter, where), where, csv_delimiter=delimiter)
                else:
                    header = _header(cells, where)
        except csv.Error as error:
            raise TinyVError(f"{path}, line {line}: a quotation mark is not closed or not doubled ({error}).") from None


def _header(cells: list[str], where: str) -> list[str]:
    names = [cell.strip() for cell in cells]
    keys = [column_key(name) for name in names if name]
    if len(keys) < 2:
        raise TinyVError(f"{where}: the first row must name the columns, and is {' '.join(names).strip()!r:.80}.")
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise TinyVError(f"{where}: two columns are named {repeated[0]!r:.60}.")
    return names


def _named_cells(header: list[str], cells: list[str], delimiter: str, where: str) -> dict[str, str]:
    if any(cell.strip() for cell in cells[len(header) :]):
        raise TinyVError(
            f"{where}: {len(cells)} cells under a header of {len(header)}. "
            f"A cell that holds {delimiter!r} must be in quotation marks."
        )
    padded = cells + [""] * (len(header) - len(cells))
    return {
        name or f"column_{number}": cell
        for number, (name, cell) in enumerate(zip(header, padded, strict=False), start=1)
        if name or cell
    }


READERS: dict[str, Callable[[Path], Iterator[Row]]] = {
    ".parquet": _parquet_rows,
    ".jsonl": _json_rows,
    ".ndjson": _json_rows,
    ".json": _json_rows,
    ".csv": _csv_rows,
    ".tsv": _csv_rows,
}

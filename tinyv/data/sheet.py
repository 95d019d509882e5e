"""The review sheet: a CSV file of pairs whose texts come back from a spreadsheet as they went in."""

import csv
import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tinyv.data.rows import Row, column_key
from tinyv.runtime.storage import replacing

KEY_COLUMN = "review_key"
# Excel cuts a cell at 32,767 characters.
MAX_CELL_CHARS = 32_000
_PAIR_COLUMNS = ("question", "reference", "answer")
_TEXT_KEYS = {column_key(name) for name in (*_PAIR_COLUMNS, "id", "data_source", "correction", "agreeing")}

# Spreadsheets drop control characters, and in a reference one is often what is left of a \frac or a \text.
_TO_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) != "\n"}
_FROM_PICTURES = {picture: code for code, picture in _TO_PICTURES.items()}
# A spreadsheet that expects semicolons also starts a cell after each of them, and after each line break.
_NEEDS_GUARD = re.compile(r"""\A|(?<=[;\n])(?='|[ "]*[=+\-@])""")
_GUARD = re.compile(r"(?:\A|(?<=[;\n]))'")


def pair_key(question: str, reference: str, answer: str) -> str:
    """The same for a pair and for its copy in a sheet, whose spacing may have changed."""
    texts = "\0".join(" ".join(_printable(text).split()) for text in (question, reference, answer))
    # The letter keeps it from being read as a number.
    return "k" + hashlib.blake2b(unicodedata.normalize("NFC", texts).encode(), digest_size=8).hexdigest()


def fits(*texts: str) -> bool:
    return all(len(_guarded(text).encode("utf-16-le")) <= 2 * MAX_CELL_CHARS for text in texts)


def write_sheet(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Each row has a question, a reference and an answer. Its key is added as the last column."""
    with replacing(path) as file:
        # Without the byte order mark, Excel does not take the file for UTF-8.
        file.write("\ufeff")
        writer = csv.DictWriter(file, [*columns, KEY_COLUMN], lineterminator="\n")
        writer.writeheader()
        for row in rows:
            texts = {name: _guarded(str(text)) for name, text in row.items() if _is_text(name) and text is not None}
            writer.writerow({**row, **texts, KEY_COLUMN: pair_key(*(str(row[name]) for name in _PAIR_COLUMNS))})


def label_cell(label: str) -> str:
    """A name in any CSV file. One that no spreadsheet would compute stays as it is, for the programs that read it."""
    return label if label[:1].isalpha() and _guarded(label) == f"'{label}" else _guarded(label)


def is_sheet_row(row: Row) -> bool:
    """Also when the column of keys was deleted."""
    return row.has(KEY_COLUMN) or all(str(row.get(name)).startswith("'") for name in _PAIR_COLUMNS)


def restored(row: Row) -> Row:
    """A sheet's row with its texts as they were, and without its key."""
    fields = {
        name: _unguarded(value) if _is_text(name) and isinstance(value, str) else value
        for name, value in row.fields.items()
        if column_key(name) != column_key(KEY_COLUMN)
    }
    plain = Row(fields, row.where)
    if missing := [name for name in _PAIR_COLUMNS if not plain.has(name)]:
        raise row.error(f"this review sheet has lost its column {missing[0]}.")
    key = row.first_text(KEY_COLUMN)
    if key and key.lower() != pair_key(*(str(plain.get(name)) for name in _PAIR_COLUMNS)):
        raise row.error(
            "the question, reference or answer is not what TinyV wrote. Save the sheet as CSV in UTF-8, and "
            f"sort whole rows only. If you changed the text on purpose, empty the row's {KEY_COLUMN}."
        )
    return plain


def _is_text(column: str) -> bool:
    return column_key(column) in _TEXT_KEYS


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode().translate(_TO_PICTURES)


def _guarded(text: str) -> str:
    """After an apostrophe, =1+1 is no formula, 1/2 no date and 025 no number."""
    return _NEEDS_GUARD.sub("'", _printable(text))


def _unguarded(cell: str) -> str:
    return _GUARD.sub("", re.sub(r"\r\n?", "\n", cell).lstrip(" ")).translate(_FROM_PICTURES)

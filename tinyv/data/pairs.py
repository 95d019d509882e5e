"""Responses beside their questions and references, with or without a label: completions, and data for judges."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from tinyv.data.cells import (
    LIKELY_REFERENCE_COLUMNS,
    REFERENCE_COLUMNS,
    TRUTH_COLUMNS,
    answer_text,
    question_text,
    reference_column_in,
    reference_in,
)
from tinyv.data.chats import CHAT_COLUMNS, is_chat, last_content, messages_in
from tinyv.data.choices import ChoiceKey, choices_in, settled_references
from tinyv.data.context import whole_question
from tinyv.data.files import matching_files
from tinyv.data.instruction import without_instruction
from tinyv.data.rows import Row, column_key, is_empty
from tinyv.data.sheet import KEY_COLUMN, is_sheet_row, restored
from tinyv.data.spreadsheets import spreadsheet_damage
from tinyv.data.tables import read_rows
from tinyv.extraction import extract_answer
from tinyv.runtime.declarations import Options, option

RESPONSE_COLUMNS = ("response", "completion", "output")
_LABELS = {
    **dict.fromkeys(("true", "1", "1.0", "yes", "y", "t", "correct", "right"), True),
    **dict.fromkeys(("false", "0", "0.0", "no", "n", "f", "incorrect", "wrong"), False),
}


@dataclass(frozen=True)
class Pair:
    """`fields` are the row's own. A row that gave a bare answer has it in `bare_answer`, and boxed in `response`."""

    question: str
    reference: str
    response: str
    label: bool | None
    source: str | None
    fields: Mapping[str, Any]
    where: str
    bare_answer: str | None = None
    from_sheet: bool = False

    @property
    def answer(self) -> str | None:
        """The final answer, as the verifier extracts it."""
        return extract_answer(self.response)


@dataclass
class PairColumns(Options):
    """Columns that have an unusual name."""

    question_column: str | None = option(None, "The column with the question.", metavar="NAME")
    reference_column: str | None = option(None, "The column with the reference.", metavar="NAME")
    response_column: str | None = option(None, "The column with the response.", metavar="NAME")


USUAL_COLUMNS = PairColumns()


def read_pairs(path: Path | str, columns: PairColumns = USUAL_COLUMNS) -> Iterator[Pair]:
    """`path` is a file or a glob."""
    for row in chain.from_iterable(map(read_rows, matching_files(path))):
        yield from pairs_in(row, columns)


def pairs_in(row: Row, columns: PairColumns) -> Iterator[Pair]:
    """HardVerify-Math gives each problem a correct answer that Prime rejects, and a wrong one."""
    if columns.response_column or row.has("response") or not (row.has("fn_output") and row.has("tn_output")):
        yield pair_from_row(row, columns)
        return
    for column, label in (("fn_output", True), ("tn_output", False)):
        response = f"\\boxed{{{answer_text(row, column, 'answer')}}}"
        yield pair_from_row(Row({**row.fields, "response": response, "label": label}, row.where), columns)


def in_batches(pairs: Iterable[Pair], rows: int = 1024, chars: int = 32_000_000) -> Iterator[list[Pair]]:
    """Batches large enough to keep a judge busy, and small enough in memory however long the responses are."""
    batch: list[Pair] = []
    held = 0
    for pair in pairs:
        batch.append(pair)
        held += len(pair.response)
        if len(batch) == rows or held >= chars:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch


def pair_from_row(row: Row, columns: PairColumns = USUAL_COLUMNS) -> Pair:
    # What TinyV wrote for labelling must come back to the letter, or a label would miss its answer.
    is_ours = bool(row.first_text(KEY_COLUMN)) or row.has("as_written")
    if from_sheet := is_sheet_row(row):
        row = restored(row)
    if is_ours and row.has("question") and row.has("reference"):
        question, reference, reference_key = str(row.get("question")), str(row.get("reference")), "reference"
    else:
        question, reference, reference_key = _problem(row, columns)
    has_response = columns.response_column or any(map(row.has, RESPONSE_COLUMNS))
    if not has_response and reference_key != "answer" and row.has("answer"):
        bare_answer = "" if is_empty(row.get("answer")) else answer_text(row, "answer", "answer")
        response = f"\\boxed{{{bare_answer}}}"
    else:
        bare_answer, response = None, _response(row, _response_column(row, columns.response_column))
    label = None if reference_key == "label" else _label(row)
    source = row.first_text("data_source")
    return Pair(question, reference, response, label, source, row.fields, row.where, bare_answer, from_sheet)


def _problem(row: Row, columns: PairColumns) -> tuple[str, str, str]:
    """The question, the reference, and the key of the reference's column."""
    # `answer` is the reference where nothing else is, and otherwise the answer to grade.
    certain = any(map(row.has, (*REFERENCE_COLUMNS, "decided_by"))) or row.first_text(*TRUTH_COLUMNS)
    usual = REFERENCE_COLUMNS if certain else (*REFERENCE_COLUMNS, *LIKELY_REFERENCE_COLUMNS)
    choices = choices_in(row)
    question = whole_question(row, without_instruction(question_text(row, columns.question_column)), choices)
    column = reference_column_in(row, usual, columns.reference_column)
    key = column_key(column)
    # Either would grade each response against itself.
    if key == column_key(columns.response_column or ""):
        raise row.error(f"{column} is the response, so reference_column must name another column.")
    if key == "answer" and row.has("decided_by"):
        raise row.error("in a verdict, answer is the response's own, so reference_column can't name it.")
    reference = reference_in(row, column, named=bool(columns.reference_column))
    # A saved verdict must still open, whatever it was graded against.
    if not row.has("decided_by") and (
        damage := spreadsheet_damage(reference, question, in_csv=bool(row.csv_delimiter))
    ):
        raise row.error(damage)
    return question, settled_references([ChoiceKey(reference, choices, row.where)])[0] if choices else reference, key


def _response_column(row: Row, named: str | None) -> str:
    if not (named or any(map(row.has, RESPONSE_COLUMNS))):
        for column in CHAT_COLUMNS:
            if row.has(column) and is_chat(row.get(column)) and last_content(messages_in(row, column), "assistant"):
                return column
    return row.choose("response", RESPONSE_COLUMNS, named)


def _response(row: Row, column: str) -> str:
    value = row.get(column)
    if isinstance(value, str):
        return value
    if not isinstance(value, list):
        raise row.error(f"the response ({column}) is {value!r:.60}, and must be text.")
    if any(isinstance(entry, str) for entry in value):
        raise row.error(f"{column} is a list of {len(value)} texts. Give each response a row of its own.")
    return last_content(messages_in(row, column), "assistant")


def _label(row: Row) -> bool | None:
    text = row.first_text("label")
    if text is not None and text.lower() not in _LABELS:
        raise row.error(f"the label is {text!r:.60}, and must be true or false, or 1 or 0.")
    return None if text is None else _LABELS[text.lower()]

"""Questions and references from the cells of a row."""

import re
from collections.abc import Sequence
from datetime import date
from decimal import Decimal

from tinyv.data.chats import CHAT_COLUMNS, Messages, before_the_reply, is_chat, last_content, messages_in
from tinyv.data.references import is_prose, reference_text, solution_answer, value_text
from tinyv.data.rows import Row, column_key, is_empty
from tinyv.data.tables import WrittenNumber
from tinyv.questions import user_turn
from tinyv.types import TinyVError

QUESTION_COLUMNS = ("problem", "question")
REFERENCE_COLUMNS = ("reference", "ground_truth", "reward_model.ground_truth")
# Beside a response, `answer` and `final_answer` may be the model's own. A rival that differs then shows the doubt.
LIKELY_REFERENCE_COLUMNS = ("answer", "final_answer", "expected_answer", "correct_answer", "gold", "target")
# No model's own answer has one of these names.
TRUTH_COLUMNS = ("gts", "gt", "gt_answer", "gold_answer", "reference_answer")
# For a problem, these count only in a row that has no usual or likely column, so they are no rivals to them.
RARER_REFERENCE_COLUMNS = (*TRUTH_COLUMNS, "short_answer")
SOLUTION_COLUMN = "solution"

_DECIMAL_COMMA = re.compile(r"[-+]?\d[\d.]*,\d+")
_MAX_EXPONENT = 1000


def question_in(row: Row, named: str | None = None) -> str | Messages:
    """The problem's text, or its prompt where the row has one as chat messages."""
    column = row.choose("question", _question_columns(row), named)
    value = row.get(column)
    if is_empty(value):
        raise row.error(f"the question ({column}) is empty.")
    if not is_chat(value):
        return user_turn(value) if column_key(column) == "input" else value
    messages = messages_in(row, column)
    if is_empty(last_content(messages, "user")):
        raise row.error(f"{column} has no user message with the question.")
    return before_the_reply(messages) if column_key(column) in CHAT_COLUMNS else messages


def question_text(row: Row, named: str | None = None) -> str:
    """What the user asked, in a row whose prompt has been answered already."""
    question = question_in(row, named)
    return user_turn(question) if isinstance(question, str) else last_content(question, "user")


def reference_column_in(row: Row, usual: Sequence[str], named: str | None, *, past_nulls: bool = True) -> str:
    """Sets that were concatenated have nulls in each other's columns, which `past_nulls` passes over."""
    tiers = [tier for tier in (usual, RARER_REFERENCE_COLUMNS, (SOLUTION_COLUMN,)) if any(map(row.has, tier))]
    filled = [tier for tier in tiers if past_nulls and any(row.get(column) is not None for column in tier)]
    columns = next(iter(filled or tiers), (*usual, SOLUTION_COLUMN))
    return row.choose("reference", columns, named)


def reference_in(row: Row, column: str, *, named: bool) -> str:
    """In a column that the user named, a bare answer stays as it is written, `$` and all."""
    reference = reference_text(written := answer_text(row, column, "reference"))
    if column_key(column) == SOLUTION_COLUMN and reference == written and (not named or _is_worked(written)):
        return solution_answer(written)
    return reference


def answer_text(row: Row, column: str, what: str) -> str:
    """Text, a number or a list of them, as text with the digits that the file has."""
    value = row.get(column)
    if row.csv_delimiter == ";" and _DECIMAL_COMMA.fullmatch(value.strip()):
        raise row.error(
            f"the {what} {value!r} could be a number with a decimal comma, or two numbers. "
            "Write a decimal point, or a space after the comma."
        )
    if isinstance(value, date):
        raise row.error(
            f"the {what} is the date {value}, which a spreadsheet may have made of a fraction. Save it as text."
        )
    if row.narrow_floats and value is not None and (width := row.narrow_floats.get(column_key(column))):
        import numpy

        value = numpy.asarray(value, width)
    try:
        return value_text("" if is_empty(value) else _with_written_digits(value))
    except TinyVError as error:
        raise row.error(f"{str(error).replace('reference', f'{what} ({column})', 1)}.") from None


def _question_columns(row: Row) -> Sequence[str]:
    prompt = row.get("prompt")
    has_plain_question = any(row.get(column) is not None for column in QUESTION_COLUMNS)
    if prompt is not None and not (isinstance(prompt, str) and has_plain_question):
        return ("prompt",)
    if has_plain_question:
        return QUESTION_COLUMNS
    # Beside an `instruction`, as in Alpaca, `input` is only a part of the question.
    rarer = (*CHAT_COLUMNS, *(["input"] if is_empty(row.get("instruction")) else []))
    present = sorted(filter(row.has, rarer), key=lambda column: row.get(column) is None)
    return present[:1] or ((*QUESTION_COLUMNS, "prompt", "messages"))


def _is_worked(solution: str) -> bool:
    return len(solution) > 200 and is_prose(solution)


def _with_written_digits(value: object) -> object:
    if isinstance(value, list):
        return [_with_written_digits(part) for part in value]
    if not isinstance(value, WrittenNumber):
        return value
    exponent = value.digits.lower().partition("e")[2]
    if exponent and abs(float(exponent)) > _MAX_EXPONENT:
        raise TinyVError(f"the reference is {value.digits:.40}, too long to write out. Give it as text")
    return Decimal(value.digits)

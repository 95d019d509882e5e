"""Questions, references and chat messages from the cells of a row."""

import re
from collections.abc import Mapping
from decimal import Decimal

from tinyv.data.references import reference_text
from tinyv.data.rows import Row, is_empty
from tinyv.data.tables import WrittenNumber
from tinyv.types import TinyVError

Messages = list[dict[str, str]]

QUESTION_COLUMNS = ("problem", "question")
REFERENCE_COLUMNS = ("reference", "ground_truth", "reward_model.ground_truth")
# Beside a response, `answer` and `final_answer` may be the model's own. A rival that differs then shows the doubt.
LIKELY_REFERENCE_COLUMNS = ("answer", "final_answer", "expected_answer", "correct_answer", "gold", "target")

_GSM8K_ENDING = re.compile(r"(?:^|\s)#### *(\S[^\n]*)$")
_GROUPED_THOUSANDS = re.compile(r"-?\d{1,3}(,\d{3})+")
_DECIMAL_COMMA = re.compile(r"[-+]?\d[\d.]*,\d+")
_MAX_EXPONENT = 1000


def question_in(row: Row, named: str | None = None) -> str | Messages:
    """The problem's text, or its prompt where the row has one as chat messages."""
    prompt = row.get("prompt")
    has_plain_question = any(map(row.has, QUESTION_COLUMNS))
    if not named and prompt is not None and not (isinstance(prompt, str) and has_plain_question):
        named = "prompt"
    column = row.choose("question", QUESTION_COLUMNS if has_plain_question else (*QUESTION_COLUMNS, "prompt"), named)
    value = row.get(column)
    if is_empty(value):
        raise row.error(f"the question ({column}) is empty.")
    if not isinstance(value, str):
        messages = messages_in(row, column)
        if is_empty(last_content(messages, "user")):
            raise row.error(f"{column} has no user message with the question.")
        return messages
    if row.csv_delimiter and re.match(r"""\[\s*\{\s*["'](role|content)["']""", value):
        raise row.error(f"{column} holds chat messages, which a CSV file can't keep. Save it as Parquet or JSON Lines.")
    return value


def messages_in(row: Row, column: str) -> Messages:
    value = row.get(column)
    messages = value.tolist() if hasattr(value, "tolist") else value
    if not (isinstance(messages, list | tuple) and all(map(_is_message, messages))):
        raise row.error(f"{column} is {value!r:.80}, and must be text or a list of messages with role and content.")
    return [{"role": message["role"], "content": message["content"]} for message in messages]


def last_content(messages: Messages, role: str) -> str:
    return next((message["content"] for message in reversed(messages) if message["role"] == role), "")


def reference_in(row: Row, column: str) -> str:
    value = row.get(column)
    if isinstance(value, str) and (ending := _GSM8K_ENDING.search(value.rstrip())):
        return ending[1].replace(",", "") if _GROUPED_THOUSANDS.fullmatch(ending[1]) else ending[1]
    return answer_text(row, column, "reference")


def answer_text(row: Row, column: str, what: str) -> str:
    """Text, a number or a list of them, as text with the digits that the file has."""
    value = row.get(column)
    if row.csv_delimiter == ";" and _DECIMAL_COMMA.fullmatch(value.strip()):
        raise row.error(
            f"the {what} {value!r} could be a number with a decimal comma, or two numbers. "
            "Write a decimal point, or a space after the comma."
        )
    try:
        return reference_text("" if value is None else _with_written_digits(value))
    except TinyVError as error:
        raise row.error(f"{str(error).replace('reference', f'{what} ({column})', 1)}.") from None


def _with_written_digits(value: object) -> object:
    if isinstance(value, list):
        return [_with_written_digits(part) for part in value]
    if not isinstance(value, WrittenNumber):
        return value
    exponent = value.digits.lower().partition("e")[2]
    if exponent and abs(float(exponent)) > _MAX_EXPONENT:
        raise TinyVError(f"the reference is {value.digits:.40}, too long to write out. Give it as text")
    return Decimal(value.digits)


def _is_message(message: object) -> bool:
    return isinstance(message, Mapping) and all(isinstance(message.get(key), str) for key in ("role", "content"))

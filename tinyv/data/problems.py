"""Problems to train or evaluate on, from a named set, a hub id or files."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tinyv.data.cells import LIKELY_REFERENCE_COLUMNS, REFERENCE_COLUMNS, question_in, reference_column_in, reference_in
from tinyv.data.chats import Messages, last_content
from tinyv.data.choices import ChoiceKey, choices_in, settled_references
from tinyv.data.context import whole_question
from tinyv.data.escapes import repair_controls
from tinyv.data.instruction import INSTRUCTION, without_instruction
from tinyv.data.references import NOT_FOUND, is_placeholder
from tinyv.data.rows import Row, is_empty, numbered_rows
from tinyv.data.sources import Source, open_source
from tinyv.data.spreadsheets import spreadsheet_damage
from tinyv.types import TinyVError

logger = logging.getLogger(__name__)

ID_COLUMNS = ("id", "unique_id", "problem_id", "extra_info.index")
IMAGE_COLUMNS = ("image", "images")
_USUAL_REFERENCES = (*REFERENCE_COLUMNS, *LIKELY_REFERENCE_COLUMNS)


@dataclass(frozen=True)
class Problem:
    """`question` is without the instruction, as the judge sees it. `prompt` is what the policy is given."""

    id: str
    question: str
    reference: str
    source: str
    prompt: list[dict[str, str]]
    columns: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class Reading:
    """How rows become problems."""

    question_column: str | None = None
    reference_column: str | None = None
    instruction: str = INSTRUCTION


def load_problems(
    name: str | Path | Sequence[str],
    *,
    split: str | None = None,
    config: str | None = None,
    question_column: str | None = None,
    reference_column: str | None = None,
    instruction: str = INSTRUCTION,
    usual_split: str = "test",
) -> list[Problem]:
    """`name` is one of NAMED_SETS, a file, a glob, a data set's folder or a hub id, or a list of them.

    Without `split`, a set that has several gives `usual_split`. Training must therefore pass "train".
    """
    names = [name] if isinstance(name, str | Path) else name
    if not names:
        raise TinyVError("The list of data sets is empty.")
    reading = Reading(question_column, reference_column, instruction)
    sources = [open_source(str(each), split, config, usual_split) for each in names]
    return with_distinct_ids([problem for source in sources for problem in read_source(source, reading)])


def read_source(source: Source, reading: Reading) -> list[Problem]:
    """The problems that have a reference."""
    problems = _problems(source, reading)
    if pictured := sum(not all(is_empty(each.columns.get(name)) for name in IMAGE_COLUMNS) for each in problems):
        logger.warning("%d of the problems of %s have images, and only their text is read.", pictured, source.name)
    return [problems[row] for row in answered_rows(problems, source.name)]


def problems_from_rows(
    rows: Iterable[Mapping[str, Any]],
    origin: str,
    *,
    question_column: str | None = None,
    reference_column: str | None = None,
    instruction: str = INSTRUCTION,
) -> list[Problem]:
    """One problem for each row, in order. `origin` names the rows in errors, and is their default source."""
    reading = Reading(question_column, reference_column, instruction)
    return _problems(Source(origin, numbered_rows(rows, origin)), reading)


def answered_rows(problems: Sequence[Problem], origin: str) -> list[int]:
    """The places of the problems whose reference is more than a word such as "proof"."""
    left_out = {row: problem for row, problem in enumerate(problems) if is_placeholder(problem.reference)}
    if not left_out:
        return list(range(len(problems)))
    first = next(iter(left_out.values()))
    example = f"The first is problem {first.id}, {first.question!r:.80}, whose reference is {first.reference!r}."
    if len(left_out) == len(problems):
        raise TinyVError(f"None of the problems of {origin} has a reference. {example}")
    logger.warning(
        "Left out %d of the %d problems of %s for having no reference. %s",
        len(left_out),
        len(problems),
        origin,
        example,
    )
    return [row for row in range(len(problems)) if row not in left_out]


def with_distinct_ids(problems: list[Problem]) -> list[Problem]:
    if len({problem.id for problem in problems} - {""}) == len(problems):
        return problems
    return [replace(problem, id=str(position)) for position, problem in enumerate(problems)]


def _filled_in(rows: Iterable[Row], reference_column: str | None) -> Iterator[Row]:
    """A user can't mend a published set, so its few rows without a reference must not make it unusable."""
    left_out = []
    for row in rows:
        if is_empty(row.get(reference_column_in(row, _USUAL_REFERENCES, reference_column, past_nulls=False))):
            left_out.append(row.where)
        else:
            yield row
    if left_out:
        logger.warning("Left out %d of the problems for having no reference, first %s.", len(left_out), left_out[0])


def _problems(source: Source, reading: Reading) -> list[Problem]:
    problems: list[Problem] = []
    keys: dict[int, ChoiceKey] = {}
    for row in _filled_in(source.rows, reading.reference_column) if source.is_published else source.rows:
        choices = choices_in(row)
        given = question_in(row, reading.question_column)
        given = given if source.is_papers else _repaired(given)
        prompt, question = _prompt_and_question(row, given, choices, reading.instruction.strip())
        column = reference_column_in(row, _USUAL_REFERENCES, reading.reference_column)
        reference = reference_in(row, column, named=bool(reading.reference_column))
        if damage := spreadsheet_damage(reference, question, in_csv=bool(row.csv_delimiter)):
            if not source.is_published:
                raise row.error(damage)
            reference = NOT_FOUND
        if choices:
            keys[len(problems)] = ChoiceKey(reference, choices, row.where)
        own_id, own_source = row.first_text(*ID_COLUMNS) or "", row.first_text("data_source") or source.name
        problems.append(Problem(own_id, question, reference, own_source, prompt, row.fields))
    if not problems:
        raise TinyVError(f"{source.name} has no problems.")
    for place, reference in zip(keys, settled_references(list(keys.values())), strict=True):
        problems[place] = replace(problems[place], reference=reference)
    return with_distinct_ids(problems)


def _repaired(given: str | Messages) -> str | Messages:
    if isinstance(given, str):
        return repair_controls(given)
    return [message | {"content": repair_controls(message["content"])} for message in given]


def _prompt_and_question(row: Row, given: str | Messages, choices: list[str], instruction: str) -> tuple[Messages, str]:
    text = given if isinstance(given, str) else last_content(given, "user")
    bare = without_instruction(without_instruction(text), instruction)
    if not bare:
        raise row.error("the question is empty but for the instruction.")
    question = whole_question(row, bare, choices)
    if isinstance(given, str):
        return [{"role": "user", "content": _joined(question, bare, instruction)}], question
    asking = next(message for message in reversed(given) if message["role"] == "user")
    if instruction != INSTRUCTION and text.rstrip().endswith(INSTRUCTION):
        asking["content"] = f"{bare} {instruction}".rstrip()
    if (shown := whole_question(row, bare, choices, " ".join(message["content"] for message in given))) != bare:
        asking["content"] = _joined(shown, bare, asking["content"].partition(bare)[2].strip())
    return given, question


def _joined(question: str, bare: str, instruction: str) -> str:
    # On the line of the last choice, the instruction would read as a part of it.
    gap = " " if question.endswith(bare) else "\n\n"
    return f"{question}{gap}{instruction}".rstrip()

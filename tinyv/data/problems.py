"""Problems to train or evaluate on, from a named set, a hub id or a file."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tinyv.data.cells import (
    LIKELY_REFERENCE_COLUMNS,
    REFERENCE_COLUMNS,
    Messages,
    last_content,
    question_in,
    reference_in,
)
from tinyv.data.downloads import data_dir, is_paper_file, paper_file
from tinyv.data.hub import hub_rows
from tinyv.data.instruction import INSTRUCTION, without_instruction
from tinyv.data.named_sets import NAMED_SETS
from tinyv.data.rows import Row, is_empty
from tinyv.data.tables import READERS, read_rows
from tinyv.runtime.declarations import suggestion
from tinyv.types import TinyVError

logger = logging.getLogger(__name__)

ID_COLUMNS = ("id", "unique_id", "problem_id", "extra_info.index")


@dataclass(frozen=True)
class Problem:
    """`question` is without the instruction, as the judge sees it. `prompt` is what the policy is given."""

    id: str
    question: str
    reference: str
    source: str
    prompt: list[dict[str, str]]
    columns: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)


def load_problems(
    name: str,
    *,
    split: str | None = None,
    config: str | None = None,
    question_column: str | None = None,
    reference_column: str | None = None,
    instruction: str = INSTRUCTION,
    usual_split: str = "test",
) -> list[Problem]:
    """`name` is one of NAMED_SETS, a file, a data set's folder or a hub id. Files have no `split` or `config`.

    Without `split`, a set that has several gives `usual_split`. Training must therefore pass "train".
    """
    name = str(name)
    path = Path(name).expanduser()
    if name.lower() in NAMED_SETS:
        source, rows = name.lower(), _named_rows(name.lower(), split, config, usual_split)
    elif path.is_file() or path.suffix.lower() in READERS:
        source, rows = path.stem, read_rows(_beside_the_data(path))
    elif path.is_dir() or re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
        source, rows = path.name if path.is_dir() else name, hub_rows(name, split, config, usual_split)
    else:
        nearest = suggestion(name, NAMED_SETS)
        raise TinyVError(f"{name!r} is not a file, a hub id (owner/name) or one of {', '.join(NAMED_SETS)}.{nearest}")
    if name.lower() in NAMED_SETS or is_paper_file(path) or not (path.exists() or path.suffix.lower() in READERS):
        rows = _answered(rows, reference_column)
    return _problems(rows, source, question_column, reference_column, instruction)


def problems_from_rows(
    rows: Iterable[Mapping[str, Any]],
    origin: str,
    *,
    question_column: str | None = None,
    reference_column: str | None = None,
    instruction: str = INSTRUCTION,
) -> list[Problem]:
    """One problem for each row, in order. `origin` names the rows in errors, and is their default source."""
    numbered = (Row(fields, f"{origin}, row {number}") for number, fields in enumerate(rows, start=1))
    return _problems(numbered, origin, question_column, reference_column, instruction)


def _beside_the_data(path: Path) -> Path:
    folder = data_dir()
    return folder / path if folder and not path.exists() and (folder / path).is_file() else path


def _named_rows(name: str, split: str | None, config: str | None, usual_split: str) -> Iterable[Row]:
    named = NAMED_SETS[name]
    if named.paper_file:
        return read_rows(paper_file(named.paper_file))
    if folder := data_dir():
        stems = [f"{name}-{split or usual_split}", *([name] if named.only_split else [])]
        for copy in (folder / f"{stem}{suffix}" for stem in stems for suffix in READERS):
            if copy.is_file():
                return read_rows(copy)
    return hub_rows(named.hub_id, split or named.only_split, config or named.config, usual_split)


def _answered(rows: Iterable[Row], reference_column: str | None) -> Iterator[Row]:
    """A user can't mend a published set, so its few rows without a reference must not make it unusable."""
    left_out = []
    for row in rows:
        if is_empty(row.get(_reference_column(row, reference_column))):
            left_out.append(row.where)
        else:
            yield row
    if left_out:
        logger.warning("Left out %d of the problems for having no reference, first %s.", len(left_out), left_out[0])


def _reference_column(row: Row, named: str | None) -> str:
    return row.choose("reference", (*REFERENCE_COLUMNS, *LIKELY_REFERENCE_COLUMNS), named)


def _problems(
    rows: Iterable[Row], source: str, question_column: str | None, reference_column: str | None, instruction: str
) -> list[Problem]:
    problems = []
    for row in rows:
        prompt, question = _prompt_and_question(question_in(row, question_column), instruction.strip())
        if not question:
            raise row.error("the question is empty but for the instruction.")
        reference = reference_in(row, _reference_column(row, reference_column))
        own_id = row.first_text(*ID_COLUMNS) or ""
        problems.append(
            Problem(own_id, question, reference, row.first_text("data_source") or source, prompt, row.fields)
        )
    if not problems:
        raise TinyVError(f"{source} has no problems.")
    if len({problem.id for problem in problems} - {""}) == len(problems):
        return problems
    return [replace(problem, id=str(position)) for position, problem in enumerate(problems)]


def _prompt_and_question(given: str | Messages, instruction: str) -> tuple[Messages, str]:
    text = given if isinstance(given, str) else last_content(given, "user")
    question = without_instruction(without_instruction(text), instruction)
    instructed = f"{question} {instruction}".rstrip()
    if isinstance(given, str):
        return [{"role": "user", "content": instructed}], question
    if instruction != INSTRUCTION and text.rstrip().endswith(INSTRUCTION):
        next(message for message in reversed(given) if message["role"] == "user")["content"] = instructed
    return given, question

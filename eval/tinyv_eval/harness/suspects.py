"""References that are probably wrong: finding them, the sheet that they go to, and the corrections that come back."""

import logging
import re
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from tinyv.data.cells import answer_text
from tinyv.data.references import reference_text
from tinyv.data.rows import Row
from tinyv.data.sheet import KEY_COLUMN, fits, restored, write_sheet
from tinyv.data.spreadsheets import spreadsheet_damage
from tinyv.data.tables import read_rows
from tinyv.runtime.storage import record_line, replacing
from tinyv.types import TinyVError
from tinyv_eval.harness.selection import Corrections, ProblemKey, problem_key
from tinyv_eval.stats.scores import ProblemTally
from tinyv_eval.stats.voting import equivalent_answers

logger = logging.getLogger(__name__)

# Two samples agree by chance too often.
LEAST_AGREEING = 3
SHEET_COLUMNS = ("id", "question", "reference", "answer", "agreeing", "correction")
# What a correction may say in place of a new reference.
KEEP, DROP, ANSWER = "keep", "drop", "answer"
_WORDS = re.compile(r"(?:[^\W\d]|[\s?!.,'])+")


class Suspect(NamedTuple):
    problem: ProblemTally
    answer: str
    agreeing: int


def suspect_references(problems: Iterable[ProblemTally], agreement: float) -> list[Suspect]:
    """Where at least this share of the samples give one answer, in any spelling, and it was graded wrong."""

    def enough(samples: int, problem: ProblemTally) -> bool:
        return samples >= LEAST_AGREEING and samples / problem.graded >= agreement

    candidates = [each for each in problems if enough(each.wrong.total(), each)]
    spellings = equivalent_answers([each.question for each in candidates], [each.wrong for each in candidates])
    suspects = []
    for problem, groups in zip(candidates, spellings, strict=True):
        agreeing, answer = max((sum(problem.wrong[each] for each in group), group[0]) for group in groups)
        if enough(agreeing, problem):
            suspects.append(Suspect(problem, answer, agreeing))
    return sorted(suspects, key=lambda suspect: -suspect.agreeing / suspect.problem.graded)


def write_suspects(path: Path, suspects: Sequence[Suspect]) -> int:
    """A sheet or, by its suffix, JSON Lines. Returns their number."""
    if path.suffix == ".jsonl":
        with replacing(path) as file:
            for problem, answer, agreeing in suspects:
                texts = {"question": problem.question, "reference": problem.reference}
                row = {"id": problem.id, **texts, "data_source": problem.source, "pass_rate": problem.pass_rate}
                file.write(
                    record_line(row | {"agreed_answer": answer, "agreeing": agreeing, "samples": problem.graded})
                )
        return len(suspects)
    if path.exists() and any(row.first_text("correction") or not row.has("correction") for row in _rows(path)):
        raise TinyVError(f"{path} holds your corrections or other data, and is left as it is. Name another file.")
    rows = [
        (problem.id, problem.question, problem.reference, answer, f"{agreeing} of {problem.graded}", None)
        for problem, answer, agreeing in suspects
    ]
    fitting = [dict(zip(SHEET_COLUMNS, row, strict=True)) for row in rows if fits(*row[1:4])]
    if len(fitting) < len(rows):
        logger.warning("%d are too long for a spreadsheet. A .jsonl file takes them all.", len(rows) - len(fitting))
    write_sheet(path, SHEET_COLUMNS, fitting)
    return len(fitting)


def read_corrections(path: Path, problems: Container[ProblemKey]) -> Corrections:
    corrections: Corrections = {}
    for saved in _rows(path):
        row = Row(restored(saved).fields, saved.where, saved.csv_delimiter)
        if not row.has("correction"):
            raise row.error("there is no column correction. Fill in the sheet that --suspects FILE.csv wrote.")
        if (word := (row.first_text("correction") or KEEP).lower()) == KEEP:
            continue
        key = problem_key(str(row.get("question")), str(row.get("reference")))
        if key not in problems:
            raise row.error("no problem has this question and reference. Is the sheet of other data?")
        reference = None if word == DROP else reference_text(row.get(ANSWER) if word == ANSWER else _typed(row))
        if corrections.setdefault(key, reference) != reference:
            raise row.error("an earlier row corrects this problem in another way.")
    if not corrections:
        logger.warning("%s corrects nothing. In its column correction, write answer, drop or a reference.", path)
    return corrections


def _rows(sheet: Path) -> Iterable[Row]:
    """Without suspects, a sheet is only its header."""
    is_bare = sheet.is_file() and sheet.read_bytes().strip().endswith(f"correction,{KEY_COLUMN}".encode())
    return [] if is_bare else read_rows(sheet)


def _typed(row: Row) -> str:
    reference = answer_text(row, "correction", "correction")
    if damage := spreadsheet_damage(reference, str(row.get("question")), in_csv=True):
        raise row.error(damage)
    # A note such as "remove" or "not sure" must not become a reference that no answer can match.
    if _WORDS.fullmatch(reference) and not any(_WORDS.fullmatch(str(row.get(name))) for name in ("reference", ANSWER)):
        raise row.error(
            f"the correction {reference!r:.60} is none of {ANSWER}, {DROP} and {KEEP}. "
            f"If it is the new reference, write \\text{{{reference:.60}}}."
        )
    return reference

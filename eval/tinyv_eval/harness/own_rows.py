"""The rows of the user's own data behind saved verdicts, which hold only the question and the reference."""

import json
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from tinyv.data.cells import LIKELY_REFERENCE_COLUMNS, REFERENCE_COLUMNS, reference_column_in
from tinyv.data.instruction import INSTRUCTION
from tinyv.data.problems import Problem, Reading, problems_from_rows, read_source
from tinyv.data.rows import Row, column_key
from tinyv.data.sources import open_source
from tinyv.records.folders import ANSWER_FILES, JOURNAL_FILE, SAMPLES_FILE, VERDICTS_FOLDER, kind_of, last_evaluation
from tinyv.runtime.run_folder import METRICS_FILE, RUN_FILE, run_record
from tinyv.runtime.storage import read_document
from tinyv.types import TinyVError
from tinyv_eval.harness.folder import read_provenance

_REFERENCES = (*REFERENCE_COLUMNS, *LIKELY_REFERENCE_COLUMNS)
_COLUMN_OPTIONS = ("question_column", "reference_column")
_SAVED_FILES = (SAMPLES_FILE, JOURNAL_FILE, METRICS_FILE, *ANSWER_FILES)


class OwnRow(NamedTuple):
    problem: Problem
    reading: Reading

    def written(self, reference: str) -> dict[str, Any]:
        """All its columns, so that the same recipe reads this reference from them.

        They get a `question` and a `reference` too, unless these would be rivals to their own.
        """
        own = json.loads(json.dumps(dict(self.problem.columns), default=str))
        plain = {"question": self.problem.question, "reference": reference}
        if not own:
            return plain
        # JSON does not keep a float32's digits, and a key to choices can be misread without the other rows.
        if not ((read := self._read(own)) and read.reference == reference):
            read = self._read(own := self._with_reference(own, reference))
        if not (read and read.reference == reference):
            raise TinyVError(f"{reference!r:.80} can't be written as the reference of {self.problem.question!r:.80}.")
        return plain | own if self._read(plain | own) == read else own

    def _read(self, fields: Mapping[str, Any]) -> Problem | None:
        try:
            return problems_from_rows([fields], "selected", **vars(self.reading))[0]
        except TinyVError:
            return None

    def _with_reference(self, fields: dict[str, Any], reference: str) -> dict[str, Any]:
        """In each column that held the old one."""
        row = Row(fields, "selected")
        chosen = reference_column_in(row, _REFERENCES, self.reading.reference_column)
        for column in dict.fromkeys((chosen, *_REFERENCES, "solution")):
            if str(row.get(column)).strip() == str(row.get(chosen)).strip():
                fields = _with_cell(fields, column, reference)
        return fields


def _with_cell(fields: Mapping[str, Any], column: str, value: str) -> dict[str, Any]:
    """`column` is named as `Row.get` takes it."""
    names = {column_key(name): name for name in fields}
    if column_key(column) in names:
        return {**fields, names[column_key(column)]: value}
    outer, _, inner = column.partition(".")
    return {**fields, names[column_key(outer)]: _with_cell(fields[names[column_key(outer)]], inner, value)}


class OwnData:
    """The data sets that the user names, or else those that a run or an evaluation recorded. There may be none."""

    def __init__(
        self, source: Path, names: Sequence[str] | None, question_column: str | None, reference_column: str | None
    ) -> None:
        self._source, self._columns = source, (question_column, reference_column)
        self._sets, self._instruction, self._usual_split = _recorded(source)
        if names:
            only = self._sets[0] if len(self._sets) == 1 else {}
            self._sets = [{"name": name, **{key: only.get(key) for key in _COLUMN_OPTIONS}} for name in names]

    def would_lose(self, path: Path) -> bool:
        """Whether writing this file would replace the data, or saved verdicts."""
        path = path.resolve()
        is_data = any(fnmatchcase(str(path), str(Path(each["name"]).expanduser().resolve())) for each in self._sets)
        is_saved = path.name in _SAVED_FILES or path.parent.name == VERDICTS_FOLDER or path == self._source.resolve()
        return is_data or is_saved

    def rows(self) -> Iterator[OwnRow]:
        for each in self._sets:
            columns = (given or each.get(key) for key, given in zip(_COLUMN_OPTIONS, self._columns, strict=True))
            reading = Reading(next(columns), next(columns), self._instruction)
            selection = {name: each[name] for name in ("data_dir", "data_files") if each.get(name)}
            try:
                rows = open_source(each["name"], each.get("split"), each.get("config"), self._usual_split, **selection)
                problems = read_source(rows, reading)
            except (TinyVError, OSError) as error:
                raise TinyVError(
                    f"{error}\nIf the problems of {self._source} have moved, name them with --data."
                ) from None
            yield from (OwnRow(problem, reading) for problem in problems)


def _recorded(source: Path) -> tuple[list[dict[str, Any]], str, str]:
    """The data sets, the instruction that was cut from their questions, and the split that is meant by none."""
    if kind_of(source) == "evaluation":
        saved = read_provenance(last_evaluation(source))
        return saved.data_sources or [], saved.generation.instruction, "test"
    run = run_record(source) if source.is_dir() else {}
    sources = read_document(source / RUN_FILE).get("data_sources") if (source / RUN_FILE).is_file() else None
    if not sources and (names := run.get("dataset_name")):
        # Until 0.3.0 only the recipe named them.
        place = {"split": run.get("dataset_train_split"), "config": run.get("dataset_config")}
        sources = [run | place | {"name": name} for name in ([names] if isinstance(names, str) else names)]
    return sources or [], run.get("instruction", INSTRUCTION), "train"

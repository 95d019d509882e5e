"""The problems that a recipe names: one data set, or a mixture of several.

TRL's `get_dataset` needs all the sets to have the same columns, so each is read by itself here and mixed by TRL's rule.
"""

import logging
import math
import random
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from tinyv.data.problems import Problem, Reading, load_problems, read_source
from tinyv.data.rows import Row
from tinyv.data.sources import Source, open_source
from tinyv.types import TinyVError
from tinyv_trl.config.mixture import Mixture, Part, mixture_of

logger = logging.getLogger(__name__)

HELD_OUT = "test"
_FILE_BUILDERS = ("json", "parquet", "csv")


class RecipeData(NamedTuple):
    """`held_out` is what `test_split_size` keeps for validation, by its name there."""

    problems: list[Problem]
    held_out: dict[str, list[Problem]]


def recipe_data(settings: Mapping[str, Any]) -> RecipeData:
    if mixture := mixture_of(settings):
        return _split(_mixed(mixture, settings), mixture.test_split_size, mixture.seed)
    problems = load_problems(
        settings["dataset_name"],
        split=settings["dataset_train_split"],
        config=settings["dataset_config"],
        question_column=settings["question_column"],
        reference_column=settings["reference_column"],
        instruction=settings["instruction"],
        usual_split="train",
    )
    return _split(problems, settings["test_split_size"], seed=0)


def data_names(settings: Mapping[str, Any]) -> list[str]:
    if mixture := mixture_of(settings):
        return [name for part in mixture.parts for name in _files(part) or [part.path]]
    return [name] if isinstance(name := settings["dataset_name"], str) else name


def holds_out(settings: Mapping[str, Any]) -> bool:
    return (mixture.test_split_size if (mixture := mixture_of(settings)) else settings["test_split_size"]) is not None


def _mixed(mixture: Mixture, settings: Mapping[str, Any]) -> list[Problem]:
    sets = {}
    sources = [_open(part) for part in mixture.parts]
    for part, source, label in zip(mixture.parts, sources, _labels(mixture.parts, sources), strict=True):
        columns = {name: getattr(part, name) or settings[name] for name in ("question_column", "reference_column")}
        problems = read_source(source._replace(name=label), Reading(**columns, instruction=settings["instruction"]))
        sets[label] = [
            replace(problem, id=f"{label}:{problem.id}", source=part.data_source or problem.source)
            for problem in _taken(problems, part, label, mixture.seed)
        ]
    sizes = [len(problems) for problems in sets.values()]
    if all(part.fraction is not None for part in mixture.parts):
        sizes = _sizes_for([part.fraction or 0 for part in mixture.parts], sizes)
    logger.info("The mixture has %s.", ", ".join(f"{size} of {label}" for label, size in zip(sets, sizes, strict=True)))
    mixed = [problem for problems, size in zip(sets.values(), sizes, strict=True) for problem in problems[:size]]
    if not mixed:
        raise TinyVError("The mixture has no problems.")
    return mixed


def _sizes_for(fractions: list[float], sizes: list[int]) -> list[int]:
    """The largest mixture with these shares in which no problem comes twice."""
    shares = [fraction / sum(fractions) for fraction in fractions]
    total = min(size / share for size, share in zip(sizes, shares, strict=True) if share)
    return [round(share * total) for share in shares]


def _taken(problems: list[Problem], part: Part, label: str, seed: int) -> list[Problem]:
    if part.count and part.count > len(problems):
        raise TinyVError(f"count is {part.count}, and {label} has only {len(problems)} problems.")
    if part.weight is None:
        return problems[: part.count]
    rows = random.Random(seed).sample(range(len(problems)), int(len(problems) * part.weight))
    return [problems[row] for row in sorted(rows)]


def _split(problems: list[Problem], size: float | None, seed: int) -> RecipeData:
    """With a seed of its own, so that the runs of an experiment are validated on the same problems."""
    if size is None:
        return RecipeData(problems, {})
    count = math.ceil(size * len(problems)) if size < 1 else int(size)
    if not 0 < count < len(problems):
        raise TinyVError(
            f"test_split_size is {size}, and must leave some of the {len(problems)} problems on each side."
        )
    rows = set(random.Random(seed).sample(range(len(problems)), count))
    rest = [problem for row, problem in enumerate(problems) if row not in rows]
    return RecipeData(rest, {HELD_OUT: [problems[row] for row in sorted(rows)]})


def _open(part: Part) -> Source:
    if files := _files(part):
        sources = [open_source(name, part.split, None, "train") for name in files]
        source = sources[0]._replace(rows=chain.from_iterable(each.rows for each in sources))
    else:
        selection = {key: value for key in ("data_dir", "data_files") if (value := getattr(part, key))}
        source = open_source(part.path, part.split, part.name, "train", **selection)
    return source._replace(rows=_only(source, part.columns)) if part.columns else source


def _files(part: Part) -> list[str]:
    """Those of `path: json` and the like, which our own readers take, as they guess no types."""
    if part.path not in _FILE_BUILDERS:
        return []
    files: Any = part.data_files or (part.data_dir and f"*.{part.path}*")
    if isinstance(files, Mapping):
        files = files.get((part.split or "train").partition("[")[0])
    if not files:
        raise TinyVError(f"In datasets, path is {part.path}, so data_files must name the split's files.")
    return [str(Path(part.data_dir or "") / str(name)) for name in (files if isinstance(files, list) else [files])]


def _only(source: Source, columns: list[str]) -> Iterator[Row]:
    for row in source.rows:
        if missing := [column for column in columns if not row.has(column)]:
            raise row.error(f"there is no column {missing[0]!r}, which columns names.")
        yield replace(row, fields={column: row.get(column) for column in columns})


def _labels(parts: list[Part], sources: list[Source]) -> list[str]:
    """A name of its own for each set, though two be called train or come from one hub id."""
    labels = [part.data_source or source.name for part, source in zip(parts, sources, strict=True)]
    shared = Counter(labels)
    for place, part in enumerate(parts):
        if shared[labels[place]] > 1:
            mark = part.name or part.split or Path((_files(part) or [part.path])[0]).parent.name
            label = f"{labels[place]}-{mark}"
            labels[place] = label if mark and label not in labels else f"{labels[place]}-{place + 1}"
    return labels

"""The problems that a recipe names: one data set, or a mixture of several.

TRL's `get_dataset` needs all the sets to have the same columns, so each is read by itself here and mixed by TRL's rule.
"""

import logging
import math
import random
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from tinyv.data.problems import Problem, Reading, load_problems, read_source
from tinyv.data.rows import Row
from tinyv.data.sources import Source, open_source
from tinyv.runtime.storage import digest
from tinyv.types import TinyVError
from tinyv_trl.config.mixture import Mixture, Part
from tinyv_trl.config.options import ProblemOptions
from tinyv_trl.config.run_settings import Recipe

logger = logging.getLogger(__name__)

_FILE_BUILDERS = ("json", "parquet", "csv")
_COLUMNS = ("question_column", "reference_column")


class RecipeData(NamedTuple):
    """`held_out` is what `test_split_size` keeps for validation. `split` is for the run's record."""

    problems: list[Problem]
    held_out: list[Problem] | None = None
    split: dict[str, Any] | None = None


def recipe_data(recipe: Recipe, args: ProblemOptions, earlier: Mapping[str, Any] | None = None) -> RecipeData:
    """`earlier` is the record of the run that goes on, whose held-out problems stay held out."""
    script, reading = recipe.script, Reading(args.question_column, args.reference_column, args.instruction)
    if recipe.mixture:
        problems = _mixed(recipe.mixture, reading)
    else:
        source: dict[str, Any] = {"split": script.dataset_train_split, "config": script.dataset_config}
        problems = load_problems(data_names(recipe), **source, **asdict(reading), usual_split="train")
    if (size := held_out_size(recipe)) is None:
        return RecipeData(problems)
    return _split(problems, size, recipe.mixture.seed if recipe.mixture else 0, earlier or {})


def held_out_size(recipe: Recipe) -> float | None:
    return (recipe.mixture or recipe.script).test_split_size


def data_names(recipe: Recipe) -> list[str]:
    return [source["name"] for source in data_sources(recipe)]


def data_sources(recipe: Recipe) -> list[dict[str, Any]]:
    """Each file, glob or data set, with how it is read."""
    script = recipe.script
    if recipe.mixture:
        parts = recipe.mixture.parts
    else:
        names = [script.dataset_name] if isinstance(script.dataset_name, str) else script.dataset_name or []
        parts = [Part(name, script.dataset_config, split=script.dataset_train_split) for name in names]
    return [
        {"name": name, "split": part.split, "config": part.name}
        | {key: getattr(part, key) or recipe.given.get(key) for key in _COLUMNS}
        | ({} if _files(part) else _selection(part))
        for part in parts
        for name in _files(part) or [part.path]
    ]


def _mixed(mixture: Mixture, reading: Reading) -> list[Problem]:
    sets = {}
    sources = [_open(part) for part in mixture.parts]
    for part, source, label in zip(mixture.parts, sources, _labels(mixture.parts, sources), strict=True):
        columns = {name: value for name in _COLUMNS if (value := getattr(part, name))}
        problems = read_source(source._replace(name=label), replace(reading, **columns))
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


def _split(problems: list[Problem], size: float, seed: int, earlier: Mapping[str, Any]) -> RecipeData:
    """Held out are the questions whose digests come first, whatever their places and the run's seed.

    A run keeps its `last` such digest, so that no problem changes sides when others are added or removed.
    """
    count = math.ceil(size * len(problems)) if size < 1 else int(size)
    keys = [digest(seed, problem.question.split()) for problem in problems]
    split = earlier.get("test_split") or {}
    held_out: set[int]
    if not 0 < count < len(problems):
        held_out = set()
    elif earlier and ("training_data" not in earlier or split.get("by_position")):
        # As releases 0.1.0 and 0.2.0 split.
        held_out, split = set(random.Random(seed).sample(range(len(problems)), count)), {"by_position": True}
    else:
        if (split.get("size"), split.get("seed")) != (size, seed):
            split = {"size": size, "seed": seed, "last": sorted(keys)[count - 1]}
        held_out = {row for row, key in enumerate(keys) if key <= split["last"]}
    if not 0 < len(held_out) < len(problems):
        raise TinyVError(
            f"test_split_size is {size}, and must leave some of the {len(problems)} problems on each side."
        )
    rest = [problem for row, problem in enumerate(problems) if row not in held_out]
    return RecipeData(rest, [problems[row] for row in sorted(held_out)], split)


def _open(part: Part) -> Source:
    if files := _files(part):
        sources = [open_source(name, part.split, None, "train") for name in files]
        source = sources[0]._replace(rows=chain.from_iterable(each.rows for each in sources))
    else:
        source = open_source(part.path, part.split, part.name, "train", **_selection(part))
    return source._replace(rows=_only(source, part.columns)) if part.columns else source


def _selection(part: Part) -> dict[str, Any]:
    return {key: value for key in ("data_dir", "data_files") if (value := getattr(part, key))}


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

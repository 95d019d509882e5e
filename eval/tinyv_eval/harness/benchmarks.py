"""Benchmarks by name, each under the short key that its scores are saved and logged with."""

import hashlib
import json
import os
import re
from collections.abc import Container, Iterable, Sequence
from glob import glob
from itertools import count
from pathlib import Path
from typing import Any

from tinyv.data.copies import copies_as_samples, first_problems, problem_count
from tinyv.data.files import glob_name, is_glob
from tinyv.data.instruction import INSTRUCTION
from tinyv.data.named_sets import GROUPS, NAMED_SETS
from tinyv.data.problems import Problem, load_problems
from tinyv.types import TinyVError


def load_benchmarks(
    names: Sequence[str],
    *,
    limit: int | None = None,
    instruction: str = INSTRUCTION,
    split: str | None = None,
    config: str | None = None,
    question_column: str | None = None,
    reference_column: str | None = None,
) -> dict[str, list[Problem]]:
    """The problems of each benchmark, under its key. Where rows repeat, a problem is listed once for each copy.

    Args:
        names: Named sets, groups of them, files, globs or hub ids.
        limit: Take only this many of the first problems of each.
        instruction: The sentence after each problem in the prompt.
        split: Of a hub id or a data set's folder, as is `config`.
        question_column: Of a file or hub id, if its name is unusual. Likewise `reference_column`.
    """
    if limit is not None and limit < 1:
        raise TinyVError(f"The limit is {limit}, and must be at least 1 problem.")
    own = {"split": split, "config": config, "question_column": question_column, "reference_column": reference_column}
    keys = benchmark_keys(names)
    if (given := [option for option, value in own.items() if value]) and keys.keys() <= NAMED_SETS.keys():
        raise TinyVError(f"{given[0]} is for files and hub ids, but all of {', '.join(keys)} are named benchmarks.")
    sets = {}
    for name, key in keys.items():
        problems = load_problems(name, instruction=instruction, **({} if name in NAMED_SETS else own))  # type: ignore[arg-type]
        sets[key] = first_problems(copies_as_samples(problems, key), limit)
    return sets


def benchmark_sources(names: Sequence[str], **own: str | None) -> list[dict[str, Any]]:
    """Where `load_benchmarks` reads them, in a form that holds in another working directory."""
    return [
        {"name": name} if name in NAMED_SETS else {"name": os.path.abspath(name) if glob(name) else name, **own}
        for name in benchmark_keys(names)
    ]


def benchmark_keys(names: Sequence[str], in_use: Iterable[str] = ()) -> dict[str, str]:
    """The key of each distinct benchmark, with groups expanded. Nothing is read."""
    listed = [names] if isinstance(names, str | Path) else names
    words = [word for name in listed for word in _words(str(name))]
    expanded = [name for word in words for name in GROUPS.get(word, [word])]
    if not expanded:
        raise TinyVError("Name at least one benchmark.")
    keys: dict[str, str] = {}
    taken = {*in_use, *NAMED_SETS.keys() & expanded}
    for name in dict.fromkeys(expanded):
        keys[name] = name if name in NAMED_SETS else _free_key(name, {*keys.values(), *taken})
    return keys


def data_facts(problems: Sequence[Problem]) -> dict[str, Any]:
    """The hash is of what is asked and what is expected, so a copy in another file format has the same."""
    digest = hashlib.sha256()
    for problem in problems:
        digest.update(json.dumps([problem.id, problem.source, problem.prompt, problem.reference]).encode())
    facts = {"problems": problem_count(problems), "sha256": digest.hexdigest()}
    return facts if facts["problems"] == len(problems) else facts | {"rows": len(problems)}


def _words(name: str) -> list[str]:
    parts = [part.strip() for part in name.lower().split(",") if part.strip()]
    return parts if all(part in NAMED_SETS or part in GROUPS for part in parts) else [name]


def _free_key(name: str, taken: Container[str]) -> str:
    path = Path(name)
    short, folder = (re.sub(r"[^\w.-]+", "_", part) for part in (_stem(path), path.absolute().parent.name))
    return next(
        key
        for number in count(2)
        for key in (short, f"{folder}-{short}", f"{short}-{number}")
        if key and key not in taken
    )


def _stem(path: Path) -> str:
    """The dot in a hub id such as owner/sums-v0.1 starts no suffix."""
    return glob_name(path) if is_glob(path) else re.sub(r"(\.[A-Za-z]+)+$", "", path.name)

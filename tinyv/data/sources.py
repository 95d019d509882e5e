"""The rows behind a data set's name: a named set, a file, a glob, a folder or a hub id."""

import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from tinyv.data.downloads import data_dir, is_paper_file, paper_file
from tinyv.data.files import glob_name, is_glob, matching_files
from tinyv.data.hub import hub_rows
from tinyv.data.named_sets import NAMED_SETS
from tinyv.data.rows import Row
from tinyv.data.tables import READERS, read_rows
from tinyv.runtime.declarations import suggestion
from tinyv.types import TinyVError

_SLICE = re.compile(r"(\w+)\[(-?\d+%?)?:(-?\d+%?)?\]")


class Source(NamedTuple):
    """`name` is the `data_source` of rows that have none. A published set is one that the user can't mend.

    The paper's files keep even their damaged questions, so that a run on them is the paper's.
    """

    name: str
    rows: Iterable[Row]
    is_published: bool = False
    is_papers: bool = False


def open_source(name: str, split: str | None, config: str | None, usual_split: str, **selection: Any) -> Source:
    """`split` may end in a slice, as in `train[:10%]`. `selection` is `load_dataset`'s `data_dir` and `data_files`."""
    if sliced := _SLICE.fullmatch(split or ""):
        source = open_source(name, sliced[1], config, usual_split, **selection)
        return source._replace(rows=_slice(source.rows, sliced[2], sliced[3]))
    path = Path(name).expanduser()
    if selection and (name.lower() in NAMED_SETS or is_glob(path) or path.is_file()):
        raise TinyVError(f"{' and '.join(selection)} can't be used with {name}, which is no hub id or folder.")
    if named := NAMED_SETS.get(name.lower()):
        rows = _named_rows(name.lower(), split, config, usual_split)
        return Source(name.lower(), rows, is_published=True, is_papers=bool(named.paper_file))
    if is_glob(path) or path.is_file() or path.suffix.lower() in READERS:
        files = matching_files(path, also_in=data_dir())
        rows = chain.from_iterable(read_rows(file, split or usual_split) for file in files)
        is_papers = is_paper_file(path)
        return Source(glob_name(path) if is_glob(path) else path.stem, rows, is_papers, is_papers)
    if path.is_dir():
        return Source(path.name, hub_rows(name, split, config, usual_split, **selection))
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
        return Source(name, hub_rows(name, split, config, usual_split, **selection), is_published=True)
    nearest = suggestion(name, NAMED_SETS)
    raise TinyVError(f"{name!r} is not a file, a hub id (owner/name) or one of {', '.join(NAMED_SETS)}.{nearest}")


def _slice(rows: Iterable[Row], *ends: str | None) -> list[Row]:
    held = list(rows)
    start, stop = (
        None if not end else round(int(end[:-1]) * len(held) / 100) if "%" in end else int(end) for end in ends
    )
    return held[start:stop]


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

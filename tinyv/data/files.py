"""From the name of a file, or a glob such as `data/train-*.parquet`, to the files that it stands for."""

import glob
import re
from pathlib import Path

from tinyv.types import TinyVError

_WILDCARD = re.compile(r"\*+|\?|\[[^]/]+\]")


def is_glob(name: Path | str) -> bool:
    """A file whose own name has brackets in it is that file."""
    return bool(_WILDCARD.search(str(name))) and not Path(name).expanduser().exists()


def matching_files(name: Path | str, also_in: Path | None = None) -> list[Path]:
    """In the order in which people count, so that 2.jsonl comes before 10.jsonl on every machine."""
    path = Path(name).expanduser()
    places = [path, *([also_in / path] if also_in else [])]
    if not is_glob(path):
        return [next((place for place in places if place.exists()), path)]
    for place in places:
        if found := [Path(each) for each in glob.glob(str(place), recursive=True) if Path(each).is_file()]:
            return sorted(found, key=_counted)
    raise TinyVError(f"There is no file {path}, and none matches it as a glob.")


def glob_name(pattern: Path | str) -> str:
    """What the files have in common: `train` for `data/train-*.parquet`, and `data` for `data/*.parquet`."""
    path = Path(pattern).expanduser().absolute()
    parts = (_WILDCARD.split(part)[0].rstrip("-_. 0") for part in (path.stem, *reversed(path.parent.parts)))
    return next(filter(None, parts))


def _counted(path: Path) -> tuple[list[str], str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))], str(path)

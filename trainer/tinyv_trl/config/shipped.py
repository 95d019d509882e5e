"""The recipes and accelerate configs that come with the package."""

from difflib import get_close_matches
from pathlib import Path

from tinyv.types import TinyVError


def shipped_folder(kind: str) -> Path:
    """`kind` is recipes or accelerate_configs. A wheel has them inside the package, a checkout at its top."""
    package = Path(__file__).parents[1]
    in_wheel = package / "shipped_files" / kind
    return in_wheel if in_wheel.is_dir() else package.parents[1] / kind


def shipped_files(kind: str) -> dict[str, Path]:
    folder = shipped_folder(kind)
    return {path.relative_to(folder).with_suffix("").as_posix(): path for path in sorted(folder.rglob("*.yaml"))}


def find_file(name: str, kind: str, beside: Path = Path()) -> Path:
    """A path, or a shipped file's name with or without its folder."""
    path = beside / Path(name).expanduser()
    if path.is_file():
        return path
    shipped = shipped_files(kind)
    wanted = name.removeprefix(f"{kind}/").removesuffix(".yaml")
    matches = [known for known in shipped if wanted in (known, known.rpartition("/")[2])]
    if len(matches) == 1:
        return shipped[matches[0]]
    suggestions = matches or get_close_matches(wanted, shipped, n=3) or list(shipped)
    raise TinyVError(f"There is no file {path}, and no one shipped file of that name. Try: {', '.join(suggestions)}")

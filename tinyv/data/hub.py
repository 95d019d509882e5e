"""Rows of a data set on the Hugging Face hub, or of a copy of one in a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tinyv.data.downloads import DATA_DIR_VARIABLE, NotFetched, data_dir
from tinyv.data.rows import Row, numbered_rows
from tinyv.types import TinyVError


@contextmanager
def without_the_hub() -> Iterator[None]:
    """Only local and cached copies are read. A hub that is out of reach is otherwise waited for at every set."""
    import datasets

    was_offline, datasets.config.HF_HUB_OFFLINE = datasets.config.HF_HUB_OFFLINE, True
    try:
        yield
    finally:
        datasets.config.HF_HUB_OFFLINE = was_offline


def hub_rows(name: str, split: str | None, config: str | None, usual_split: str, **selection: Any) -> Iterator[Row]:
    import datasets

    folder = data_dir()
    place = Path(name).expanduser()
    if not place.is_dir() and folder and (folder / name).is_dir():
        place = folder / name
    try:
        if not selection and any((place / marker).is_file() for marker in ("dataset_dict.json", "state.json")):
            loaded = datasets.load_from_disk(str(place))
        else:
            loaded = datasets.load_dataset(str(place) if place.is_dir() else name, config, **selection)
    except Exception as error:  # The hub's client, its HTTP library and Arrow each raise their own kinds.
        advice = (
            f"\nOn a machine that can't reach the hub, copy in what `hf download {name} --repo-type dataset "
            f"--local-dir {folder or f'${DATA_DIR_VARIABLE}'}/{name}` fetches."
        )
        cause = f"{type(error).__name__}: {str(error)[:400]}"
        raise (TinyVError if place.is_dir() else NotFetched)(
            f"The data set {name} could not be loaded ({cause}).{'' if place.is_dir() else advice}"
        ) from error
    if isinstance(loaded, datasets.DatasetDict):
        splits = [str(found) for found in loaded]
        split = split or (splits[0] if len(splits) == 1 else usual_split)
        if split not in splits:
            raise TinyVError(f"{name} has no split {split!r}. Name one of these as the split: {', '.join(splits)}.")
        name, loaded = f"{name} ({split})", loaded[split]
    yield from numbered_rows(loaded, name)

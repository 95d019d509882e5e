"""A recipe's `datasets`, as TRL has it, and open-r1's `dataset_mixture`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tinyv.runtime.declarations import COUNT, NOT_NEGATIVE, SHARE, Options, check_names, defaults, option
from tinyv.types import TinyVError
from tinyv_trl.config.options import ScriptSettings

_OPEN_R1_KEYS = {"id": "path", "config": "name"}


@dataclass
class Part(Options):
    """One data set of a mixture. The keys down to `fraction` are TRL's."""

    path: str = option("", "A named set, a hub id, a file or a glob; or json, parquet or csv, with data_files.")
    name: str | None = option(None, "The configuration of a hub data set.")
    data_dir: str | None = option(None, "The folder in a hub data set, or that of data_files.")
    data_files: str | list[str] | dict[str, Any] | None = option(None, "Files or globs, perhaps by split.")
    split: str | None = option(None, "Of a hub data set, as in train or train[:1000]. Default: train.")
    columns: list[str] | None = option(None, "Keep only these columns.")
    fraction: float | None = option(None, "This set's share of the mixture. For all sets or for none.", NOT_NEGATIVE)
    count: int | None = option(None, "Take this many of the first problems.", COUNT)
    weight: float | None = option(None, "Take this share of the set's own problems, at random.", SHARE)
    data_source: str | None = option(None, "The source of all its rows, in place of their own or the set's name.")
    question_column: str | None = option(None, "Default: the recipe's.")
    reference_column: str | None = option(None, "Default: the recipe's.")


@dataclass(frozen=True)
class Mixture:
    parts: list[Part]
    test_split_size: float | None = None
    seed: int = 0


def mixture_of(script: ScriptSettings) -> Mixture | None:
    """None for a recipe that names its data in `dataset_name`. Nothing is read."""
    given: dict[str, Any] = {"datasets": script.datasets, "test_split_size": script.test_split_size}
    if nested := script.dataset_mixture:
        if script.datasets:
            raise TinyVError("datasets and dataset_mixture are two ways to give a mixture. Set only one.")
        check_names(nested, [*given, "seed"], "dataset_mixture has no key")
        given |= nested
    if not given["datasets"] and not nested:
        return None
    entries, size, seed = given["datasets"], given["test_split_size"], given.get("seed", 0)
    if not (entries and isinstance(entries, list) and isinstance(seed, int) and isinstance(size, int | float | None)):
        raise TinyVError("dataset_mixture must have a list as datasets, and numbers as seed and test_split_size.")
    parts = [_part(entry, number) for number, entry in enumerate(entries, start=1)]
    fractions = [part.fraction for part in parts]
    if None in fractions and any(fraction is not None for fraction in fractions):
        raise TinyVError("In datasets, fraction must be set for all the sets or for none.")
    if set(fractions) == {0}:
        raise TinyVError("In datasets, every fraction is 0.")
    return Mixture(parts, size, seed)


def _part(entry: Any, number: int) -> Part:
    given = entry if isinstance(entry, Mapping) else {"path": entry}
    keys = {_OPEN_R1_KEYS.get(str(key), str(key)): value for key, value in given.items()}
    try:
        check_names(keys, defaults(Part), "there is no key")
        part = Part(**keys)
        if not part.path:
            raise TinyVError("path must name the data set.")
        if part.count is not None and part.weight is not None:
            raise TinyVError("count and weight each say how many problems to take. Set only one.")
    except TinyVError as error:
        raise TinyVError(f"datasets, entry {number}: {error}") from None
    return part

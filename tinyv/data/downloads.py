"""The paper's files: read from TINYV_DATA_DIR, or downloaded once from a pinned commit and checked by hash."""

import hashlib
import os
from pathlib import Path

from tinyv.types import TinyVError

DATA_DIR_VARIABLE = "TINYV_DATA_DIR"
PAPER_URL = "https://raw.githubusercontent.com/uw-nsl/TinyV/4a9d2c720c161e2ccc0e492cc59ed5f9c226ec5f/"
# Our name for each file: its path in the paper's repository, and its SHA-256.
PAPER_FILES = {
    "bigmath.parquet": (
        "verl/data/bigmath_rl_tinyv/train.parquet",
        "3c175d36392914ca9ec215cce3fd66ce30f7dc9bb6983887d14da8146e17ab55",
    ),
    "math500.parquet": (
        "verl/data/math_eval/math.parquet",
        "3b10059257fd555b0695ab24b5f25b73bd512c4f6a8bd6dfc652c3b24d8f3994",
    ),
    "amc.parquet": (
        "verl/data/math_eval/amc.parquet",
        "418e9c1f6c2f91b4825119edeb14a61c2f3735800db9b8c73e6e1ede78dea283",
    ),
    "aime24.parquet": (
        "verl/data/math_eval/aime.parquet",
        "2c361c5a3aaa08b08887e731cf9fa3b6f8106096b94fc4a4e4b03615aef60a15",
    ),
    "minerva.parquet": (
        "verl/data/math_eval/minerva.parquet",
        "e01e87848834bf38a312c2d72313c01d4f58a3453894d8458070ff27ce368b7b",
    ),
    "olympiad.parquet": (
        "verl/data/math_eval/olympiad_bench.parquet",
        "8c9df19b10c7345ecb4ec5f9e20918416685eeb3bdcd5ea3a36a0374d6c23ed9",
    ),
    "tinyv_config.json": (
        "verl/verl/utils/reward_score/tinyv_config.json",
        "2dad799eb27c36908292a2dd1583c755204b656c3eca891b388c1eed9be09fd3",
    ),
    "hardverify.parquet": (
        "verl/data/hardverify_math/test.parquet",
        "cb3bb275a6169301464f7f3a959add1a40384ee556e73fe2ccf4f105c5b75c9a",
    ),
    "HardVerify-Math.json": (
        "benchmarks/HardVerify-Math.json",
        "aea490a45e654ba246586e07a9918ea9df9c5d539542eb7f4281d26a78ccb873",
    ),
}
CONNECT_SECONDS = 5
READ_SECONDS = 30


class NotFetched(TinyVError):
    """A published file or data set is not on this machine, and could not be downloaded."""


def data_dir() -> Path | None:
    folder = os.environ.get(DATA_DIR_VARIABLE)
    return Path(folder).expanduser() if folder else None


def cache_dir() -> Path:
    """Inside the hub's folder, so that one shared or copied HF_HOME holds all that a run needs."""
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.environ.get("HF_HOME") or f"{caches}/huggingface").expanduser() / "tinyv"


def paper_file(name: str) -> Path:
    """Where one of PAPER_FILES is on this machine. Several processes may ask at once."""
    if name not in PAPER_FILES:
        raise TinyVError(f"{name!r} is not one of the paper's files: {', '.join(PAPER_FILES)}.")
    if (folder := data_dir()) and (folder / name).is_file():
        return folder / name

    import pooch
    from filelock import FileLock

    source, digest = PAPER_FILES[name]
    url, path = PAPER_URL + source, cache_dir() / name
    if path.is_file() and _sha256(path) == digest:
        return path
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
        raise _missing(name, url, "HF_HUB_OFFLINE is set")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            downloader = pooch.HTTPDownloader(timeout=(CONNECT_SECONDS, READ_SECONDS))
            pooch.retrieve(url, f"sha256:{digest}", name, path.parent, downloader=downloader)
    except OSError as error:
        raise _missing(name, url, f"{type(error).__name__}: {str(error)[:160]}") from error
    except ValueError as error:
        raise _missing(name, url, "what came has the wrong SHA-256") from error
    return path


def is_paper_file(path: Path) -> bool:
    """By our name for it, or by the name and content that it has in the paper's repository."""
    digests = [digest for source, digest in PAPER_FILES.values() if Path(source).name == path.name]
    return path.name in PAPER_FILES or (bool(digests) and path.is_file() and _sha256(path) in digests)


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _missing(name: str, url: str, cause: str) -> TinyVError:
    folder = data_dir()
    place = f"{folder / name}" if folder else f"{name} in a folder, and set {DATA_DIR_VARIABLE} to that folder"
    return NotFetched(f"{name} could not be downloaded ({cause}).\nFetch {url} elsewhere and save it as {place}.")

"""Where a model runs: on vLLM, on transformers, or behind a server."""

from typing import Literal
from urllib.parse import urlsplit

from tinyv.types import TinyVError

Backend = Literal["auto", "vllm", "transformers", "server"]


def check_server_choice(backend: str, url: str | None, prefix: str = "") -> None:
    """`prefix` starts the names of the two options."""
    if backend == "server" and not url:
        raise TinyVError(f"{prefix}backend is server, so {prefix}url must give the server's address.")
    if url:
        check_url(f"{prefix}url", url)
        if backend not in ("auto", "server"):
            raise TinyVError(f"{prefix}url names a server, but {prefix}backend is {backend}.")


def check_url(name: str, url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise TinyVError(f"{name} is {url!r}, and should look like http://localhost:8000/v1.")
    if parts.password or parts.query:
        raise TinyVError(f"{name} is saved with the results, so it can't hold a password or query. Set OPENAI_API_KEY.")

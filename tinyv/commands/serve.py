"""Serve the verifier and its judge over HTTP: POST /verify, /openrlhf and /slime, GET /health and /docs.

On any address but loopback it needs a key, from the variable TINYV_API_KEY. SIGTERM finishes what was accepted.

examples:
  tinyv serve --port 8100 --verifier_model zhangchenxu/TinyV-1.5B --verdict_log runs/served
  TINYV_API_KEY=$(openssl rand -hex 16) tinyv serve --host 0.0.0.0
"""

import argparse
import ipaddress
import os
import re
import resource
import signal
import socket
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec

from tinyv.options import VerifierOptions
from tinyv.records import VerdictLog
from tinyv.runtime.declarations import COUNT, POSITIVE, Options, Range, add_flags, option
from tinyv.types import TinyVError
from tinyv.verifier import Verifier

KEY_VARIABLE = "TINYV_API_KEY"
# Longer than aiohttp and httpx keep an idle connection, so that none is closed under a new request.
_KEEP_ALIVE_SECONDS = 75


@dataclass
class ServerOptions(Options):
    """The server."""

    host: str = option("127.0.0.1", f"The address to listen on. Any but loopback needs {KEY_VARIABLE}.")
    port: int = option(8100, "0 takes a free one.", Range(lambda port: 0 <= port < 2**16, "from 0 to 65535"))
    verdict_log: str | None = option(None, "Where to log verdicts, for report, review and audit.", metavar="FOLDER")
    max_body_mib: float = option(16.0, "A larger request gets 413.", POSITIVE)
    max_queue: int = option(16_384, "With this many rows waiting, a request gets 429.", COUNT, metavar="ROWS")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, ServerOptions, VerifierOptions)


def run(args: argparse.Namespace) -> None:
    options, verifier_options = ServerOptions.of(args), VerifierOptions.of(args)
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise TinyVError("The server needs FastAPI and uvicorn: pip install './verifier[serve]', or '.[serve]'.")
    import uvicorn

    from tinyv.integrations.server import make_app

    # Taken out, so that no child process has it.
    key = os.environ.pop(KEY_VARIABLE, None)
    log = VerdictLog(options.verdict_log) if options.verdict_log else None
    # Before the judge loads, so that a mistake shows at once. Connections are refused until it has.
    with _bound(options.host, options.port, key) as listener:
        if log:
            log.folder.mkdir(parents=True, exist_ok=True)
        # Each waiting request holds a file descriptor.
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        with Verifier(**verifier_options.keywords()) as verifier:
            body_bytes = int(options.max_body_mib * 2**20)
            app = make_app(verifier, key=key, log=log, max_queue=options.max_queue, max_body_bytes=body_bytes)
            # An access log would show a key that is sent in the address.
            quiet = {"access_log": False, "log_level": "warning", "lifespan": "off", "ws": "none"}
            config = uvicorn.Config(app, backlog=options.max_queue, timeout_keep_alive=_KEEP_ALIVE_SECONDS, **quiet)  # type: ignore[arg-type]
            server = uvicorn.Server(config)
            # uvicorn raises the signal again when it has finished, and the verifier must still be closed.
            signal.signal(signal.SIGTERM, server.handle_exit)
            listener.listen(options.max_queue)
            host = f"[{options.host}]" if ":" in options.host else options.host
            print(f"Serving on http://{host}:{listener.getsockname()[1]}", flush=True)
            server.run([listener])


def _bound(host: str, port: int, key: str | None) -> socket.socket:
    if key is not None and not re.fullmatch(r"[\w.~-]{16,}", key, re.ASCII):
        raise TinyVError(f"{KEY_VARIABLE} must have 16 or more letters, digits or -._~, so that it can go in a URL.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
        if not (key or ipaddress.ip_address(address[0]).is_loopback):
            raise TinyVError(f"Other machines can reach {host}, so set a key: {KEY_VARIABLE}=$(openssl rand -hex 16).")
        # asyncio turns off Nagle's delay only where the protocol is named.
        listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        raise TinyVError(f"Can't listen on port {port} of {host!r}: {error.strerror}.") from None
    return listener

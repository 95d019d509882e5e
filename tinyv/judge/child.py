"""The judge's own process: `python -m tinyv.judge.child SOCKET_FD PARENT_PID`.

It gets its settings and then lists of triples. It sends ("ready" | "working" | "done" | "error", content).
"""

import signal
import sys
import time
from multiprocessing.connection import Connection

from tinyv.runtime.processes import exit_with_parent

HEARTBEAT_SECONDS = 0.2


def serve(connection: Connection) -> None:
    from tinyv.judge.local import LocalJudge

    last_heartbeat = 0.0

    def heartbeat() -> None:
        nonlocal last_heartbeat
        if time.monotonic() - last_heartbeat > HEARTBEAT_SECONDS:
            connection.send(("working", None))
            last_heartbeat = time.monotonic()

    judge = LocalJudge(**connection.recv(), on_progress=heartbeat)
    connection.send(("ready", judge.description))
    while True:
        connection.send(("done", judge.ask(connection.recv())))


def main() -> None:
    exit_with_parent(int(sys.argv[2]))
    # A scheduler signals every process of a job, and the trainer needs its judge until it has saved.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    connection = Connection(int(sys.argv[1]))
    try:
        serve(connection)
    except Exception as error:
        connection.send(("error", f"{type(error).__name__}: {error}"))


if __name__ == "__main__":
    main()

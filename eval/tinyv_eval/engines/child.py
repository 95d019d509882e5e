"""An engine's own process: `python -m tinyv_eval.engines.child SOCKET_FD PARENT_PID`.

It gets the settings and its jobs, and sends ("reply" | "done" | "error", content).
"""

import importlib
import sys
import traceback
from multiprocessing.connection import Connection

from tinyv.runtime.processes import exit_with_parent


def main() -> None:
    exit_with_parent(int(sys.argv[2]))
    connection = Connection(int(sys.argv[1]))
    settings, jobs = connection.recv()
    try:
        engine = importlib.import_module(f"tinyv_eval.engines.{settings.backend}_engine")
        for reply in engine.generate(settings, jobs):
            connection.send(("reply", reply))
        connection.send(("done", None))
    except Exception as error:
        connection.send(("error", "".join(traceback.format_exception_only(error)).strip()))


if __name__ == "__main__":
    main()

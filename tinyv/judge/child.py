"""The judge's own process. It gets its settings, and then lists of triples."""

import signal

from tinyv.runtime.child import Parent


def serve(parent: Parent) -> None:
    # A scheduler signals every process of a job, and the trainer needs its judge until it has saved.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    from tinyv.judge.local import LocalJudge

    judge = LocalJudge(**parent.receive(), on_progress=parent.heartbeat)
    parent.reply(judge.description)
    while True:
        parent.reply(judge.ask(parent.receive()))

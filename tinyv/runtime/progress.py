import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)

FIRST_SIGN_SECONDS = 15.0
LONGEST_SILENCE_SECONDS = 60.0


@contextmanager
def signs_of_life(activity: str) -> Iterator[None]:
    """Log a line now and then while slow work goes on that has no progress of its own to show."""
    began, done = time.monotonic(), threading.Event()

    def tell() -> None:
        silence = FIRST_SIGN_SECONDS
        while not done.wait(silence):
            logger.info("%s (%.0f s).", activity, time.monotonic() - began)
            silence = min(2 * silence, LONGEST_SILENCE_SECONDS)

    threading.Thread(target=tell, daemon=True).start()
    try:
        yield
    finally:
        done.set()

"""The most memory in use at once. It is sampled, as torch counts neither the judge's process nor all of vLLM."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil
import torch

SAMPLE_SECONDS = 0.1


@dataclass
class PeakMemory:
    """In bytes. `total` is the GPU's, and None on a CPU."""

    used: int = 0
    total: int | None = None

    def sample(self, device: torch.device) -> None:
        if device.type == "cuda":
            free, total = torch.cuda.mem_get_info(device)
            self.used, self.total = max(self.used, total - free), total
            return
        rank = psutil.Process()
        with suppress(psutil.NoSuchProcess):
            self.used = max(self.used, sum(each.memory_info().rss for each in [rank, *rank.children(recursive=True)]))


@contextmanager
def watching_memory(device: torch.device) -> Iterator[PeakMemory]:
    peak, done = PeakMemory(), threading.Event()

    def watch() -> None:
        while not done.wait(SAMPLE_SECONDS):
            peak.sample(device)

    watcher = threading.Thread(target=watch, daemon=True)
    peak.sample(device)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()

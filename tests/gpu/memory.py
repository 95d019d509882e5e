"""Memory as it is estimated, and as it is used by this process and its children together."""

from contextlib import contextmanager
from types import SimpleNamespace

import torch
from transformers import AutoConfig

from gpu.sizes import DEVICE
from tinyv_trl.planning.check.peak_memory import PeakMemory, watching_memory
from tinyv_trl.planning.hardware import planned_hardware
from tinyv_trl.planning.memory import GIB, estimate_memory


def estimate(settings, judge=None):
    """What a dry run on this machine prints."""
    policy = AutoConfig.from_pretrained(settings["model_name_or_path"])
    return estimate_memory(settings, planned_hardware(None, None, None), policy, judge)


@contextmanager
def added_memory():
    """Afterwards, its `gib` is the peak above what was in use before. On a GPU it counts other programs too."""
    torch.cuda.empty_cache()
    before, added = PeakMemory(), SimpleNamespace()
    before.sample(DEVICE)
    with watching_memory(DEVICE) as peak:
        yield added
    added.gib = (peak.used - before.used) / GIB

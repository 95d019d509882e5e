"""Memory as it is estimated, and as it is used by this process and its children together."""

from contextlib import contextmanager
from types import SimpleNamespace

import torch
from transformers import AutoConfig

from gpu.sizes import DEVICE
from tinyv_trl.planning.check.peak_memory import PeakMemory, watching_memory
from tinyv_trl.planning.hardware import GIB, planned_hardware
from tinyv_trl.planning.memory import Memory


def estimate(recipe, judge=None, **changes):
    """What a dry run on this machine prints, if a prompt is as long as the recipe allows."""
    policy, args = AutoConfig.from_pretrained(recipe.model.model_name_or_path), recipe.arguments(**changes)
    return Memory(args, recipe.model, planned_hardware(None, None, None), policy, judge, args.max_prompt_length)


@contextmanager
def added_memory():
    """Afterwards, its `gib` is the peak above what was in use before. On a GPU it counts other programs too."""
    torch.cuda.empty_cache()
    before, added = PeakMemory(), SimpleNamespace()
    before.sample(DEVICE)
    with watching_memory(DEVICE) as peak:
        yield added
    added.gib = (peak.used - before.used) / GIB

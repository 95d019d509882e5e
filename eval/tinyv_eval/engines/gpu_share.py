"""How much of a GPU the policy's engine can take, when a judge or another program is on it already."""

import logging

import torch

from tinyv.types import TinyVError

logger = logging.getLogger(__name__)

GIB = 2**30
# For the activations of a judge, which has only loaded so far, and for what vLLM holds outside its share.
MOST_HEADROOM = 2 * GIB


def share_that_fits(wanted: float) -> float:
    """vLLM's share is one of the whole GPU, and it refuses to start if less is free. A local judge is on the first."""
    if not torch.cuda.is_available():
        return wanted
    free, total = torch.cuda.mem_get_info(0)
    room = free - min(total - free, MOST_HEADROOM)
    if wanted * total <= room:
        return wanted
    in_use = f"{(total - free) / GIB:.1f} of the GPU's {total / GIB:.1f} GiB are in use"
    remedy = "If a judge holds them, serve it elsewhere, or evaluate without it and then run `tinyv regrade`."
    if room < GIB:
        raise TinyVError(f"{in_use}, which leaves no room for the policy. {remedy}")
    logger.warning("%s, so the policy gets %.1f, which a large one won't fit in. %s", in_use, room / GIB, remedy)
    return room / total

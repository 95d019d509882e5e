"""A machine on which torch counts 8 GPUs, as far as a CPU can stand in for one: the tensors stay where they are."""

import os
from functools import cache

import torch


def report_eight_gpus(monkeypatch):
    """As CUDA does, it reads CUDA_VISIBLE_DEVICES when first asked, and never again."""

    @cache
    def device_count():
        return len(os.environ["CUDA_VISIBLE_DEVICES"].split(","))

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3,4,5,6,7")
    monkeypatch.delenv("WORLD_SIZE", raising=False)
    monkeypatch.setattr(torch.cuda, "device_count", device_count)

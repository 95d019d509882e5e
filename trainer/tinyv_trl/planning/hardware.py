"""The hardware that a dry run plans for: from its flags, an accelerate config, or this launch."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import DistributedType
from accelerate.utils.deepspeed import HfDeepSpeedConfig

from tinyv.runtime.option_values import read_yaml
from tinyv.runtime.storage import read_document
from tinyv.types import TinyVError
from tinyv_trl.config.grpo import launched_devices
from tinyv_trl.config.shipped import find_file

GIB = 2**30
_OFFLOADED = ("offload_optimizer", "offload_param")


@dataclass(frozen=True)
class Hardware:
    devices: int
    gpu_gib: float
    # ddp, zero1, zero2, zero3 or fsdp
    sharding: str
    offload_optimizer: bool = False
    offload_weights: bool = False


def planned_hardware(accelerate_config: str | None, devices: int | None, gpu_gib: float | None) -> Hardware:
    gpu_here = round(torch.cuda.get_device_properties(0).total_memory / GIB) if torch.cuda.is_available() else 80
    launch = _launch_in_file(accelerate_config) if accelerate_config else _this_launch()
    zero = launch.get("deepspeed_config") or {}
    if (path := zero.get("deepspeed_config_file") or zero.get("config_file", "none")) != "none":
        own = HfDeepSpeedConfig(read_document(Path(path)))
        zero = {f"{part}_device": own.get_value(f"zero_optimization.{part}.device") for part in _OFFLOADED}
        zero["zero_stage"] = own.get_value("zero_optimization.stage", 0)
    hardware = Hardware(
        devices or int(launch.get("num_processes", 1)),
        gpu_gib or gpu_here,
        "ddp",
        offload_optimizer=zero.get("offload_optimizer_device") in ("cpu", "nvme"),
        offload_weights=zero.get("offload_param_device") in ("cpu", "nvme"),
    )
    if launch.get("distributed_type") == "FSDP":
        return replace(hardware, sharding="fsdp")
    return replace(hardware, sharding=f"zero{zero['zero_stage']}") if int(zero.get("zero_stage", 0)) else hardware


def _launch_in_file(name: str) -> dict[str, Any]:
    path = find_file(name, "accelerate_configs")
    if (launch := read_yaml(path)).get("distributed_type") not in list(DistributedType):
        raise TinyVError(f"{path} is not an accelerate config: it needs a distributed_type such as FSDP or DEEPSPEED.")
    return launch


def _this_launch() -> dict[str, Any]:
    """What `accelerate launch` passed on, in the shape of its config file."""
    prefix = "ACCELERATE_DEEPSPEED_"
    return {
        "num_processes": launched_devices(),
        "distributed_type": "FSDP" if os.environ.get("ACCELERATE_USE_FSDP") == "true" else None,
        "deepspeed_config": {
            name.removeprefix(prefix).lower(): value for name, value in os.environ.items() if name.startswith(prefix)
        },
    }

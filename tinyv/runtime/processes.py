"""The environment of our commands, and of child processes that run an engine beside a distributed job."""

import os

_LAUNCHER_NAMES = {"RANK", "WORLD_SIZE", "NODE_RANK", "CROSS_RANK", "CROSS_SIZE"}
_LAUNCHER_PREFIXES = (
    *("LOCAL_RANK", "LOCAL_SIZE", "LOCAL_WORLD_", "GROUP_RANK", "GROUP_WORLD_", "ROLE_", "MASTER_"),
    *("TORCHELASTIC_", "ACCELERATE_", "FSDP_", "DEEPSPEED_", "PARALLELISM_CONFIG_", "OMPI_", "PMI_", "PMIX_"),
)
# For every process of ours, unless the user sets them. The libraries read them once, as they load.
LIBRARY_DEFAULTS = {
    # TRL reports its use unless told not to.
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # After each operation torch's threads would spin, keeping the core from a thread that other work has displaced.
    "OMP_WAIT_POLICY": "PASSIVE",
}


def standalone_environment(gpu_index: int | None = None) -> dict[str, str]:
    """This process's environment without the launcher's variables, seeing one GPU: by default this rank's."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in _LAUNCHER_NAMES and not name.startswith(_LAUNCHER_PREFIXES)
    }
    if gpu_index is None:
        gpu_index = max(int(os.environ.get("LOCAL_RANK", 0)), 0)
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        environment["CUDA_VISIBLE_DEVICES"] = str(gpu_index)
    else:
        # A scheduler may show each rank its own GPU only. Accelerate wraps around in the same way.
        devices = visible.split(",")
        environment["CUDA_VISIBLE_DEVICES"] = devices[gpu_index % len(devices)].strip()
    return environment


def use_one_gpu_unless_launched() -> None:
    """Call it before torch starts. One process that sees several GPUs would spread or copy its model over them."""
    if "WORLD_SIZE" not in os.environ:
        os.environ["CUDA_VISIBLE_DEVICES"] = standalone_environment()["CUDA_VISIBLE_DEVICES"]

"""The driver, CUDA, the GPUs and the libraries' versions."""

import logging
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import requires

import torch
from packaging.requirements import Requirement

from tinyv.runtime.engines import library_versions
from tinyv.types import TinyVError
from tinyv_trl.config.grpo import launched_devices

logger = logging.getLogger(__name__)

# The oldest Linux driver for each major release of CUDA.
LEAST_DRIVER = {12: 525, 13: 580}
CUDA_OF_PINNED_VLLM = 13
_REINSTALL = "`pip install --force-reinstall -r requirements.txt` installs the pinned set."


@dataclass(frozen=True)
class Machine:
    lines: list[str]
    warnings: list[str]


def inspect_machine(use_cpu: bool) -> Machine:
    """Raises if the GPUs can't be used. The rest is logged at once, as it may explain a trial that crashes."""
    versions = library_versions()
    warnings = _unsupported(versions)
    driver = None if use_cpu or os.environ.get("CUDA_VISIBLE_DEVICES") == "" else driver_version()
    if torch.cuda.is_available() and not use_cpu:
        _check_gpus()
        devices = f"{torch.cuda.get_device_name(0)}, driver {driver or 'unknown'}, CUDA {torch.version.cuda}"
        if "vllm" in versions and torch.version.cuda and _major(torch.version.cuda) != CUDA_OF_PINNED_VLLM:
            warnings.append(
                f"torch is built for CUDA {torch.version.cuda}, and vLLM's usual wheel for CUDA "
                f"{CUDA_OF_PINNED_VLLM}. Unless yours is built to match, it won't load. {_REINSTALL}"
            )
    elif driver:
        raise TinyVError(f"This machine has a GPU, and torch can't use it. {_why_unusable(driver)}")
    else:
        devices = "CPU"
        if not use_cpu:
            warnings.append("There is no GPU here, so the trial says nothing of a GPU's driver, memory or speed.")
    lines = [f"{launched_devices()} x {devices}", ", ".join(f"{name} {each}" for name, each in versions.items())]
    logger.info("%s", "\n".join(lines + warnings))
    return Machine(lines, warnings)


def driver_version() -> str | None:
    """None without an NVIDIA GPU. torch can't say, as it sees no GPU when the driver does not suit it."""
    if not (program := shutil.which("nvidia-smi")):
        return None
    query = [program, "--query-gpu=driver_version", "--format=csv,noheader"]
    done = subprocess.run(query, capture_output=True, text=True)
    if "mismatch" in done.stdout + done.stderr:
        raise TinyVError(f"nvidia-smi says: {(done.stdout + done.stderr).strip()}\nReboot after a driver's update.")
    found = re.match(r"\d+(\.\d+)+", done.stdout)
    return found[0] if found else None


def _why_unusable(driver: str) -> str:
    cuda = torch.version.cuda
    if cuda is None:
        return f"torch {torch.__version__} is built without CUDA. {_REINSTALL} To train on the CPU, set use_cpu."
    if _major(driver) < (least := LEAST_DRIVER.get(_major(cuda), 0)):
        return (
            f"The driver is {driver}, and torch is built for CUDA {cuda}, which needs {least} or newer. "
            "Update the driver or, on a data centre's GPU, install NVIDIA's cuda-compat package."
        )
    return (
        f"The driver is {driver} and torch is built for CUDA {cuda}. See that CUDA_VISIBLE_DEVICES, now "
        f"{os.environ.get('CUDA_VISIBLE_DEVICES')!r}, names a GPU that this job or container was given."
    )


def _check_gpus() -> None:
    ranks, gpus = int(os.environ.get("LOCAL_WORLD_SIZE", 1)), torch.cuda.device_count()
    if ranks > gpus:
        raise TinyVError(
            f"The launcher started {ranks} processes on this node, which has {gpus} GPU(s). "
            "Give accelerate launch --num_processes with the number of GPUs."
        )
    built_for = [int(found[1]) for name in torch.cuda.get_arch_list() if (found := re.match(r"sm_(\d+)", name))]
    major, minor = torch.cuda.get_device_capability(0)
    if 10 * major + minor < min(built_for, default=0):
        raise TinyVError(
            f"The {torch.cuda.get_device_name(0)} has compute capability {major}.{minor}, and this torch needs "
            f"{min(built_for) / 10} or more. Use a newer GPU."
        )


def _unsupported(versions: Mapping[str, str]) -> list[str]:
    """pip lets a later install replace a library that the package had pinned."""
    wanted = {each.name: each.specifier for each in map(Requirement, requires("tinyv") or [])}
    return [
        f"{name} {version} is installed, and TinyV is made for {name}{wanted[name]}. {_REINSTALL}"
        for name, version in versions.items()
        if name in wanted and not wanted[name].contains(version, prereleases=True)
    ]


def _major(version: str) -> int:
    return int(version.partition(".")[0])

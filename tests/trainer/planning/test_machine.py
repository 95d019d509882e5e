"""What `tinyv check` says of a machine, with stand-ins for nvidia-smi and for what torch sees."""

import os

import pytest
import torch

from tinyv import TinyVError
from tinyv_trl.planning.check import machine
from tinyv_trl.planning.check.peak_memory import watching_memory


@pytest.fixture
def inspect(tmp_path, monkeypatch):
    def run(smi="580.95.05", cuda="13.0", gpus=1, capability=(9, 0), ranks=1, use_cpu=False, **versions):
        program = tmp_path / "nvidia-smi"
        program.write_text(f"#!/bin/sh\necho '{smi}'\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
        monkeypatch.setenv("LOCAL_WORLD_SIZE", str(ranks))
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "NVIDIA X")
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90", "sm_120", "compute_120"])
        monkeypatch.setattr(machine, "library_versions", lambda: {"trl": "1.20.0"} | versions)
        return machine.inspect_machine(use_cpu)

    return run


def test_a_sound_machine(inspect):
    assert inspect() == machine.Machine(["1 x NVIDIA X, driver 580.95.05, CUDA 13.0", "trl 1.20.0"], [])
    assert inspect(smi="535.1", gpus=0, use_cpu=True) == machine.Machine(["1 x CPU", "trl 1.20.0"], [])


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ({"smi": "550.54.15", "gpus": 0}, "driver is 550.54.15.* CUDA 13.0, which needs 580 or newer. Update"),
        ({"cuda": None, "gpus": 0}, "built without CUDA. `pip install"),
        ({"gpus": 0}, "See that CUDA_VISIBLE_DEVICES, now '0'"),
        ({"smi": "Failed to initialize NVML: Driver/library version mismatch", "gpus": 0}, "mismatch\nReboot"),
        ({"capability": (7, 0)}, "compute capability 7.0, and this torch needs 7.5 or more. Use a newer"),
        ({"ranks": 8, "gpus": 4}, "8 processes on this node, which has 4 GPU.*--num_processes"),
    ],
)
def test_a_gpu_that_cannot_be_used(inspect, found, message):
    with pytest.raises(TinyVError, match=message):
        inspect(**found)


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ({"trl": "1.21.0"}, "trl 1.21.0 is installed, and TinyV is made for trl"),
        ({"vllm": "0.32.0", "cuda": "12.8"}, "torch is built for CUDA 12.8, and vLLM's usual wheel for CUDA 13"),
        ({"smi": "No devices were found", "gpus": 0}, "There is no GPU here"),
    ],
)
def test_what_is_only_warned_of(inspect, found, message):
    (warning,) = inspect(**found).warnings
    assert message in warning


def test_a_gpus_peak_counts_every_process_on_it(monkeypatch):
    free = iter([70, 10])
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (next(free, 50), 80))
    gpu = torch.device("cuda", 0)
    with watching_memory(gpu) as peak:
        peak.sample(gpu)
        peak.sample(gpu)
    assert (peak.used, peak.total) == (70, 80)

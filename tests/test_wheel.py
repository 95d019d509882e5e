"""The wheel works without the checkout, which every other test imports."""

import os
import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from safetensors.torch import load_file

from support.toy_task import as_flags, blue_is_right, logged, problems, save_problems, verdicts

ROOT = Path(__file__).parents[1]
FOLDERS_IN_THE_WHEEL = {
    "tinyv": "tinyv",
    "eval/tinyv_eval": "tinyv_eval",
    "trainer/tinyv_trl": "tinyv_trl",
    "recipes": "tinyv_trl/shipped_files/recipes",
    "accelerate_configs": "tinyv_trl/shipped_files/accelerate_configs",
}


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {"HF_HUB_OFFLINE": "1"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=ROOT)
    (path,) = folder.glob("*.whl")
    return path


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """A new environment with the wheel. It borrows our libraries, but not the .pth file that leads to the checkout."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "--disable-pip-version-check"]
    run(*pip, "install", "--no-deps", "--no-index", wheel, cwd=folder)
    (libraries,) = folder.glob("lib/python*/site-packages")
    (libraries / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return folder


def test_the_wheel_has_every_source_file_asset_and_recipe(wheel):
    expected = {
        f"{target}/{path.relative_to(ROOT / source).as_posix()}"
        for source, target in FOLDERS_IN_THE_WHEEL.items()
        for path in (ROOT / source).rglob("[!.]*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.parametrize("package", ["tinyv", "tinyv_eval", "tinyv_trl"])
def test_the_wheels_code_is_what_is_imported(installed, tmp_path, package):
    program = f"from importlib.util import find_spec; print(find_spec({package!r}).origin)"
    assert Path(run(installed / "bin/python", "-c", program, cwd=tmp_path).strip()).is_relative_to(installed)


def test_a_shipped_recipe_trains_from_the_wheel(installed, toy_policy, chat_server, tmp_path):
    data = save_problems(tmp_path / "problems.jsonl", problems())
    overrides = {
        "model_name_or_path": toy_policy,
        "dataset_name": data,
        "validation_benchmarks": data,
        "instruction": "",
        "verifier_url": chat_server(blue_is_right).url,
        "verifier_model": "fake-judge",
        "use_cpu": True,
        "use_vllm": False,
        "bf16": False,
        "dtype": "float32",
        "prompts_per_rollout": 2,
        "rows_per_update": 16,
        "max_completion_length": 10,
        "max_steps": 1,
        "warmup_steps": 0,
    }
    run(installed / "bin/tinyv", "train", "--config", "recommended/1-gpu-24gb", *as_flags(overrides), cwd=tmp_path)

    output = tmp_path / "runs/1-gpu-24gb"
    rescued = [row["decided_by"] == "judge" and row["correct"] for row in verdicts(output)]
    assert logged(output, "tinyv/judge_rescued") == {1: sum(rescued) / 16}
    # LoRA's B matrices start at zero.
    assert any(weight.any() for name, weight in load_file(output / "adapter_model.safetensors").items() if "_B" in name)

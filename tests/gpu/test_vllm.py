"""The policy on vLLM, with a judge on the same device."""

import os
import subprocess
import sys

import pytest
import torch
from transformers import AutoConfig

from gpu.memory import added_memory, estimate
from gpu.recipes import two_steps
from gpu.sizes import DEVICE, EVAL_CHANGES, ON_GPU
from support.launching import ROOT
from support.stand_in import write_sums
from support.toy_task import logged
from tinyv_eval import evaluate, read_samples
from tinyv_trl.config.run_settings import Recipe
from tinyv_trl.planning.hardware import GIB

pytestmark = pytest.mark.usefixtures("needs_vllm")


def test_the_recipe_for_80_gb_trains(models, tmp_path, record_property):
    recipe, judge = "recommended/1-gpu-80gb", models / "judge"
    flags = two_steps(models / "large", tmp_path, verifier_model=judge, verifier_self_test=False)
    paths = [*(str(ROOT / folder) for folder in ("tests", "benchmarks")), os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    with added_memory() as added:
        subprocess.run([sys.executable, "-m", "gpu.train", "--config", recipe, *flags], env=environment, check=True)
    expected = estimate(Recipe.read(recipe, flags), AutoConfig.from_pretrained(judge)).peak_gib
    gaps = logged(tmp_path / "run", "sampling/sampling_logp_difference/mean")
    record_property("1-gpu-80gb on vLLM: the device's peak GiB, and the estimate", f"{added.gib:.1f}, {expected:.1f}")
    record_property("1-gpu-80gb on vLLM: mean gap of log-probabilities to the trainer's", f"{max(gaps.values()):.4f}")
    # The second rollout follows a sleep, which discards the engine's weights. Unrelated ones would be off by about 1.
    assert list(gaps) == [1, 2]
    assert max(gaps.values()) < 0.15
    assert added.gib < 1.25 * expected


def test_evaluation_with_a_judge_fits_in_24_gb(models, tmp_path, record_property):
    taken = max(torch.cuda.mem_get_info(DEVICE)[0] - 23 * GIB, 0) if ON_GPU else 0
    ballast = torch.empty(taken, dtype=torch.uint8, device=DEVICE)
    options = EVAL_CHANGES | {"backend": "vllm", "max_tokens": 16, "samples": 2, "temperature": 0.6, "top_p": 0.95}
    options |= {"verifier_model": str(models / "judge"), "verifier_self_test": False}
    with added_memory() as added:
        evaluate(models / "small", [write_sums(tmp_path / "sums.jsonl", 4)], tmp_path / "eval", **options)
    del ballast
    record_property("1.5B on vLLM with a 1.5B judge, and 23 GiB free: the evaluation's peak GiB", f"{added.gib:.1f}")
    assert [0 < sample.tokens <= 16 for sample in read_samples(tmp_path / "eval")] == [True] * 8

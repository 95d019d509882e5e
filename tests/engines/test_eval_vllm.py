"""Evaluation on real vLLM, against transformers."""

from types import SimpleNamespace

import psutil
import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, GenerationConfig

from support.stand_in import write_sums
from support.tiny_models import save_tiny_model
from tinyv import TinyVError
from tinyv_eval import evaluate, read_samples
from tinyv_eval.engines.local import LocalModel
from tinyv_eval.harness.folder import read_provenance
from tinyv_eval.settings import EvalOptions

SMALL = {"max_tokens": 16, "gpu_memory_utilization": 0.1}


def generations(model, benchmarks, out, **options):
    before = set(psutil.Process().children(recursive=True))
    evaluate(model, benchmarks, out, **SMALL | options)
    assert set(psutil.Process().children(recursive=True)) <= before
    return {each.sample_key: (each.response, each.finish_reason, each.tokens) for each in read_samples(out)}


@pytest.fixture(scope="module")
def lively(tmp_path_factory):
    folder = save_tiny_model(tmp_path_factory.mktemp("lively"), initializer_range=0.3)
    GenerationConfig(do_sample=True, top_k=3, repetition_penalty=50.0, max_new_tokens=2).save_pretrained(folder)
    return folder


def test_greedy_results_on_real_benchmarks_equal_transformers(paper_data, tmp_path):
    arguments = "HuggingFaceTB/SmolLM2-135M-Instruct", ["math500", "amc"]
    on_vllm = generations(*arguments, tmp_path / "vllm", backend="vllm", limit=4)
    assert on_vllm == generations(*arguments, tmp_path / "transformers", backend="transformers", limit=4)
    assert len(set(on_vllm.values())) == 8


def test_two_replicas_ignore_the_generation_config_and_stop_as_transformers_does(lively, tmp_path):
    arguments, stops = (lively, [write_sums(tmp_path / "sums.jsonl")]), list(range(0, 280, 14))
    on_vllm = generations(*arguments, tmp_path / "vllm", backend="vllm", data_parallel_size=2, stop_token_ids=stops)
    assert on_vllm == generations(*arguments, tmp_path / "transformers", stop_token_ids=stops)
    assert {reason for _, reason, _ in on_vllm.values()} == {"stop", "length"}


def save_adapter(base, folder, **config):
    config = LoraConfig(task_type="CAUSAL_LM", r=4, lora_alpha=16, init_lora_weights=False, **config)
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(base), config)
    for name, weight in model.named_parameters():
        weight.data *= 1 + torch.rand_like(weight) * ("magnitude" in name or "modules_to_save" in name)
    model.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("config", "engine"),
    [
        ({"target_modules": "all-linear"}, "vllm"),
        ({"use_dora": True}, "transformers"),
        ({"modules_to_save": ["lm_head"]}, "transformers"),
    ],
)
def test_an_adapter_is_applied_whole_when_vllm_is_asked_for(lively, tmp_path, config, engine):
    adapter, sums = save_adapter(lively, tmp_path / "adapter", **config), [write_sums(tmp_path / "sums.jsonl", 4)]
    on_vllm = generations(adapter, sums, tmp_path / "vllm", backend="vllm")
    assert read_provenance(tmp_path / "vllm").generation.backend == engine
    assert (
        on_vllm == generations(adapter, sums, tmp_path / "transformers") != generations(lively, sums, tmp_path / "base")
    )


def test_tensors_that_vllm_knows_by_no_name_are_refused(lively, tmp_path, monkeypatch):
    """As for a model whose layers have other names in vLLM than in transformers, where the first check passes."""
    weights = save_adapter(lively, tmp_path / "adapter") / "adapter_model.safetensors"
    tensors = {name.replace("layers.1", "text.layers.1"): each.clone() for name, each in load_file(weights).items()}
    save_file(tensors, weights)
    monkeypatch.setattr("tinyv_eval.engines.adapters.beyond_vllm", lambda *_: None)
    with pytest.raises(TinyVError, match="applied only 2 of the 4 layers"):
        generations(weights.parent, [write_sums(tmp_path / "sums.jsonl", 1)], tmp_path / "out", backend="vllm")


@pytest.mark.parametrize(("total_gib", "used_gib", "given_gib"), [(23.5, 6, 15.5), (23.5, 0.5, 18.8), (79, 6, 63.2)])
def test_the_policy_starts_beside_a_local_judge(lively, monkeypatch, total_gib, used_gib, given_gib):
    """vLLM's own check of a GPU's free memory, which its CPU worker does not make, on made-up readings."""
    from vllm.v1.worker.utils import request_memory

    from tinyv_eval.engines import vllm_engine

    def start_on_a_gpu(model, gpu_memory_utilization, **_):
        cache = SimpleNamespace(gpu_memory_utilization=gpu_memory_utilization)
        return SimpleNamespace(llm_engine=request_memory(gpu, cache) / 2**30)

    gpu = SimpleNamespace(device_="cuda:0", total_memory=total_gib * 2**30, free_memory=(total_gib - used_gib) * 2**30)
    settings = LocalModel(str(lively), EvalOptions(backend="vllm")).engine_settings
    monkeypatch.setattr(vllm_engine, "LLM", start_on_a_gpu)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.mem_get_info", lambda device: (gpu.free_memory, gpu.total_memory))
    assert vllm_engine._start(settings, 64) == pytest.approx(given_gib)

"""The recipe for 24 GB in its own precision, generating with transformers."""

import math

import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from gpu.made_up import RIGHT, groups
from gpu.recipes import two_steps
from gpu.sizes import DEVICE
from support.stand_in import write_sums
from support.toy_task import logged
from tinyv_eval import evaluate, read_samples
from tinyv_trl.config.run_settings import Recipe
from tinyv_trl.run.launch import train, trainer_inputs
from tinyv_trl.trainer import TinyVGRPOTrainer

RECIPE = "recommended/1-gpu-24gb"
WITHOUT_ENGINES = {"use_vllm": False, "verifier_setup": "rule_only", "max_completion_length": 8}


@torch.no_grad()
def test_the_trainers_log_probabilities_are_close_to_float32(models, tokenizer, tmp_path, record_property):
    """On a GPU, TRL computes them with a Triton kernel that no CPU has run."""
    texts = [pair.response for pair in groups(1, RIGHT)[0]]
    ids, mask = tokenizer(texts, padding=True, padding_side="right", return_tensors="pt").to(DEVICE).values()
    exact = AutoModelForCausalLM.from_pretrained(models / "small", dtype=torch.float32).to(DEVICE)
    expected = exact(ids, mask).logits[:, :-1].log_softmax(-1).gather(2, ids[:, 1:, None])[..., 0]

    settings = Recipe.read(RECIPE, two_steps(models / "small", tmp_path, **WITHOUT_ENGINES))
    args = settings.arguments()
    trainer = TinyVGRPOTrainer(args=args, **trainer_inputs(settings, args))
    trainer.close()
    found = trainer._get_per_token_logps_and_entropies(trainer.model.eval(), ids, mask, ids.size(1) - 1)[0]
    real = mask[:, 1:].bool()
    gap, spread = (found - expected)[real].abs().mean().item(), expected[real].std().item()
    record_property("1.5B: mean gap of log-probabilities, bf16 against float32", f"{gap:.4f}")
    assert 0 < gap < spread / 5


def test_a_run_trains_validates_resumes_and_is_evaluated(models, tmp_path, record_property):
    sums, run = write_sums(tmp_path / "unseen.jsonl", 2, start=50), tmp_path / "run"
    changes = WITHOUT_ENGINES | {"validation_benchmarks": [sums], "eval_steps": 2, "save_strategy": "steps"}
    train(RECIPE, two_steps(models / "small", tmp_path, **changes, save_steps=1, max_steps=1))
    trainer = train(RECIPE, two_steps(models / "small", tmp_path, **changes, save_steps=1))
    norms = logged(run, "grad_norm")
    record_property(
        "1.5B with LoRA in bf16: gradient norms, with a resume", ", ".join(f"{n:.3g}" for n in norms.values())
    )
    assert list(norms) == [1, 2]
    assert all(0 < norm < math.inf for norm in norms.values())
    assert logged(run, "eval_unseen_problems")[2] == 2
    kinds = {(weight.requires_grad, weight.dtype, weight.device) for weight in trainer.model.parameters()}
    assert kinds == {(False, torch.bfloat16, DEVICE), (True, torch.float32, DEVICE)}
    first, second = (load_file(run / f"checkpoint-{step}/adapter_model.safetensors") for step in (1, 2))
    assert all(first[name].any() and not first[name].equal(second[name]) for name in first if "lora_B" in name)

    evaluate(run / "checkpoint-2", [sums], tmp_path / "eval", backend="transformers", dtype="bfloat16", max_tokens=8)
    assert [0 < sample.tokens <= 8 for sample in read_samples(tmp_path / "eval")] == [True, True]

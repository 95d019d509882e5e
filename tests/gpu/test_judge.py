import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from gpu.made_up import MIXED, groups
from gpu.memory import added_memory, estimate
from gpu.recipes import two_steps
from gpu.sizes import ON_GPU
from support.toy_task import save_judge
from tinyv import Verifier
from tinyv.judge.card import find_card
from tinyv.judge.prompt import PromptEncoder, Triple
from tinyv_trl.config.run_settings import Recipe
from tinyv_trl.planning.hardware import GIB

EVERY_ROW = {"setup": "tinyv_only", "skip_settled": False, "self_test": False, "decoy_check": False}


def test_its_weights_are_on_the_device_and_within_the_estimate(models, tmp_path, record_property, caplog):
    caplog.set_level("INFO", "tinyv")
    pairs = [pair for group in groups(16, MIXED) for pair in group]
    with added_memory() as added, Verifier(model=models / "judge", backend="transformers", **EVERY_ROW) as verifier:
        verdicts = verifier.verify(*zip(*((p.question, p.reference, p.response) for p in pairs), strict=True))
    settings = Recipe.read("recommended/1-gpu-24gb", two_steps(models / "small", tmp_path))
    expected = estimate(settings, AutoConfig.from_pretrained(models / "judge")).gib["judge"]
    record_property("1.5B judge on transformers: GiB, and the estimate", f"{added.gib:.1f}, {expected:.1f}")
    assert f"transformers on the {'GPU' if ON_GPU else 'CPU'}" in caplog.text
    assert {verdict.decided_by for verdict in verdicts} == {"judge"}
    assert None not in {verdict.judge_probability for verdict in verdicts}
    weights = sum(path.stat().st_size for path in (models / "judge").glob("*.safetensors")) / GIB
    assert weights < added.gib < 1.5 * expected


@pytest.fixture(scope="module")
def taught_judge(tmp_path_factory):
    """Tiny, since a random judge gives every answer the same probability."""
    folder = save_judge(tmp_path_factory.mktemp("taught_judge"))
    AutoModelForCausalLM.from_pretrained(folder).to(torch.bfloat16).save_pretrained(rounded := folder / "rounded")
    for path in rounded.iterdir():
        path.replace(folder / path.name)
    return folder


@torch.no_grad()
def in_float32_on_the_cpu(folder, triples):
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    encoder = PromptEncoder(AutoTokenizer.from_pretrained(folder), find_card(str(folder), ask_hub=False)[0], 512)
    verdicts = [encoder.true_ids[0], encoder.false_ids[0]]
    return [
        model(torch.tensor([encoder.encode(each)])).logits[0, -1, verdicts].softmax(0)[0].item() for each in triples
    ]


@pytest.mark.parametrize("backend", ["transformers", "vllm"])
def test_its_probabilities_are_close_to_float32(taught_judge, backend, request, record_property):
    if backend == "vllm":
        request.getfixturevalue("needs_vllm")
    references = ["the sky", "a rose", r"\frac{1}{2}", "7"]
    triples = [Triple("Which?", reference, answer) for reference in references for answer in ("blue", "red")]
    expected = in_float32_on_the_cpu(taught_judge, triples)
    with Verifier(model=taught_judge, backend=backend, kv_cache_gib=0.1, **EVERY_ROW) as verifier:
        questions, references, answers = zip(*triples, strict=True)
        verdicts = verifier.verify(questions, references, [rf"\boxed{{{answer}}}" for answer in answers])
    gap = max(abs(verdict.judge_probability - exact) for verdict, exact in zip(verdicts, expected, strict=True))
    record_property(f"Tiny judge on {backend}: largest gap of P(True) to float32", f"{gap:.4f}")
    assert max(expected) - min(expected) > 0.3
    assert gap < 0.05

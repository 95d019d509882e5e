"""Evaluation of tiny models on transformers."""

import json
import shutil
from dataclasses import replace

import psutil
import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from support.stand_in import write_sums
from support.tiny_models import save_tiny_model, tiny_tokenizer
from tinyv import TinyVError
from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.runtime.storage import write_document
from tinyv_eval import compare, evaluate, load_benchmarks, read_samples, regrade
from tinyv_eval.engines import transformers_engine
from tinyv_eval.engines.local import LocalModel
from tinyv_eval.engines.replicas import replica_environment
from tinyv_eval.report import write_report
from tinyv_eval.settings import EvalOptions

SHORT = {"instruction": "Go.", "max_tokens": 12}


@pytest.fixture(scope="module")
def lively(tmp_path_factory):
    """Weights this large make a random model's output depend on all of its prompt."""
    return save_tiny_model(tmp_path_factory.mktemp("lively"), initializer_range=0.3)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """Right on the first two sums. Like Qwen's base models, it does not declare its template's end of turn."""
    lessons = [(f"What is {n} + {n}? Go.", f"\\boxed{{{min(2 * n, 2)}}}<|im_end|>more") for n in range(4)]
    return save_tiny_model(tmp_path_factory.mktemp("taught"), eos_token="<|endoftext|>", lessons=lessons, steps=120)


@pytest.fixture
def sums(tmp_path):
    return write_sums(tmp_path / "sums.jsonl", 8, start=6)


def responses(folder):
    return {(sample.id, sample.sample): sample.response for sample in read_samples(folder)}


def one_by_one(model, folder, sums, stop_token_ids):
    tokenizer, expected = AutoTokenizer.from_pretrained(folder), {}
    for problem in load_benchmarks([sums], instruction="Go.")["sums"]:
        inputs = tokenizer.apply_chat_template(problem.prompt, add_generation_prompt=True, return_tensors="pt")
        output = model.generate(**inputs, max_new_tokens=12, do_sample=False, eos_token_id=stop_token_ids)
        tokens = [token for token in output[0, inputs["input_ids"].shape[1] :].tolist() if token not in stop_token_ids]
        expected[problem.id, 0] = tokenizer.decode(tokens, skip_special_tokens=True)
    return expected


def as_checkpoint(model, folder, step):
    shutil.copytree(model, folder, dirs_exist_ok=True)
    policy = {"step": step, "instruction": "Go.", "chat_template_kwargs": {}}
    write_document(folder / POLICY_FILE, policy | {"stop_token_ids": tiny_tokenizer().encode("<|im_end|>")})
    return folder


# GPT-2's positions are absolute, so it would show any that the padding had shifted.
@pytest.mark.parametrize("architecture", ["qwen2", "qwen3", "gpt2"])
def test_greedy_batches_equal_generate_whatever_the_generation_config(architecture, sums, tmp_path, out):
    folder = save_tiny_model(tmp_path / "model", architecture, initializer_range=0.3)
    # With this many stop tokens, the rows of a batch end at different times.
    stops = list(range(0, 280, 5))
    expected = one_by_one(AutoModelForCausalLM.from_pretrained(folder), folder, sums, stops)
    GenerationConfig(do_sample=True, top_k=3, repetition_penalty=50.0, max_new_tokens=2).save_pretrained(folder)
    evaluate(folder, [sums], out, stop_token_ids=stops, **SHORT)
    assert responses(out) == expected
    assert architecture == "gpt2" or len({sample.tokens for sample in read_samples(out)}) > 1


def test_a_response_ends_at_the_templates_end_of_turn(taught, tmp_path, out):
    results = evaluate(taught, [write_sums(tmp_path / "sums.jsonl", 4)], out, **SHORT)
    assert results["generation"]["stop_token_ids"] == tiny_tokenizer().encode("<|endoftext|><|im_end|>")
    assert (results["macro_average"]["accuracy"], results["macro_average"]["cut_off"]) == (0.5, 0)
    assert responses(out)["p1", 0] == "\\boxed{2}"


def test_responses_stay_within_the_context(sums, tmp_path, out):
    model = save_tiny_model(tmp_path / "model", max_position_embeddings=28, initializer_range=0.3)
    results = evaluate(model, [sums], out, instruction="Go.")
    # The prompts have 26 tokens with one-digit numbers, and 28 with two.
    assert {(each.finish_reason, each.tokens) for each in read_samples(out)} == {
        ("length", 2),
        ("prompt_too_long", None),
    }
    assert results["macro_average"]["ungraded"] == 0.5
    assert "up to 2 tokens (no room for 4096)" in (out / "results.md").read_text()


def test_sampling_depends_on_the_seed_alone(lively, sums, tmp_path):
    def sampled(name, **options):
        evaluate(lively, [sums], tmp_path / name, samples=3, temperature=1.0, **SHORT, **options)
        return responses(tmp_path / name)

    first = sampled("first")
    assert len(set(first.values())) == 24
    assert sampled("small batches", batch_size=5) == first != sampled("other seed", seed=1)


def test_tokens_are_drawn_by_temperature_and_top_p(lively):
    settings = replace(LocalModel(str(lively), EvalOptions()).generation, temperature=0.5)
    logits, draws = torch.tensor([1.0, 4.0, 2.0]).log().expand(210, 3), [(n + 0.5) / 210 for n in range(210)]
    assert transformers_engine.choose_tokens(logits, settings, draws).bincount().tolist() == [10, 160, 40]
    nucleus = transformers_engine.choose_tokens(logits, replace(settings, top_p=0.9), draws)
    assert nucleus.bincount().tolist() == [0, 168, 42]


def test_an_interrupted_evaluation_runs_only_its_unfinished_batches(lively, sums, tmp_path, out, monkeypatch):
    whole = evaluate(lively, [sums], tmp_path / "whole", batch_size=3, **SHORT)
    decode, batches = transformers_engine._decode, []

    def interrupted_once(model, settings, batch):
        batches.append([job.position for job in batch])
        for reply in decode(model, settings, batch):
            yield reply
            if len(batches) == 2:
                raise KeyboardInterrupt

    monkeypatch.setattr(transformers_engine, "_decode", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        evaluate(lively, [sums], out, batch_size=3, **SHORT)
    assert evaluate(lively, [sums], out, batch_size=3, **SHORT) == whole
    assert (len(batches), batches[2]) == (4, batches[1])
    assert responses(out) == responses(tmp_path / "whole")


def test_a_lora_adapter_is_applied_to_its_base(lively, sums, tmp_path, out):
    base = AutoModelForCausalLM.from_pretrained(lively)
    stops = [base.config.eos_token_id]
    plain = one_by_one(base, lively, sums, stops)
    adapted = get_peft_model(base, LoraConfig(task_type="CAUSAL_LM", lora_alpha=32, init_lora_weights=False))
    adapted.save_pretrained(tmp_path / "adapter")
    assert evaluate(tmp_path / "adapter", [sums], out, **SHORT)["model"]["base"] == str(lively)
    assert responses(out) == one_by_one(adapted, lively, sums, stops) != plain


def test_other_weights_in_the_same_place_are_refused_and_a_copy_is_not(lively, tiny_model, sums, tmp_path, out):
    results = evaluate(shutil.copytree(lively, tmp_path / "model"), [sums], out, **SHORT)
    assert evaluate(lively, [sums], out, **SHORT) == results
    with pytest.raises(TinyVError, match=r"the weights of .* are others"):
        evaluate(shutil.copytree(tiny_model, tmp_path / "model", dirs_exist_ok=True), [sums], out, **SHORT)


def test_a_runs_folder_gives_a_curve_with_the_prompt_of_its_training(lively, taught, tmp_path, out):
    run, sums = tmp_path / "run", write_sums(tmp_path / "sums.jsonl", 4)
    as_checkpoint(lively, run / "checkpoint-2", 2)
    as_checkpoint(taught, run / "checkpoint-10", 10)
    (run / "checkpoint-11").mkdir()

    def curve(results):
        return {point["step"]: point["benchmarks"]["sums"]["accuracy"] for point in results["curve"]}

    assert curve(evaluate(run, [sums], out, max_tokens=12)) == {2: 0, 10: 0.5}
    shutil.rmtree(run / "checkpoint-2")
    as_checkpoint(taught, run, 12)
    with pytest.raises(TinyVError, match="max_tokens was 12, and is now 11"):
        evaluate(run, [sums], out, max_tokens=11)
    results = evaluate(run, [sums], out, max_tokens=12)
    assert curve(results) == curve(regrade(out)) == {2: 0, 10: 0.5, 12: 0.5}
    assert results["first_prompt"] == "<|im_start|>user\nWhat is 0 + 0? Go.<|im_end|>\n<|im_start|>assistant\n"
    assert results["generation"]["stop_token_ids"] == tiny_tokenizer().encode("<|im_end|>")
    assert json.loads((out / "results.json").read_text())["model"]["step"] == 12
    assert compare(out / "checkpoint-2", out)["benchmarks"]["sums"]["accuracy"]["difference"] == 0.5
    assert evaluate(run, [sums], tmp_path / "last", max_tokens=12, checkpoints="last")["model"]["step"] == 12
    with pytest.raises(TinyVError, match="curve of another run"):
        evaluate(as_checkpoint(lively, tmp_path / "other/checkpoint-15", 15).parent, [sums], out, max_tokens=12)
    with pytest.raises(TinyVError, match="holds a model"):
        evaluate(run, [sums], run)
    assert "out, accuracy, step 12: 50.0%" in write_report([out], tmp_path / "report.html").read_text()


def test_a_run_that_was_rewound_or_begun_again_does_not_get_the_old_ones_score(lively, sums, tmp_path, out):
    run = as_checkpoint(lively, tmp_path / "run/checkpoint-10", 10).parent
    evaluate(run, [sums], out, limit=1, max_tokens=2)
    shutil.rmtree(run)
    as_checkpoint(lively, run / "checkpoint-3", 3)
    with pytest.raises(TinyVError, match=r"goes on to step 10, but .* ends at step 3"):
        evaluate(run, [sums], out, limit=1, max_tokens=2)


def test_data_parallel_replicas_give_the_same_responses_and_end(lively, sums, tmp_path, out):
    evaluate(lively, [sums], tmp_path / "alone", **SHORT)
    before = set(psutil.Process().children())
    evaluate(lively, [sums], out, data_parallel_size=2, **SHORT)
    assert responses(out) == responses(tmp_path / "alone")
    assert set(psutil.Process().children()) <= before


def test_each_replica_sees_its_own_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    monkeypatch.setenv("RANK", "0")
    first, second = replica_environment(0, 2), replica_environment(1, 2)
    assert (first["CUDA_VISIBLE_DEVICES"], second["CUDA_VISIBLE_DEVICES"]) == ("4,5", "6,7")
    assert "RANK" not in first


@pytest.mark.parametrize(
    ("missing", "message"), [("model.safetensors", "holds no weights"), ("chat_template.jinja", "no chat template")]
)
def test_a_model_that_lacks_a_part(lively, sums, tmp_path, out, missing, message):
    (shutil.copytree(lively, tmp_path / "model") / missing).unlink()
    with pytest.raises(TinyVError, match=message):
        evaluate(tmp_path / "model", [sums], out)


def test_what_the_chat_template_refuses_is_named(lively, sums, out):
    with pytest.raises(TinyVError, match=r"chat template refused.*tokenize"):
        evaluate(str(lively), [str(sums)], out, chat_template_kwargs={"tokenize": True}, **SHORT)


def test_damaged_or_incomplete_weights_are_not_evaluated(lively, sums, tmp_path, out):
    weights = shutil.copytree(lively, tmp_path / "model") / "model.safetensors"
    save_file({name: tensor.clone() for name, tensor in load_file(weights).items() if "norm" not in name}, weights)
    with pytest.raises(TinyVError, match="lacks 5 of its tensors"):
        evaluate(weights.parent, [sums], out)
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(TinyVError, match="are damaged"):
        evaluate(weights.parent, [sums], out)

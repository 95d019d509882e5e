"""Real vLLM, for the policy's rollouts and for the judge."""

import os
import subprocess
import sys

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from support.dead_groups import UPDATE, coloured
from support.launching import ROOT, free_port, job, launch, reports
from support.processes import wait_until
from support.tiny_models import save_tiny_model
from support.toy_task import SETTINGS, logged, problems, save_policy, save_problems
from tinyv import Verifier
from tinyv.judge.card import JudgeCard
from tinyv.judge.self_test import SELF_TEST_PAIRS
from tinyv.runtime.chat_server import ChatServer, ServerError
from tinyv.runtime.run_folder import checkpoints, read_verdicts
from tinyv.runtime.storage import append_records
from tinyv_eval import evaluate, read_samples
from tinyv_eval.audit import audit


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return save_policy(tmp_path_factory.mktemp("policy"), longest_prompt=140)


def log_probabilities(folder, prompt, response):
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    start = tokenizer.apply_chat_template([{"role": "user", "content": prompt}], add_generation_prompt=True)[
        "input_ids"
    ]
    ids = torch.tensor([start + tokenizer.encode(response)])
    return model(ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])[len(start) - 1 :]


@pytest.mark.parametrize(("config", "ranks"), [("single_gpu", 1), ("zero3", 2)])
def test_the_smoke_recipe_with_vllm_for_rollouts_and_judge(config, ranks, policy, toy_judge, paper_data, tmp_path):
    run = tmp_path / "run"
    settings = {
        "config": "recipes/smoke/bigmath.yaml",
        "model_name_or_path": policy,
        "verifier_model": toy_judge,
        "use_vllm": True,
        "verifier_backend": "vllm",
        "verifier_kv_cache_gib": 0.1,
        "verifier_self_test": False,
        "max_prompt_length": 150,
        "max_completion_length": 10,
        "learning_rate": 1e-3,
        "max_steps": 4,
        "save_steps": 3,
        "validation_benchmarks": save_problems(tmp_path / "sky.jsonl", problems(3)),
        "eval_steps": 2,
        "output_dir": run,
    }
    jobs = [job(settings, kill_judge=2)]
    if ranks == 1:
        quick = settings | {"verifier_setup": "rule_only", "max_steps": 1, "shuffle_dataset": False}
        jobs += [
            job(quick | {"seed": seed, "output_dir": tmp_path / name})
            for name, seed in zip("abc", [1, 1, 2], strict=True)
        ]
    launch(config, ranks, jobs, tmp_path / "log")
    assert [report["exit_code"] for report in reports(run)] == [0] * ranks, (tmp_path / "log").read_text()[-4000:]
    assert "vllm on the CPU" in (tmp_path / "log").read_text()

    # Killing the judge lost nothing.
    rows = list(read_verdicts(run))
    assert len(rows) == 4 * 16
    assert {row["step"] for row in rows if row["decided_by"] == "judge"} == {0, 1, 2, 3}
    assert all(row["reward"] is not None for row in rows)
    assert sum(logged(run, "tinyv/judge_restarts").values()) == 1
    assert logged(run, "eval_sky_problems") == {2: 3, 4: 3}

    # vLLM's log-probabilities are the trained model's, which are far from the first model's.
    assert max(logged(run, "sampling/sampling_logp_difference/max").values()) < 0.01
    last = [(row["question"], row["response"]) for row in rows[-4:]]
    moved = [log_probabilities(run / "checkpoint-3", *row) - log_probabilities(policy, *row) for row in last]
    assert max(change.abs().max() for change in moved) > 0.1

    if ranks == 1:
        first, same_seed, other_seed = ([row["response"] for row in read_verdicts(tmp_path / name)] for name in "abc")
        assert first == same_seed != other_seed


@pytest.fixture
def vllm_server(toy_judge, tmp_path, monkeypatch):
    # The command looks up its version under the name vllm, and the CPU build is installed under another.
    (tmp_path / "vllm-0.32.0.dist-info").mkdir()
    (tmp_path / "vllm-0.32.0.dist-info/METADATA").write_text("Name: vllm\nVersion: 0.32.0+cpu\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    port = free_port()
    command = [
        *(sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", toy_judge, "--served-model-name", "judge"),
        *("--host", "127.0.0.1", "--port", port, "--dtype", "float32", "--enforce-eager", "--max-model-len", 512),
    ]
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(list(map(str, command)), stdout=log, stderr=log) as server,
    ):
        url = f"http://127.0.0.1:{port}/v1"

        def is_up():
            assert server.poll() is None, (tmp_path / "log").read_text()[-4000:]
            try:
                return ChatServer(url).models()
            except ServerError:
                return False

        yield url, is_up
        server.terminate()


def test_the_three_back_ends_agree(toy_judge, vllm_server, tmp_path):
    url, is_up = vllm_server
    references = ["the sky", "a rose", r"\frac{1}{2}", "7"]
    answers = ["blue", "red", "blue<|im_end|>"]
    rows = [("Which?", reference, rf"\boxed{{{answer}}}") for reference in references for answer in answers]
    probabilities = {}
    for backend in ("transformers", "vllm", "server"):
        if backend == "server":
            wait_until(is_up)
        where = {"url": url} if backend == "server" else {"backend": backend, "kv_cache_gib": 0.1}
        with Verifier(model=toy_judge, setup="tinyv_only", skip_settled=False, self_test=False, **where) as verifier:
            probabilities[backend] = [
                verdict.judge_probability for verdict in verifier.verify(*zip(*rows, strict=True))
            ]
    assert sum(0.05 < probability < 0.95 for probability in probabilities["transformers"]) >= 8
    assert probabilities["vllm"] == pytest.approx(probabilities["transformers"], abs=0.01)
    assert probabilities["server"] == pytest.approx(probabilities["transformers"], abs=0.01)

    # The same server, for an audit and an evaluation.
    file = tmp_path / "rows.jsonl"
    append_records(file, [dict(zip(("question", "reference", "response"), row, strict=True)) for row in rows])
    summary = audit(file, tmp_path / "audit", judge=[[str(toy_judge), url]], verifier_self_test=False)
    assert summary["complete"] and summary["rejected"] == len(rows)
    scores = evaluate("judge", [str(file)], tmp_path / "eval", url=url, max_tokens=4, instruction="")["macro_average"]
    assert scores["ungraded"] == 0
    assert all(sample.tokens for sample in read_samples(tmp_path / "eval"))


def test_a_think_judge_generates_on_vllm(tmp_path):
    replies = {"a": "<think>False?</think>True", "b": "True. Answer: False", "c": "True. " * 9}
    lessons = [(f"r:{answer}", reply) for answer, reply in replies.items()]
    # After an unreadable reply the judge is tried on this pair.
    control = SELF_TEST_PAIRS[0][0]
    save_tiny_model(tmp_path, "qwen3", lessons=[*lessons, (f"{control.reference}:{control.answer}", "True")])
    JudgeCard("{{GROUND_TRUTH_ANSWER}}:{{MODEL_ANSWER}}", think=True, reply_tokens=16).save(tmp_path)
    with Verifier(model=tmp_path, backend="vllm", kv_cache_gib=0.1, skip_settled=False, self_test=False) as verifier:
        verdicts = verifier.verify(["q"] * 3, ["r"] * 3, [rf"\boxed{{{answer}}}" for answer in replies])
        assert [verdict.reward for verdict in verdicts] == [1, 0, 0]
        assert verifier.counts["unreadable"] == 1


def test_training_validation_and_evaluation_give_vllm_the_same_tokens(tmp_path):
    command = [sys.executable, "-m", "support.one_prompt", str(tmp_path)]
    done = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-6000:]
    assert (tmp_path / "base/eval/results.json").is_file()


def test_dynamic_sampling_on_two_ranks_survives_a_kill(toy_policy, tmp_path):
    settings = SETTINGS | UPDATE | {"use_vllm": True, "use_cpu": False, "bf16": False, "dynamic_sampling": True}
    settings |= {
        "model_name_or_path": toy_policy,
        "dataset_name": save_problems(tmp_path / "rows.jsonl", coloured("bggg bggg bgg")),
        "shuffle_dataset": True,
        # An odd number of groups, so that one is split between the ranks.
        "prompts_per_rollout": 3,
        "rows_per_update": 12,
        "max_steps": 4,
        "save_strategy": "steps",
        "save_steps": 2,
    }
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    jobs = [job(settings | {"output_dir": whole}), job(settings | {"output_dir": killed}, die=3)]
    launch("zero2", 2, jobs, tmp_path / "log", succeeds=False)
    assert list(checkpoints(killed)) == [2], (tmp_path / "log").read_text()[-4000:]
    launch("zero2", 2, [job(settings | {"output_dir": killed})], tmp_path / "log")

    assert list(read_verdicts(killed)) == list(read_verdicts(whole))
    assert (killed / "model.safetensors").read_bytes() == (whole / "model.safetensors").read_bytes()
    assert min(logged(killed, "tinyv/sampling_rounds").values()) > 1
    trained = [row for row in read_verdicts(killed) if row["advantage"] is not None]
    assert len(trained) == 4 * 12
    assert all(row["reference"] == "blue" and row["advantage"] for row in trained)
    # The rows reached other ranks with their own log-probabilities.
    assert max(logged(killed, "sampling/sampling_logp_difference/max").values()) < 0.01

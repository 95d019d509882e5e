"""Real vLLM, for the policy's rollouts and for the judge."""

import random
import re
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from support.dead_groups import UPDATE, coloured
from support.launching import ROOT, assert_finished, job, launch, reports
from support.tiny_models import save_tiny_model
from support.toy_task import BLUE, SETTINGS, logged, problems, save_policy, save_problems, verdicts
from tinyv import Verifier
from tinyv.judge.card import JudgeCard
from tinyv.judge.self_test import SELF_TEST_PAIRS
from tinyv.runtime.run_folder import checkpoints
from tinyv.stop_strings import StopStrings
from tinyv_trl.rollout.stopping import Stopping

GAP = "sampling/sampling_logp_difference/max"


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


def assert_sound_engine(run, generations=None):
    """It got the trainer's weights once for each rollout, and slept whenever the trainer needed the memory."""
    for report in reports(run):
        events, errors = " ".join(report["engine"]["events"]), report["engine"]["weight_errors"]
        rounds = "(generate grade )*(generate )?sleep( grade)?"
        # A resumed run may begin with carried groups alone.
        assert re.fullmatch(rf"sleep( train)?( wake:weights sync wake:kv_cache {rounds}( train)?)+", events)
        assert errors == [0] * (generations or len(errors))


def test_the_smoke_recipe_on_the_papers_engine_with_a_judge_on_vllm(policy, toy_judge, paper_data, tmp_path):
    """ZeRO-3, and one sleeping engine split over both ranks."""
    run = tmp_path / "run"
    settings = {
        "config": "recipes/smoke/bigmath.yaml",
        "model_name_or_path": policy,
        "verifier_model": toy_judge,
        "use_vllm": True,
        "vllm_tensor_parallel_size": 2,
        "vllm_enable_sleep_mode": True,
        "verifier_backend": "vllm",
        "verifier_kv_cache_gib": 0.1,
        "verifier_self_test": False,
        # The toy judge goes by the answer alone.
        "verifier_decoy_check": False,
        "max_prompt_length": 150,
        "max_completion_length": 10,
        "learning_rate": 1e-3,
        "max_steps": 4,
        "save_steps": 3,
        "validation_benchmarks": save_problems(tmp_path / "sky.jsonl", problems(3)),
        "validation_temperature": 1,
        "eval_on_start": True,
        "eval_steps": 2,
        "output_dir": run,
    }
    launch("zero3", 2, [job(settings, kill_judge=2)], tmp_path / "log")
    assert_finished(run, 2, tmp_path / "log")
    assert "vllm on the CPU" in (tmp_path / "log").read_text()

    # Killing the judge lost nothing.
    rows = verdicts(run)
    assert len(rows) == 4 * 16
    assert {row["step"] for row in rows if row["decided_by"] == "judge"} == {0, 1, 2, 3}
    assert all(row["reward"] is not None for row in rows)
    assert sum(logged(run, "tinyv/judge_restarts").values()) == 1
    assert logged(run, "eval_sky_problems") == {0: 3, 2: 3, 4: 3}

    assert_sound_engine(run, generations=4 + 3)
    # The halves of an engine that drew different tokens would compute nonsense together.
    first, second = (report["engine"]["request_seeds"] for report in reports(run))
    assert first == second and len(set(first)) == 7

    # vLLM's log-probabilities are the trained model's, which are far from the first model's.
    assert max(logged(run, GAP).values()) < 0.01
    last = [(row["question"], row["response"]) for row in rows[-4:]]
    moved = [log_probabilities(run / "checkpoint-3", *row) - log_probabilities(policy, *row) for row in last]
    assert max(change.abs().max() for change in moved) > 0.1


@pytest.fixture(scope="module")
def lora_runs(toy_policy, tmp_path_factory):
    """Of the recipe for one GPU, in bfloat16 on both sides."""
    folder = tmp_path_factory.mktemp("lora")
    data = save_problems(folder / "rows.jsonl", coloured("bbbb"))
    settings = {"config": "recipes/recommended/1-gpu-24gb.yaml"} | SETTINGS
    settings |= {"model_name_or_path": toy_policy, "dataset_name": data, "validation_benchmarks": data}
    settings |= {"use_vllm": True, "verifier_setup": "rule_only", "verifier_model": None, "learning_rate": 1e-3}
    settings |= {
        "max_prompt_length": 50,
        "vllm_max_model_length": 64,
        "decontaminate": False,
        "eval_steps": 2,
        "save_steps": 2,
    }
    # No answer is green, so the first checkpoint stays the best.
    best = {"validation_benchmarks": save_problems(folder / "green.jsonl", coloured("g")), "seed": 2}
    # An engine that does not sleep keeps its weights.
    best |= {"load_best_model_at_end": True, "vllm_enable_sleep_mode": False}
    jobs = [
        job(settings | {"output_dir": folder / "whole"}),
        job(settings | {"output_dir": folder / "resumed"}, sigterm=0),
        job(settings | {"output_dir": folder / "resumed"}),
        job(settings | best | {"output_dir": folder / "best"}, validate_afterwards=True),
    ]
    jobs = [each | {"vllm_dtype": "bfloat16"} for each in jobs]

    # In the same launch, with the plain settings and in float32.
    plain = SETTINGS | {"use_vllm": True, "verifier_setup": "rule_only", "dataset_name": data, "max_steps": 2}
    filtered = plain | {"model_name_or_path": toy_policy, "top_k": 10, "top_p": 0.9, "min_p": 0.01, "temperature": 2}
    filtered |= {"validation_benchmarks": data, "decontaminate": False, "validation_max_completion_length": 4}
    lessons = [(row["problem"], reply) for row in coloured("bb") for reply in (BLUE, "so" * 70)]
    looping = plain | {"model_name_or_path": save_tiny_model(folder / "looping", lessons=lessons, steps=80)}
    looping |= {"stop_repetition": True, "max_completion_length": 130, "temperature": 0.5, "shuffle_dataset": False}
    jobs += [
        job(filtered | {"output_dir": folder / "greedy"}),
        job(filtered | {"output_dir": folder / "sampled", "validation_temperature": 1, "validation_samples": 2}),
        job(filtered | {"output_dir": folder / "unused"}, command="check", output_dir=str(folder / "checked")),
        job(looping | {"output_dir": folder / "looped"}),
    ]
    launch("single_gpu", 1, jobs, folder / "log")
    for name in ("whole", "resumed", "best", "greedy", "sampled", "checked", "looped"):
        assert_finished(folder / name, 1, folder / "log")
    return folder


@pytest.mark.parametrize("name", ["greedy", "sampled"])
def test_validation_works_on_an_engine_that_filters_its_samples_and_has_its_own_limit(lora_runs, name):
    assert logged(lora_runs / name, "eval_rows_cut_off") == {2: 1}
    assert max(row["tokens"] for row in verdicts(lora_runs / name)) > 4
    # Over the whole vocabulary, the trainer's log-probabilities would be far lower than vLLM's.
    assert max(logged(lora_runs / name, GAP).values()) < 0.05


def test_vllm_ends_a_loop_where_our_rule_does(lora_runs):
    rows = verdicts(lora_runs / "looped")
    looped = [row for row in rows if row["response"] == "so" * 50]
    assert looped and all(row["cut_off"] and row["tokens"] == 100 for row in looped)
    assert logged(lora_runs / "looped", "tinyv/looped") == {1: len(looped) / len(rows)}

    from vllm.sampling_params import RepetitionDetectionParams
    from vllm.v1.core.sched.utils import check_sequence_repetition

    draws, ours = random.Random(0), Stopping({0}, StopStrings([], None), copies=3)
    texts = [draws.choices([1, 2], k=draws.randint(1, 220)) * 5 for _ in range(300)]
    texts = [[3, *ids[: draws.randint(1, len(ids))]] for ids in texts]
    theirs = [check_sequence_repetition(ids, RepetitionDetectionParams(**ours.loops_for_vllm())) for ids in texts]
    assert list(map(ours.in_loop, texts)) == theirs and 30 < sum(theirs) < 270


def test_an_adapter_reaches_vllm_rounded_once_and_the_loss_corrects_for_it(lora_runs):
    run = lora_runs / "whole"
    # Merging into the base and unmerging would leave rounding errors in it.
    assert len(set(reports(run)[0]["engine"]["base_weights"])) == 1
    assert_sound_engine(run, generations=2 + 3)
    adapter = load_file(run / "adapter_model.safetensors")
    assert all(weight.dtype == torch.float32 and weight.any() for weight in adapter.values())
    assert 0 < max(logged(run, GAP).values()) < 0.2
    weights = [logged(run, f"sampling/importance_sampling_ratio/{end}").values() for end in ("min", "max")]
    assert 0.8 < min(weights[0]) < 1 < max(weights[1]) < 1.25


def test_the_seed_reaches_vllm_and_a_resume_is_exact(lora_runs):
    whole, resumed, other_seed = (lora_runs / name for name in ("whole", "resumed", "best"))
    assert verdicts(resumed) == verdicts(whole)
    assert (resumed / "adapter_model.safetensors").read_bytes() == (whole / "adapter_model.safetensors").read_bytes()
    assert_sound_engine(resumed, generations=1 + 2)
    first_rollouts = [[row["response"] for row in verdicts(run) if row["step"] == 0] for run in (whole, other_seed)]
    assert first_rollouts[0] != first_rollouts[1]


def test_the_best_model_is_the_one_that_is_validated_afterwards(lora_runs):
    run = lora_runs / "best"
    first, last, saved = (load_file(each / "adapter_model.safetensors") for each in (*checkpoints(run).values(), run))
    assert all(saved[name].equal(first[name]) and not saved[name].equal(last[name]) for name in saved)
    assert reports(run)[0]["engine"]["weight_errors"] == [0] * (2 + 3 + 1)


def test_a_think_judge_generates_on_vllm(tmp_path):
    replies = {"a": "<think>False?</think>True", "b": "True. Answer: False", "c": "True. " * 9}
    lessons = [(f"r:{answer}", reply) for answer, reply in replies.items()]
    # After an unreadable reply the judge is tried on this pair.
    control = SELF_TEST_PAIRS[0][0]
    save_tiny_model(tmp_path, "qwen3", lessons=[*lessons, (f"{control.reference}:{control.answer}", "True")])
    JudgeCard("{{GROUND_TRUTH_ANSWER}}:{{MODEL_ANSWER}}", think=True, reply_tokens=16).save(tmp_path)
    with Verifier(
        model=tmp_path, backend="vllm", kv_cache_gib=0.1, skip_settled=False, self_test=False, decoy_check=False
    ) as verifier:
        verdicts = verifier.verify(["q"] * 3, ["r"] * 3, [rf"\boxed{{{answer}}}" for answer in replies])
        assert [verdict.reward for verdict in verdicts] == [1, 0, 0]
        assert verifier.counts["unreadable"] == 1


def test_training_validation_and_evaluation_give_vllm_the_same_tokens(tmp_path):
    command = [sys.executable, "-m", "support.one_prompt", str(tmp_path)]
    done = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-6000:]
    assert (tmp_path / "base/eval/results.json").is_file()


def test_dynamic_and_adaptive_sampling_on_two_ranks_survive_a_kill(toy_policy, tmp_path):
    settings = SETTINGS | UPDATE | {"use_vllm": True, "use_cpu": False, "bf16": False, "dynamic_sampling": True}
    settings |= {
        "model_name_or_path": toy_policy,
        "dataset_name": save_problems(tmp_path / "rows.jsonl", coloured("ggg bbbbbbbbbbbb gggbg")),
        "adaptive_sampling": True,
        "max_tokens_per_micro_batch": 100,
        "vllm_enable_sleep_mode": True,
        # An odd number of groups, so that one is split between the ranks.
        "prompts_per_rollout": 3,
        "rows_per_update": 12,
        "max_steps": 4,
        "save_strategy": "steps",
        "save_steps": 1,
    }
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    jobs = [job(settings | {"output_dir": whole}), job(settings | {"output_dir": killed}, die=1)]
    launch("zero2", 2, jobs, tmp_path / "log", succeeds=False)
    assert list(checkpoints(killed)) == [1], (tmp_path / "log").read_text()[-4000:]
    launch("zero2", 2, [job(settings | {"output_dir": killed})], tmp_path / "log")

    assert verdicts(killed) == verdicts(whole)
    assert (killed / "model.safetensors").read_bytes() == (whole / "model.safetensors").read_bytes()
    assert max(logged(killed, "tinyv/sampling_rounds").values()) > 1
    trained = [row for row in verdicts(killed) if row["advantage"] or (row.get("carried") and row["step"] < 3)]
    assert len(trained) == 12 * sum(logged(killed, "tinyv/rollout_filled").values())
    assert all(row["reference"] == "blue" for row in trained)
    # The rows reached other ranks with their own log-probabilities, and the checkpoint held some that had aged.
    gaps, carried = logged(killed, GAP), logged(killed, "tinyv/groups_carried")
    assert carried[1] == 3
    assert gaps[1] < 1e-3 < gaps[2] < 1
    assert reports(killed)[0]["engine"]["most_sequences"] == 4 * 12 // 2
    assert_sound_engine(killed)

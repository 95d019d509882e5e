"""The shipped accelerate configs on two CPU ranks, with real DeepSpeed. A launch is slow, so its tests share it.

The cases cover every pair of settings. `make test-matrix` runs every combination.
"""

import itertools
import os

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from support.fake_server import FakeServer
from support.launching import assert_finished, finish, free_port, job, launch, reports, start
from support.stock import BUDGET, LOSSES, assert_same_update, history
from support.tiny_models import save_tiny_model
from support.toy_task import SETTINGS, blue_is_right, logged, problems, save_problems, verdicts
from tinyv.runtime.run_folder import checkpoints
from tinyv.runtime.storage import read_document

WHOLE_MATRIX = bool(os.environ.get("TINYV_TEST_MATRIX"))
SHARDING = ["zero2", "zero3", "zero3_offload", "fsdp2"]
METHODS = {"full": {}, "lora": {"use_peft": True, "lora_target_modules": "all-linear", "learning_rate": 3e-3}}
ROLLOUTS = {
    "plain": {},
    "cheap": {"dynamic_sampling": True, "adaptive_sampling": True, "max_tokens_per_micro_batch": 70},
}
# Rows are skipped without a KL term, and one rank at a time then has none with a gradient, and then neither.
TERMS = {"skipping": {}, "KL": {"beta": 0.5}, "corrected": {"corrects": True}, "both": {"beta": 0.5, "corrects": True}}
PACKINGS = {"rows": {}, "tokens": BUDGET}


def cases(*factors):
    """Each next case is the one that covers the most pairs which none has covered yet."""
    every = list(itertools.product(*factors))
    if WHOLE_MATRIX:
        return every
    pairs = {case: set(itertools.combinations(enumerate(case), 2)) for case in every}
    missing, chosen = set().union(*pairs.values()), []
    while missing:
        chosen.append(max(every, key=lambda case: len(pairs[case] & missing)))
        missing -= pairs[chosen[-1]]
    return sorted(chosen)


RESUMES = cases(["ddp", *SHARDING], METHODS, ROLLOUTS)
# One loss for each kind of divisor is enough for pairs, as each of the eight is compared on one rank.
UPDATES = cases(
    ["ddp", "zero2", "zero3", "fsdp2"],
    *((LOSSES, TERMS) if WHOLE_MATRIX else (["dapo", "grpo", "bnpo"], ["skipping", "both"])),
    PACKINGS,
)


@pytest.fixture(scope="module")
def settings(toy_policy, tmp_path_factory):
    # A rollout's first group is rank 0's, and its second rank 1's, which the rule settles or has no judge for.
    rows = [row | {"data_source": ["judged", "ruled"][number % 2]} for number, row in enumerate(problems(4))]
    rows[1]["answer"] = rows[3]["answer"] = "blue"
    judge = FakeServer(blue_is_right)
    yield SETTINGS | {
        "model_name_or_path": toy_policy,
        "dataset_name": save_problems(tmp_path_factory.mktemp("data") / "train.jsonl", rows),
        "verifier_url": judge.url,
        "per_device_train_batch_size": 1,
        "save_steps": 2,
    }
    judge.close()


def weights(run):
    (path,) = run.glob("*.safetensors")
    return load_file(path)


def assert_same_run(resumed, whole, tolerance=0):
    assert verdicts(resumed) == verdicts(whole)
    torch.testing.assert_close(weights(resumed), weights(whole), rtol=0, atol=tolerance)


def resuming_jobs(config, settings, toy_judge, folder):
    # Whichever colour the policy prefers, one of the first two is right.
    colours = [{"problem": "Q0?", "answer": answer} for answer in ("blue", "red", "green")]
    validation = save_problems(folder / "colours.jsonl", colours)
    settings = settings | {"verifier_sources": "judged", "shuffle_dataset": False, "beta": 0.01}
    settings |= {"validation_benchmarks": validation, "eval_steps": 2, "eval_on_start": True, "decontaminate": False}
    settings |= {"per_device_eval_batch_size": 1, "gradient_checkpointing": True, "max_grad_norm": 0.5}
    for _, method, rollouts in (case for case in RESUMES if case[0] == config):
        own, name = settings | METHODS[method] | ROLLOUTS[rollouts], f"{method}-{rollouts}"
        yield job(own | {"output_dir": folder / f"{name}-whole"})
        yield job(own | {"output_dir": folder / name}, sigterm=0)
        yield job(own | {"output_dir": folder / name})
    if config == "zero3":
        # A judge with weights of its own, which ZeRO-3 must leave whole. And the paper's precision.
        local = {"verifier_url": None, "verifier_model": toy_judge, "verifier_self_test": False, "bf16": True}
        yield job(settings | local | {"output_dir": folder / "local"})


def updating_jobs(config, settings, folder):
    policy, runs = str(save_tiny_model(folder / "random")), {}
    machine = {"use_cpu": settings["use_cpu"], "ddp_backend": "gloo", "gradient_checkpointing": config == "zero3"}
    for _, loss, terms, packing in (case for case in UPDATES if case[0] == config):
        shared = machine | LOSSES[loss] | TERMS[terms] | {"max_steps": 6 if terms == "skipping" else 2}
        runs |= {f"{loss}-{terms}": (shared, None), f"{loss}-{terms}-{packing}": (shared, PACKINGS[packing])}
    return [{"flags": [], "on_fixed_samples": [policy, str(folder / name), *run]} for name, run in runs.items()]


def accumulating_jobs(config, settings, folder):
    """A step of 8 micro-batches as the libraries sum them, which leaves the weights alone, and a resume for another."""
    settings = settings | {"bf16": True, "beta": 0.01, "learning_rate": 0, "output_dir": folder / "bf16"}
    settings |= {"verifier_setup": "rule_only", "verifier_url": None, "prompts_per_rollout": 4, "rows_per_update": 16}
    if config in SHARDING:
        yield job(settings | {"max_steps": 1}, uneven_gradients=True, default_accumulation=True)
        yield job(settings | {"max_steps": 2}, uneven_gradients=True)


@pytest.fixture(scope="module")
def launched(settings, toy_judge, tmp_path_factory):
    """`launched(config, name)` is a finished run's folder. The first call for a config runs all its jobs."""
    folders = {}

    def finished(config, name):
        if config not in folders:
            folder = folders[config] = tmp_path_factory.mktemp(config)
            ours = settings | {"use_cpu": "zero" not in config, "bf16": False}
            jobs = [
                *resuming_jobs(config, ours, toy_judge, folder),
                *updating_jobs(config, ours, folder),
                *accumulating_jobs(config, ours, folder),
            ]
            launch(config, 2, jobs, folder / "log")
        if name != ".":
            assert_finished(folders[config] / name, 2, folders[config] / "log")
        return folders[config] / name

    return finished


@pytest.mark.parametrize(("config", "method", "rollouts"), RESUMES)
def test_train_validate_save_and_resume(config, method, rollouts, launched, toy_policy):
    run = launched(config, f"{method}-{rollouts}")
    first, second = reports(run)
    assert first["distributed_type"] == {"ddp": "MULTI_CPU", "fsdp2": "FSDP"}.get(config, "DEEPSPEED")
    if "zero" in config:
        expected = {"stage": int(config[4]), "clipping": 0.5, "rows_per_update": 4, "offload": "offload" in config}
        assert first["deepspeed"] == expected | {"bf16": False}
    if rollouts == "plain":
        # One rollout was left to do, and in it one rank had nothing to judge.
        assert first["judge_calls"][0] > 0
        assert second["judge_calls"] == [0]
    assert logged(run, "eval_colours_problems") == {0: 3, 2: 3, 4: 3}
    assert logged(run, "eval_colours_accuracy") == pytest.approx({0: 1 / 3, 2: 1 / 3, 4: 1 / 3})
    # DeepSpeed's CPU optimizer does not resume to the last bit.
    assert_same_run(run, launched(config, f"{method}-{rollouts}-whole"), tolerance=1e-5 if "offload" in config else 0)
    before, after = (AutoModelForCausalLM.from_pretrained(folder) for folder in (toy_policy, run))
    tokens = torch.arange(20)[None]
    assert 1e-4 < (before(tokens).logits - after(tokens).logits).abs().max() < 10


def test_zero3_in_bf16_leaves_a_local_judge_whole(launched):
    run = launched("zero3", "local")
    assert reports(run)[0]["deepspeed"]["bf16"]
    assert any(row["decided_by"] == "judge" for row in verdicts(run))


@pytest.mark.parametrize(("config", "loss", "terms", "packing"), UPDATES)
def test_the_update_is_stock_trls(config, loss, terms, packing, launched):
    folder = launched(config, ".")
    run = folder / f"{loss}-{terms}-{packing}"
    assert_same_update(run, folder / f"{loss}-{terms}")
    if terms == "skipping":
        trained = history(run, "tinyv/rows_trained")
        assert trained[1] > 0 == trained[3] < trained[5]


@pytest.mark.parametrize("config", SHARDING)
def test_small_gradients_count_after_a_resume_from_a_run_that_summed_in_bf16(config, launched):
    run = launched(config, "bf16")
    assert read_document(run / "run.json")["resumed_from"] == str(run / "checkpoint-1")
    norms = logged(run, "grad_norm")
    assert norms[2] / norms[1] == pytest.approx(1 + 7 / 1024, abs=2e-4)


def test_a_run_killed_in_its_second_epoch_ends_as_one_left_alone(settings, tmp_path):
    settings = settings | {"max_steps": 12, "save_steps": 6}
    whole, killed = (settings | {"output_dir": tmp_path / name} for name in ("whole", "killed"))
    launch("ddp", 2, [job(whole), job(killed, die=7)], tmp_path / "log", succeeds=False)
    assert list(checkpoints(tmp_path / "killed")) == [6]

    failing = settings | {"output_dir": tmp_path / "failing"}
    launch("ddp", 2, [job(killed), job(failing, outage=2)], tmp_path / "log")
    assert_same_run(tmp_path / "killed", tmp_path / "whole")
    # The judge failed on one rank only, and all of them saved and stopped.
    assert [report["exit_code"] for report in reports(tmp_path / "failing")] == [1, 1]
    assert len(checkpoints(tmp_path / "failing")) == 1
    assert "verifier_max_failure_share" in (tmp_path / "log").read_text()


def test_two_nodes_with_a_group_split_between_them(settings, tmp_path):
    run = tmp_path / "run"
    settings = settings | {
        "output_dir": run,
        "use_cpu": False,
        "bf16": False,
        "prompts_per_rollout": 1,
        "verifier_setup": "addon",
    }
    port = free_port()
    logs = [tmp_path / f"node-{node}.log" for node in range(2)]
    nodes = [
        start("multi_node", 2, [job(settings)], log, "--machine_rank", node, "--main_process_port", port)
        for node, log in enumerate(logs)
    ]
    for node, log in zip(nodes, logs, strict=True):
        finish(node, log)
    assert [report["exit_code"] for report in reports(run)] == [0, 0]
    groups = [[row for row in verdicts(run) if row["step"] == step] for step in range(4)]
    assert [len(group) for group in groups] == [4] * 4
    expected = [float(len({row["reward"] for row in group}) > 1) for group in groups]
    assert list(logged(run, "tinyv/groups_with_gradient").values()) == expected
    rescued = [sum(row["decided_by"] == "judge" and row["correct"] for row in group) / 4 for group in groups]
    assert list(logged(run, "tinyv/judge_rescued").values()) == rescued

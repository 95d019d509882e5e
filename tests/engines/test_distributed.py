"""The shipped accelerate configs on two CPU ranks, with real DeepSpeed."""

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from support.launching import finish, free_port, job, launch, reports, start
from support.toy_task import SETTINGS, blue_is_right, logged, problems, save_problems
from tinyv.runtime.run_folder import checkpoints, read_verdicts

LORA = {"use_peft": True, "lora_target_modules": "all-linear", "learning_rate": 3e-3}


@pytest.fixture
def settings(toy_policy, chat_server, tmp_path):
    # A rollout's first group is rank 0's, and its second rank 1's, which the rule settles or has no judge for.
    rows = [row | {"data_source": ["judged", "ruled"][number % 2]} for number, row in enumerate(problems(4))]
    rows[1]["answer"] = rows[3]["answer"] = "blue"
    return SETTINGS | {
        "model_name_or_path": toy_policy,
        "dataset_name": save_problems(tmp_path / "train.jsonl", rows),
        "verifier_url": chat_server(blue_is_right).url,
        "per_device_train_batch_size": 1,
        "save_steps": 2,
    }


def weights(run):
    (path,) = run.glob("*.safetensors")
    return load_file(path)


def assert_same_run(resumed, whole, tolerance=0):
    assert list(read_verdicts(resumed)) == list(read_verdicts(whole))
    torch.testing.assert_close(weights(resumed), weights(whole), rtol=0, atol=tolerance)


@pytest.mark.parametrize("config", ["ddp", "zero2", "zero3", "zero3_offload", "fsdp2"])
def test_train_validate_save_and_resume(config, settings, toy_policy, toy_judge, tmp_path):
    # Whichever colour the policy prefers, one of the first two is right.
    colours = [{"problem": "Q0?", "answer": answer} for answer in ("blue", "red", "green")]
    validation = save_problems(tmp_path / "colours.jsonl", colours)
    settings |= {"verifier_sources": "judged", "shuffle_dataset": False, "beta": 0.01, "gradient_checkpointing": True}
    settings |= {"validation_benchmarks": validation, "eval_steps": 2, "eval_on_start": True}
    settings |= {"per_device_eval_batch_size": 1, "use_cpu": "zero" not in config, "bf16": False, "max_grad_norm": 0.5}
    jobs = []
    for name, method in {"full": {}, "lora": LORA}.items():
        jobs += [
            job(settings | method | {"output_dir": tmp_path / f"{name}-whole"}),
            job(settings | method | {"output_dir": tmp_path / name}, sigterm=0),
            job(settings | method | {"output_dir": tmp_path / name}),
        ]
    if config == "zero3":
        # A judge with weights of its own, which ZeRO-3 must leave whole. And the paper's precision.
        local = {"verifier_url": None, "verifier_model": toy_judge, "verifier_self_test": False, "bf16": True}
        jobs.append(job(settings | local | {"output_dir": tmp_path / "local"}))
    launch(config, 2, jobs, tmp_path / "log")

    for name in ("full", "lora"):
        run = tmp_path / name
        first, second = reports(run)
        assert (first["exit_code"], second["exit_code"]) == (0, 0), (tmp_path / "log").read_text()[-4000:]
        assert first["distributed_type"] == {"ddp": "MULTI_CPU", "fsdp2": "FSDP"}.get(config, "DEEPSPEED")
        if "zero" in config:
            expected = {"stage": int(config[4]), "clipping": 0.5, "rows_per_update": 4, "offload": "offload" in config}
            assert first["deepspeed"] == expected | {"bf16": False}
        # One rollout was left to do, and in it one rank had nothing to judge.
        assert first["judge_calls"][0] > 0
        assert second["judge_calls"] == [0]
        assert logged(run, "eval_colours_problems") == {0: 3, 2: 3, 4: 3}
        assert logged(run, "eval_colours_accuracy") == pytest.approx({0: 1 / 3, 2: 1 / 3, 4: 1 / 3})
        # DeepSpeed's CPU optimizer does not resume to the last bit.
        assert_same_run(run, tmp_path / f"{name}-whole", tolerance=1e-5 if "offload" in config else 0)
        before, after = (AutoModelForCausalLM.from_pretrained(folder) for folder in (toy_policy, run))
        tokens = torch.arange(20)[None]
        assert 1e-4 < (before(tokens).logits - after(tokens).logits).abs().max() < 10
    if config == "zero3":
        assert reports(tmp_path / "local")[0]["deepspeed"]["bf16"]
        assert any(row["decided_by"] == "judge" for row in read_verdicts(tmp_path / "local"))


@pytest.mark.parametrize(("config", "ranks"), [("single_gpu", 1), ("ddp", 2)])
def test_a_run_killed_in_its_second_epoch_ends_as_one_left_alone(config, ranks, settings, tmp_path):
    settings |= {"max_steps": 12, "save_steps": 6}
    whole, killed = (settings | {"output_dir": tmp_path / name} for name in ("whole", "killed"))
    launch(config, ranks, [job(whole), job(killed, die=7)], tmp_path / "log", succeeds=False)
    assert list(checkpoints(tmp_path / "killed")) == [6]

    failing = settings | {"output_dir": tmp_path / "failing"}
    launch(config, ranks, [job(killed), job(failing, outage=2)], tmp_path / "log")
    assert_same_run(tmp_path / "killed", tmp_path / "whole")
    # The judge failed on one rank only, and all of them saved and stopped.
    assert [report["exit_code"] for report in reports(tmp_path / "failing")] == [1] * ranks
    assert len(checkpoints(tmp_path / "failing")) == 1
    assert "verifier_max_failure_share" in (tmp_path / "log").read_text()


def test_two_nodes_with_a_group_split_between_them(settings, tmp_path):
    run = tmp_path / "run"
    settings |= {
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
    groups = [[row for row in read_verdicts(run) if row["step"] == step] for step in range(4)]
    assert [len(group) for group in groups] == [4] * 4
    expected = [float(len({row["reward"] for row in group}) > 1) for group in groups]
    assert list(logged(run, "tinyv/groups_with_gradient").values()) == expected
    rescued = [sum(row["decided_by"] == "judge" and row["correct"] for row in group) / 4 for group in groups]
    assert list(logged(run, "tinyv/judge_rescued").values()) == rescued

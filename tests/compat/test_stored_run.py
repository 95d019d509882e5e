import json
import random
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from datasets import Dataset

from compat import scenario
from compat.scenario import document, records, tinyv
from support.fake_server import graded
from tinyv.cli import main
from tinyv.runtime.run_folder import run_record
from tinyv_trl import TinyVGRPOConfig, TinyVGRPOTrainer

CHECKPOINT = Path("run/checkpoint-2")


@pytest.fixture(scope="module")
def fresh_checkpoints():
    return {}


@pytest.fixture
def with_weights(release, fresh_checkpoints, toy_policy, server, tmp_path):
    """Gives the stored checkpoints the weights, tokenizer and optimizer of the same recipe, trained here."""
    shutil.copytree(toy_policy, "policy")
    if release not in fresh_checkpoints:
        scenario.train(server.url, "--output_dir", "fresh")
        fresh_checkpoints[release] = tmp_path / "fresh" / CHECKPOINT.name
        server.requests.clear()
    for checkpoint in Path().glob(f"run*/{CHECKPOINT.name}"):
        seal = document(checkpoint / "tinyv_policy.json")
        for name in seal["files"]:
            if not (checkpoint / name).exists():
                seal["files"][name] = Path(shutil.copy(fresh_checkpoints[release] / name, checkpoint)).stat().st_size
        (checkpoint / "tinyv_policy.json").write_text(json.dumps(seal))


def test_a_run_resumes_with_its_records_and_its_judge_cache(release, with_weights, server):
    scenario.train(server.url, "--max_steps", 4)
    run = document("run/run.json")
    assert run["resumed_from"] == str(CHECKPOINT)
    assert run["earlier_starts"][0]["started"] == document(release / "run/run.json")["started"]
    old_metrics, metrics = records(release / "run/metrics.jsonl"), records("run/metrics.jsonl")
    assert metrics[: len(old_metrics)] == old_metrics
    assert metrics[-1]["step"] == 4
    old = records(*sorted(release.glob("run/verdicts/*")))
    verdicts = records(*sorted(Path("run/verdicts").iterdir()))
    assert verdicts[: len(old)] == old
    judged = {(row["reference"], row["answer"]) for row in old}
    assert judged & {(row["reference"], row["answer"]) for row in verdicts[len(old) :]}
    assert not judged & {graded(request["messages"][-1]["content"]) for request in server.requests}


def test_settings_that_a_run_does_not_know_are_no_other_settings(with_weights, server, capsys):
    recipe = Path("run/recipe.yaml")
    added_later = ("verifier_skip_settled", "verifier_sources", "stop_at_end_of_turn", "dataset_config", "beta")
    older = {name: value for name, value in yaml.safe_load(recipe.read_text()).items() if name not in added_later}
    recipe.write_text(yaml.safe_dump(older))
    assert main(["train", "--config", "inputs/grpo.yaml", "--verifier_url", server.url, "--temperature", "0.5"]) == 1
    assert "other settings" in capsys.readouterr().err
    scenario.train(server.url, "--max_steps", 4)
    assert document("run/run.json")["resumed_from"] == str(CHECKPOINT)


AS_RELEASED = {
    "verifier_decoy_check": False,
    "decontaminate": False,
    "vllm_importance_sampling_mode": "sequence_mask",
    "cosine_min_value_wrong": -1,
}


def test_a_run_keeps_the_defaults_that_it_was_made_with(with_weights, server, capsys, caplog):
    for steps in (4, 6):
        caplog.clear()
        scenario.train(server.url, "--max_steps", steps)
        assert run_record(Path("run")).items() >= AS_RELEASED.items()
        assert ("too little to check that these are the same: the starting weights" in caplog.text) == (steps == 4)
    asked = ["--verifier_decoy_check", "true", "--max_steps", "8"]
    assert main(["train", "--config", "inputs/grpo.yaml", "--verifier_url", server.url, *asked]) == 1
    assert "verifier_decoy_check: was False, is now True" in capsys.readouterr().err
    scenario.train(server.url, *asked, "--resume_from_checkpoint", "run/checkpoint-6")
    assert run_record(Path("run"))["verifier_decoy_check"]


def test_what_a_run_did_record_is_checked(with_weights, server, capsys):
    with Path("inputs/colours.jsonl").open("a") as file:
        file.write('{"problem": "One more?", "answer": "the sky"}\n')
    flags = ["--verifier_url", server.url, "--verifier_threshold", "0.7", "--system_prompt", "New."]
    assert main(["train", "--config", "inputs/grpo.yaml", *flags]) == 1
    refusal = capsys.readouterr().err
    for change in ("problems: was 2, is now 3", "threshold: was 0.5, is now 0.7", "system_prompt: was None"):
        assert change in refusal


def test_a_run_that_was_made_from_python_resumes(with_weights, server, caplog):
    Path("run/recipe.yaml").unlink()
    settings = yaml.safe_load(Path("inputs/grpo.yaml").read_text()) | {"max_steps": 4, "verifier_url": server.url}
    model, rows = settings.pop("model_name_or_path"), records(settings.pop("dataset_name"))
    trainer = TinyVGRPOTrainer(model, args=TinyVGRPOConfig(**settings), train_dataset=Dataset.from_list(rows))
    trainer.train()
    assert document("run/run.json")["resumed_from"] == str(CHECKPOINT)
    assert vars(trainer.args).items() >= AS_RELEASED.items()
    assert "most settings" in caplog.text


@pytest.mark.parametrize("release", [Path(__file__).with_name("0.2.0")], ids=["0.2.0"])
def test_a_run_keeps_the_problems_that_it_held_out_by_position(release, with_weights, server):
    questions = [row["problem"] for row in records("inputs/more-colours.jsonl")]
    held_out = {questions[row] for row in random.Random(0).sample(range(len(questions)), 4)}
    assert not held_out & {row["question"] for row in records(*release.glob("run-split/verdicts/*"))}
    for steps in (4, 10):
        scenario.train_on_a_split(server.url, "--max_steps", steps)
    assert {row["question"] for row in records(*Path("run-split/verdicts").iterdir())} == set(questions) - held_out


def test_a_runs_own_recipe_loads():
    old = yaml.safe_load(Path("run/recipe.yaml").read_text())
    new = yaml.safe_load(
        tinyv("train", "--config", "run/recipe.yaml", "--dry_run", "--all_settings", "--output_dir", "again")
    )
    for name in ("model_name_or_path", "verifier_rule", "instruction", "learning_rate", "prompts_per_rollout"):
        assert new[name] == old[name]


def test_the_pickled_arguments_of_a_checkpoint_load():
    arguments = torch.load(CHECKPOINT / "training_args.bin", weights_only=False)
    assert isinstance(arguments, TinyVGRPOConfig)
    assert (arguments.verifier_model, arguments.prompts_per_rollout) == ("fake-judge", 2)


def test_a_run_is_audited(server):
    tinyv("audit", "run", "--out", "run-audit", "--judge", "fake-judge", server.url)
    verdicts, found = records(*Path("run/verdicts").iterdir()), document("run-audit/audit.json")["false_negatives"]
    assert (found["count"], found["of"]) == (sum(row["correct"] for row in verdicts), len(verdicts))

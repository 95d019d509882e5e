import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml

from compat import scenario
from compat.scenario import document, records, tinyv
from support.fake_server import graded
from tinyv.cli import main
from tinyv_trl import TinyVGRPOConfig

CHECKPOINT = Path("run/checkpoint-2")


@pytest.fixture(scope="module")
def fresh_checkpoints():
    return {}


@pytest.fixture
def with_weights(release, fresh_checkpoints, toy_policy, server, tmp_path):
    """Gives the stored checkpoint the weights, tokenizer and optimizer of the same recipe, trained here."""
    shutil.copytree(toy_policy, "policy")
    if release not in fresh_checkpoints:
        scenario.train(server.url, "--output_dir", "fresh")
        fresh_checkpoints[release] = tmp_path / "fresh" / CHECKPOINT.name
        server.requests.clear()
    seal = document(CHECKPOINT / "tinyv_policy.json")
    for name in seal["files"]:
        if not (CHECKPOINT / name).exists():
            seal["files"][name] = Path(shutil.copy(fresh_checkpoints[release] / name, CHECKPOINT)).stat().st_size
    (CHECKPOINT / "tinyv_policy.json").write_text(json.dumps(seal))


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


def test_a_runs_own_recipe_loads():
    old = yaml.safe_load(Path("run/recipe.yaml").read_text())
    new = yaml.safe_load(tinyv("train", "--config", "run/recipe.yaml", "--dry_run", "--output_dir", "again"))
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

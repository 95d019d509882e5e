"""A folder holds one run. What differs from it is refused, alike from Python and the command line, or is a fork."""

import shlex
import shutil
import sys
import time
from functools import partial
from pathlib import Path

import pytest
import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM

from support.tiny_models import save_tiny_model, tiny_network, tiny_tokenizer
from support.toy_task import SETTINGS, as_flags, logged, problems, save_problems
from tinyv import TinyVError
from tinyv.cli import main
from tinyv.judge.card import CHAT_TEMPLATE, JudgeCard
from tinyv.runtime.model_files import model_fingerprint
from tinyv.runtime.run_folder import POLICY_FILE, checkpoints, fork_command, run_record
from tinyv.runtime.storage import locked, read_document, write_document

RULE_ONLY = {"verifier_setup": "rule_only", "verifier_url": None}


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.fixture
def command(toy_policy, judge, tmp_path, monkeypatch, capsys):
    """Gives the message of a refusal, which must leave all as it was, and None if the command trained."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(toy_policy, "policy")
    save_problems(tmp_path / "p.jsonl", problems())
    usual = SETTINGS | {"model_name_or_path": "policy", "dataset_name": "p.jsonl", "output_dir": "run"}

    def run(*words, **settings):
        before = files_in(tmp_path)
        flags = words or as_flags(usual | {"verifier_url": judge.url, "max_steps": 2, "save_steps": 2} | settings)
        if main(["train", *flags]) == 0:
            return None
        assert files_in(tmp_path) == before
        return capsys.readouterr().err

    return run


def by_level(completions, **columns):
    return [0.1 * each for each in columns["level"]]


def test_from_python_each_part_of_a_run_is_checked(make_trainer, tmp_path):
    rows = [row | {"level": 1} for row in problems()]

    def trainer(rows=rows, trainer=None, **config):
        return make_trainer({"reward_funcs": [by_level]} | (trainer or {}), rows, **RULE_ONLY | config)

    first = trainer(max_steps=2)
    first.train()
    first.save_model()
    before = files_in(tmp_path / "run")
    for changes, message in [
        ({"trainer": {"model": str(save_tiny_model(tmp_path / "other"))}}, "starting_weights: was"),
        ({"trainer": {"peft_config": LoraConfig(r=2)}}, "adapter: was None, is now {'r': 2}"),
        ({"learning_rate": 0.1}, r"(?s)learning_rate: was 0.0003, is now 0.1.*another output_dir"),
        ({"rows_per_update": 8}, "rows_per_update: was 4, is now 8"),
        ({"rows": [*rows[:7], rows[7] | {"answer": "the sea"}]}, "(?s)training_data: was.*To fork it"),
        ({"rows": [*rows[:7], rows[7] | {"level": 2}]}, "reward_columns: was"),
        ({"reward_weights": [1, 0.5]}, r"is now \['1 x tinyv', '0.5 x by_level"),
        ({"temperature": 0.9}, "temperature: was 1.0, is now 0.9"),
    ]:
        refused = trainer(**changes)
        with pytest.raises(TinyVError, match=message):
            refused.train()
    with pytest.raises(TinyVError, match="not saved, as training was refused"):
        refused.save_model()
    assert files_in(tmp_path / "run") == before
    assert trainer([row | {"note": "unused"} for row in rows], logging_steps=2).train().global_step == 4


def paying(amount):
    def pay(completions, **_):
        return [amount] * len(completions)

    return pay


class Paying:
    def __init__(self, amount, log):
        self.amount, self.log, self.began = amount, log, time.time()

    def __call__(self, completions, **_):
        return [self.amount] * len(completions)


@pytest.mark.parametrize(
    "reward",
    [
        paying,
        lambda amount: Paying(amount, f"{time.time()}.log"),
        lambda amount: partial(by_level, amount=amount),
        lambda amount: eval(f"lambda completions, **_: [{amount} for _ in completions]"),
    ],
    ids=["closure", "object", "partial", "lambda"],
)
def test_a_reward_is_known_by_the_numbers_that_it_was_made_with(make_trainer, reward):
    def trainer(amount, **config):
        rows = [row | {"level": 1} for row in problems()]
        return make_trainer({"reward_funcs": [reward(amount)]}, rows, **RULE_ONLY | config)

    trainer(0.5, max_steps=2).train()
    with pytest.raises(TinyVError, match="rewards: was"):
        trainer(0.25).train()
    assert trainer(0.5).train().global_step == 4


def test_a_model_that_was_never_on_disk_is_known_by_its_weights(make_trainer):
    def trainer(seed, **config):
        tokenizer = tiny_tokenizer()
        given = {"model": tiny_network(tokenizer, seed=seed), "processing_class": tokenizer}
        return make_trainer(given, **RULE_ONLY | config)

    trainer(0, max_steps=2).train()
    with pytest.raises(TinyVError, match="starting_weights: was 'memory"):
        trainer(1).train()
    assert trainer(0).train().global_step == 4


def test_python_goes_on_with_a_run_of_the_command_line(command, make_trainer, tmp_path):
    assert command() is None
    record = run_record(tmp_path / "run")
    assert (record["starting_weights"], record["max_completion_length"]) == (model_fingerprint("policy"), 10)
    loaded = {"model": AutoModelForCausalLM.from_pretrained("policy"), "train_dataset": Dataset.from_list(problems())}
    make_trainer(loaded).train()
    assert read_document(tmp_path / "run/run.json")["resumed_from"].endswith("checkpoint-2")


def test_inputs_that_change_in_place_are_refused_before_the_weights_load(command, tmp_path, monkeypatch):
    JudgeCard().save(tmp_path / "judge")
    reward = "def mine(completions, **_):\n    return [0.5] * len(completions)\n"
    (tmp_path / "own_reward.py").write_text(reward)
    settings = {"verifier_model": "judge", "reward_funcs": "own_reward:mine"}
    assert command(**settings) is None

    def edit_reward(text):
        (tmp_path / "own_reward.py").write_text(text)
        monkeypatch.delitem(sys.modules, "own_reward")
        monkeypatch.setattr(sys, "dont_write_bytecode", True)

    with monkeypatch.context() as loading:
        loading.setattr("trl.trainer.grpo_trainer.create_model_from_path", None)
        save_problems(tmp_path / "p.jsonl", problems(7) + problems(1))
        assert "training_data: was" in command(**settings)
        save_problems(tmp_path / "p.jsonl", problems())
        JudgeCard(template=f"Be strict. {CHAT_TEMPLATE}").save(tmp_path / "judge")
        assert "judge: was" in command(**settings)
        JudgeCard(threshold=0.8).save(tmp_path / "judge")
        assert "threshold: was 0.5, is now 0.8\nTo keep its threshold, set verifier_threshold" in command(**settings)
        assert "threshold: was 0.5, is now 0.8" in command("--config", "run/recipe.yaml", "--dry_run")
        settings |= {"verifier_threshold": 0.5}
        edit_reward(reward.replace("0.5", "0.75"))
        assert "rewards: was" in command(**settings)
        edit_reward(reward.replace(":\n", ":\n    # A comment.\n"))
        shutil.move("policy", "moved")
        save_tiny_model(tmp_path / "policy")
        assert "starting_weights: was" in command(**settings)
    shutil.move("p.jsonl", "moved.jsonl")
    assert command(**settings, model_name_or_path="moved", dataset_name="moved.jsonl", max_steps=4) is None


def test_a_finished_run_is_left_as_it_is_and_a_second_job_is_refused(command, make_trainer, tmp_path):
    assert command() is None
    trained = AutoModelForCausalLM.from_pretrained("run").state_dict()
    assert command("--config", "run/recipe.yaml") is None
    torch.testing.assert_close(AutoModelForCausalLM.from_pretrained("run").state_dict(), trained, rtol=0, atol=0)
    with locked(tmp_path / "run"):
        assert "Another process" in command()
        with pytest.raises(TinyVError, match="Another process"):
            make_trainer().train()


def test_a_command_that_names_a_checkpoint_rewinds_only_once(command, tmp_path, caplog):
    run = tmp_path / "run"
    assert command(max_steps=4) is None
    fork = {"resume_from_checkpoint": "run/checkpoint-2", "verifier_weight": 0.5}
    assert "would restore the old values of learning_rate" in command(**fork, learning_rate=0.1)
    assert command(**fork, max_steps=4) is None
    assert "verifier_weight: was 1.0, is now 0.5" in caplog.text
    # The second time, the named checkpoint has been deleted.
    for steps in (6, 8):
        assert command(**fork, max_steps=steps, save_total_limit=1) is None
        assert read_document(run / "run.json")["resumed_from"] == f"run/checkpoint-{steps - 2}"
    assert list(checkpoints(run)) == [8]
    assert len(list(run.glob("superseded/*/checkpoint-*"))) == 1
    assert "verifier_weight: was 0.5, is now 0.25" in command(**fork | {"verifier_weight": 0.25})


def test_a_fork_has_a_folder_of_its_own(command, tmp_path):
    assert command(max_steps=4) is None
    before = files_in("run")
    fork = shlex.split(fork_command(Path("run/checkpoint-2"), verifier_threshold=0.95, verifier_self_test=False))[2:]
    assert command(*fork) is None
    assert command(*fork, "--max_steps", "6") is None
    assert files_in("run") == before
    assert logged(tmp_path / "run-from-2", "reward") == {3: 0, 5: 0}
    assert not (tmp_path / "run-from-2/superseded").exists()
    assert read_document(tmp_path / "run-from-2" / POLICY_FILE)["step"] == 6
    assert "run holds another run" in command(resume_from_checkpoint="run-from-2/checkpoint-4")


def test_a_run_without_a_recipe_is_forked_from_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fork = partial(fork_command, Path("run/checkpoint-2"), verifier_threshold=0.9)
    assert fork().endswith("output_dir='run-from-2' and TinyVReward(..., threshold=0.9, verdict_log='run-from-2')")
    write_document(Path("run/run.json"), {})
    assert fork().endswith("TinyVGRPOConfig(..., output_dir='run-from-2', verifier_threshold=0.9)")


def test_a_checkpoint_without_its_optimizer_is_not_resumed(command):
    assert command(save_only_model=True) is None
    for settings in ({"save_only_model": True}, {}, {"resume_from_checkpoint": "run/checkpoint-2"}):
        assert "the optimizer and the schedule would start again" in command(max_steps=4, **settings)
    assert command(model_name_or_path="run/checkpoint-2", output_dir="next") is None


def test_the_console_has_a_short_line_for_each_step(command, capsys):
    assert command(validation_benchmarks="p.jsonl", eval_steps=2) is None
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("step 1/2  reward 0.") and "  tokens " in lines[0]
    assert any(line.startswith("step 2/2  p ") and "(rule 0.0%)" in line for line in lines)
    assert max(map(len, lines)) <= 120

"""The saved model's step, its card, and what goes to the hub."""

import json
from unittest.mock import Mock

import pytest
from huggingface_hub import ModelCard
from peft import LoraConfig
from transformers import TrainerCallback, TrainerState
from transformers.integrations import TrackioCallback

from support.fake_hub import REPO, hub_on_loopback
from support.toy_task import SETTINGS, as_flags, logged, problems, save_problems
from tinyv import TinyVError
from tinyv.cli import main
from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.runtime.storage import read_document
from tinyv_eval import evaluate
from tinyv_trl import TinyVGRPOConfig
from tinyv_trl.run.checkpoints import defect
from tinyv_trl.run.model_card import run_section

TOKEN = "the-token-of-this-test"
PUSHING = {"push_to_hub": True, "hub_model_id": REPO, "hub_token": TOKEN, "save_steps": 2}
PRIVATE = [{"problem": f"Private{number}?", "answer": "the sky"} for number in range(8)]
MODEL = {"README.md", POLICY_FILE, "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"}
WEIGHTS = {"config.json", "generation_config.json", "model.safetensors"}

hub = pytest.fixture(hub_on_loopback)


def download(hub, folder):
    for name, content in hub.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def steps(hub):
    return [json.loads(commit[POLICY_FILE])["step"] for commit in hub.commits]


@pytest.mark.parametrize(
    ("strategy", "uploaded_steps", "folders"),
    [
        ("end", [4], set()),
        ("every_save", [2, 4, 4], set()),
        ("checkpoint", [2, 4, 4], {"last-checkpoint"}),
        ("all_checkpoints", [2, 4, 4], {"checkpoint-2", "checkpoint-4"}),
    ],
)
def test_the_hub_gets_what_the_strategy_asks_and_no_data(
    hub, toy_policy, judge, tmp_path, strategy, uploaded_steps, folders
):
    run = tmp_path / "run"
    run.mkdir()
    data = save_problems(run / "my-problems.jsonl", PRIVATE)
    settings = SETTINGS | PUSHING | {"model_name_or_path": toy_policy, "verifier_url": judge.url, "output_dir": run}
    settings |= {"dataset_name": data, "hub_strategy": strategy, "log_completions": True, "save_total_limit": 1}
    assert main(["train", *as_flags(settings | {"hub_always_push": True})]) == 0
    assert steps(hub) == uploaded_steps
    assert {name for name in hub.files if "/" not in name} == MODEL | WEIGHTS
    assert {name.partition("/")[0] for name in hub.files if "/" in name} == folders
    assert hub.files["model.safetensors"] == (run / "model.safetensors").read_bytes()
    sent = b"".join(content for commit in hub.commits for content in commit.values())
    for secret in ("Private", "the sky", TOKEN, judge.url, str(run)):
        assert secret.encode() not in sent
    assert not list(run.glob(".upload*"))
    copy = download(hub, tmp_path / "copy")
    for folder in folders:
        assert defect(copy / folder) is None and (copy / folder / "optimizer.pt").is_file()
        # The place in the data goes up, and the tokens of carried groups do not.
        assert [path.name for path in (copy / folder).glob("tinyv_*.pt")] == ["tinyv_rollouts.pt"]


def test_an_uploaded_checkpoint_resumes_and_an_uploaded_adapter_is_prompted_as_trained(hub, make_trainer, tmp_path):
    lora = {"peft_config": LoraConfig(task_type="CAUSAL_LM", r=2)}
    settings = {"system_prompt": "Be brief.", "stop_strings": ["}"]}
    make_trainer(lora, hub_strategy="checkpoint", hub_revision="mine", max_steps=2, **PUSHING | settings).train()
    assert f"/api/models/{REPO}/branch/mine" in hub.paths and f"/api/models/{REPO}/commit/mine" in hub.paths
    copy = download(hub, tmp_path / "copy")
    assert {path.name for path in copy.glob("*.*")} == MODEL | {"adapter_config.json", "adapter_model.safetensors"}
    evaluate(copy, [save_problems(tmp_path / "sky.jsonl", problems(1))], tmp_path / "eval", max_tokens=2)
    assert "Be brief." in read_document(tmp_path / "eval/settings.json")["first_prompt"]
    make_trainer(lora, run="resumed", **settings).train(str(copy / "last-checkpoint"))
    assert list(logged(tmp_path / "resumed", "loss")) == [3, 4]


@pytest.mark.parametrize(("strategy", "uploaded_steps"), [("every_save", [2, 6]), ("all_checkpoints", [2, 4, 6])])
def test_a_slow_hub_holds_up_no_step_and_misses_no_last_checkpoint(hub, make_trainer, strategy, uploaded_steps):
    class OpenAtTheEnd(TrainerCallback):
        def on_train_end(self, *_, **__):
            assert not hub.commits
            hub.open.set()

    hub.open.clear()
    settings = PUSHING | {"hub_strategy": strategy, "max_steps": 6, "save_total_limit": 1}
    make_trainer({"callbacks": [OpenAtTheEnd()]}, **settings).train()
    assert steps(hub) == uploaded_steps


def test_a_hub_that_refuses_loses_nothing(hub, make_trainer, tmp_path, caplog):
    hub.refuses = True
    trainer = make_trainer(**PUSHING)
    trainer.train()
    assert "checkpoint-2 was not uploaded" in caplog.text
    with pytest.raises(TinyVError, match=r"(?s)is saved in .*storage is full"):
        trainer.save_model()
    assert read_document(tmp_path / "run" / POLICY_FILE)["step"] == 4


def test_only_a_user_who_asks_uploads(hub, make_trainer):
    trainer = make_trainer(**PUSHING | {"push_to_hub": False, "max_steps": 2})
    trainer.train()
    trainer.save_model()
    assert not hub.paths
    assert trainer.push_to_hub("Mine", tags=["maths"]).commit_message == "Mine"
    assert hub.files.keys() == MODEL | WEIGHTS
    assert "maths" in ModelCard(hub.files["README.md"].decode()).data.tags


@pytest.mark.parametrize(
    ("config", "copies"),
    [({}, 1), ({"log_completions": True}, 0), ({"log_completions": True, "trackio_static_space_id": "me/logs"}, 1)],
)
def test_a_push_copies_logged_completions_only_to_a_space_that_is_named(tmp_path, config, copies):
    args = TinyVGRPOConfig(output_dir=str(tmp_path), use_cpu=True, **config)
    callback = Mock(_space_id=None, _static_space_id=None)
    TrackioCallback.on_push_begin(callback, args, TrainerState(), None, model=None)
    assert callback._trackio.sync.call_count == copies


def test_the_best_model_has_its_own_step_and_a_card(toy_policy, judge, tmp_path):
    # Training rewards blue, so against red the first validation is never beaten.
    run, red = tmp_path / "run", save_problems(tmp_path / "red.jsonl", problems(2, "red"))
    (tmp_path / "mine.yaml").write_text("system_prompt: Be brief.\nreward_funcs: [format]\nreward_weights: [1, 0.5]")
    settings = SETTINGS | {"config": tmp_path / "mine.yaml", "model_name_or_path": toy_policy, "output_dir": run}
    settings |= {"dataset_name": save_problems(tmp_path / "sky.jsonl", problems()), "validation_benchmarks": red}
    settings |= {"verifier_url": judge.url, "verifier_model": "fake-judge", "load_best_model_at_end": True}
    assert main(["train", *as_flags(settings | {"save_steps": 2, "eval_steps": 2})]) == 0
    scores = logged(run, "eval_red_rule_accuracy")
    assert scores[2] >= scores[4]
    assert read_document(run / POLICY_FILE)["step"] == 2
    assert (run / "model.safetensors").read_bytes() == (run / "checkpoint-2/model.safetensors").read_bytes()
    assert read_document(run / "checkpoint-4" / POLICY_FILE)["step"] == 4
    assert evaluate(run, [red], tmp_path / "eval", max_tokens=2, checkpoints="best")["model"]["step"] == 2

    card = ModelCard.load(run / "README.md").text
    for line in (
        "    <|im_start|>system\n    Be brief.<|im_end|>\n    <|im_start|>user\n    {question}<|im_end|>",
        "| Recipe | `mine.yaml` |",
        "| Step | 2 |",
        "| Data | `sky.jsonl`: 6 problems from `sky` |",
        "| Rule | `support.plain_rule:compare` |",
        "| Judge | `fake-judge`, in the setup `addon` |",
        "| Rewards | 1 × `tinyv` + 0.5 × `format` |",
        "At step 2, greedy.",
        f"| `red` | 2 | {logged(run, 'eval_red_accuracy')[2]:.1%} | {scores[2]:.1%} |",
    ):
        assert line in card
    assert "time machine" not in card and "None" not in card


def test_a_card_names_no_folder_of_a_glob(tmp_path):
    args = TinyVGRPOConfig(output_dir=str(tmp_path), use_cpu=True)
    names = ["~/client/*.jsonl", "client/part-?.csv", "org/set", "~nobody-here", "x" * 300]
    assert "`*.jsonl`, `part-?.csv`, `org/set`, `~nobody-here`, `xxx" in run_section(args, None, names, [], {}, 1)

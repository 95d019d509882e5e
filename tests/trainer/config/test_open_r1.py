import os

import pytest

from support.toy_task import logged, save_problems, verdicts
from tinyv import TinyVError
from tinyv.cli import main
from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.runtime.storage import read_document
from tinyv_trl.config.run_settings import Recipe

RECIPE = r"""
model_name_or_path: {model}
model_revision: main
torch_dtype: float32
dataset_name: {data}
dataset_prompt_column: task
system_prompt: "Think first:\n<think>\n...\n</think>\n<answer>\n...\n</answer>"
do_eval: false
gradient_accumulation_steps: 2
gradient_checkpointing: true
gradient_checkpointing_kwargs:
  use_reentrant: false
hub_strategy: every_save
learning_rate: 2.0e-05
logging_first_step: true
lr_scheduler_type: cosine_with_min_lr
lr_scheduler_kwargs:
  min_lr_rate: 0.1
max_prompt_length: 512
max_completion_length: 8
max_steps: -1
num_generations: 4
num_train_epochs: 1
output_dir: {run}
overwrite_output_dir: true
per_device_train_batch_size: 2
report_to: []
reward_funcs:
- accuracy
- format
- tag_count
reward_weights:
- 1.0
- 0.5
- 0.25
save_strategy: "epoch"
save_total_limit: 1
scale_rewards: false
wandb_project: mine
warmup_ratio: 0.5
"""


@pytest.fixture
def read(tmp_path):
    def read(text, *flags):
        (tmp_path / "recipe.yaml").write_text(f"model_name_or_path: m\n{text}")
        return Recipe.read(str(tmp_path / "recipe.yaml"), flags).values

    return read


def test_a_recipe_in_open_r1s_keys_trains_and_resumes_as_it_is(toy_policy, tmp_path, caplog, monkeypatch):
    monkeypatch.setenv("WANDB_PROJECT", "another")
    data = save_problems(tmp_path / "data.jsonl", [{"task": f"Q{n}?", "answer": "blue"} for n in range(4)])
    run, recipe = tmp_path / "run", tmp_path / "recipe.yaml"
    recipe.write_text(RECIPE.format(model=toy_policy, data=data, run=run))
    command = ["train", "--config", str(recipe), "--use_cpu", "--verifier_setup", "rule_only"]
    assert main(command) == 0
    assert "overwrite_output_dir is passed over" in caplog.text
    assert list(logged(run, "learning_rate").values())[:3] == pytest.approx([0, 1e-5, 2e-5])
    assert {tuple(row["rewards"]) for row in verdicts(run)} == {("tinyv", "format", "tag_count")}
    assert read_document(run / POLICY_FILE)["system_prompt"].startswith("Think first:\n<think>")
    assert os.environ["WANDB_PROJECT"] == "mine"
    assert main(command) == 0


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("torch_dtype: float16", ["--dtype", "float32"], {"dtype": "float32"}),
        ("dtype: float16", ["--torch-dtype", "float32"], {"dtype": "float32"}),
        ("warmup_steps: 10", ["--warmup_ratio", "0.1"], {"warmup_steps": 0.1}),
        ("dataset_configs: [default]", [], {"dataset_config": "default"}),
        ("evaluation_strategy: no\nvllm_max_model_len: 99", [], {"eval_strategy": "no", "vllm_max_model_length": 99}),
        ("top_k: null\ndataset_streaming: false\ndataset_num_proc: 8", [], {"top_k": 0, "streaming": False}),
        ("gradient_checkpointing_use_reentrant: false\nignore_bias_buffers: false\nseed: 1", [], {"seed": 1}),
        ("scale_rewards: true", [], {"scale_rewards": "group"}),
        ("scale_rewards: batch\ncallbacks: []\npush_to_hub_revision: false", [], {"scale_rewards": "batch"}),
    ],
)
def test_keys_with_an_equivalent(read, text, flags, expected):
    assert read(text, *flags).items() >= expected.items()


def test_all_that_cant_be_honoured_comes_in_one_message(read):
    text = "callbacks: [push_to_hub_revision]\nreward_funcs: [code, fromat, my:own]\nsystem_promt: Hi\nzebra: 1\n"
    with pytest.raises(TinyVError) as error:
        read(f"{text}warmup_ratio: 1\ndtype: auto\ntorch_dtype: auto", "--seed", "x")
    heading, *lines = str(error.value).splitlines()
    assert heading == "8 settings can't be used:"
    expected = [
        "callbacks can't be honoured. To keep every checkpoint on the hub",
        "'system_promt'. Did you mean 'system_prompt'?",
        "there is no setting 'zebra'.",
        "warmup_ratio is 1,",
        "torch_dtype and dtype are one setting",
        "The command line: seed is 'x'",
        "reward_funcs has 'code', which is no module:function and none of accuracy, format",
        "Did you mean 'format'?",
    ]
    assert all(words in line for words, line in zip(expected, lines, strict=True))
    assert str(error.value).count("Did you mean") == 2

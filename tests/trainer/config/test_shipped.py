import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from transformers import AutoConfig, Qwen2Config
from trl import GRPOConfig

from support.dead_groups import coloured
from support.fake_server import same_digits
from support.tiny_models import save_tiny_model
from support.toy_task import SETTINGS, as_flags, logged, problems, save_problems, verdicts
from tinyv.cli import main
from tinyv.runtime.declarations import declared, defaults
from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.runtime.storage import read_document
from tinyv_trl.config.run_settings import SETTING_CLASSES, Recipe
from tinyv_trl.config.shipped import shipped_files
from tinyv_trl.run.launch import trainer_inputs
from tinyv_trl.run.preparation import Preparation

FOUR_GPUS = ["--accelerate_config", "zero3", "--devices", 4]
POLICY_RECIPES = [
    name for name in shipped_files("recipes") if name.startswith(("paper/", "recommended/", "smoke/", "examples/"))
]
# From the models' cards.
QWEN = {"vocab_size": 152064, "num_hidden_layers": 28, "max_position_embeddings": 4096}
QWEN_7B = QWEN | {"hidden_size": 3584, "intermediate_size": 18944, "num_attention_heads": 28, "num_key_value_heads": 4}
QWEN_1_5B = QWEN | {"hidden_size": 1536, "intermediate_size": 8960, "num_attention_heads": 12, "num_key_value_heads": 2}
QWEN3_4B = {"model_type": "qwen3", "vocab_size": 151936, "num_hidden_layers": 36, "max_position_embeddings": 40960}
QWEN3_4B |= {"hidden_size": 2560, "intermediate_size": 9728, "num_attention_heads": 32, "num_key_value_heads": 8}
QWEN3_4B |= {"head_dim": 128, "tie_word_embeddings": True}


@pytest.fixture
def dry_run(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.chdir(tmp_path)
    few = save_problems(tmp_path / "problems.jsonl", problems(300))

    def run(recipe, *flags, data=("--dataset_name", str(few), "--validation_benchmarks", str(few))):
        code = main(["train", "--config", recipe, "--dry_run", *data, *map(str, flags)])
        printed = capsys.readouterr()
        return printed.out if code == 0 else printed.err

    return run


@pytest.mark.parametrize("recipe", POLICY_RECIPES)
def test_every_recipe_passes_a_dry_run_whose_output_is_a_recipe(dry_run, tmp_path, recipe):
    printed = dry_run(recipe)
    assert "# Plan for 1 device" in printed
    assert not (tmp_path / "runs").exists()
    (tmp_path / "resolved.yaml").write_text(printed)
    assert yaml.safe_load(dry_run("resolved.yaml")) == yaml.safe_load(printed)


def test_the_plan_comes_first_and_then_what_is_no_default(dry_run, paper_data):
    printed = dry_run(
        "qwen2.5-7b-tinyv", "--accelerate_config", "zero3", "--validation_benchmarks", "olympiad", data=()
    )
    assert printed.startswith("# Plan for 8 device(s)")
    # The paper's run, on the paper's data, though two of its problems are in that benchmark.
    assert "4999 problems, 39 rollouts, 78 steps. The run has 12 epochs" in printed
    assert "runs 60 time(s), on 675 samples of up to 4096 tokens. At full length that is 8% of" in printed
    settings = yaml.safe_load(printed)
    assert settings["verifier_decoy_check"] is False
    assert "adam_beta1" not in settings and len(settings) < 40
    assert "adam_beta1: 0.9" in dry_run("qwen2.5-7b-tinyv", "--all_settings")


@pytest.mark.parametrize("page", ["training", "prompts-and-rewards", "paper", "rollouts", "scaling", "../README"])
def test_the_recipes_and_commands_of_a_page_pass_a_dry_run(dry_run, tmp_path, page, monkeypatch, request):
    # Other tests have a my_rewards of their own.
    monkeypatch.setattr(sys, "path", [*sys.path])
    request.addfinalizer(lambda: sys.modules.pop("my_rewards", None))
    text = (Path(__file__).parents[3] / f"docs/{page}.md").read_text(encoding="utf-8").replace("\\\n", "")
    commands = re.findall(r"(?:tinyv train|tinyv check|train\.py) --config ((?!runs/)[^$\n]+)$", text, re.MULTILINE)
    assert commands
    for command in commands:
        assert dry_run(*command.split()).startswith("# Plan for")
    for function in re.findall(r"```python\n(def .*?)```", text, re.DOTALL):
        (tmp_path / "my_rewards.py").write_text(function)
    data = save_problems(tmp_path / "levels.jsonl", [row | {"level": 1} for row in problems(300)])
    for recipe in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        (tmp_path / "page.yaml").write_text(f"model_name_or_path: a/b\n{recipe}")
        assert dry_run("page.yaml", "--dataset_name", data).startswith("# Plan for")


def test_the_help_lists_our_settings_without_importing_trl():
    program = "import sys; from tinyv.cli import main; sys.modules['trl'] = None; main(['train', '--help'])"
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    ours = {each.name for kind in SETTING_CLASSES for each in declared(kind)} - defaults(GRPOConfig).keys()
    assert [name for name in ours if f"--{name} " not in printed] == []


@pytest.mark.parametrize(
    ("recipe", "policy", "hardware", "fits"),
    [
        ("qwen2.5-math-7b-tinyv", QWEN_7B, ["--accelerate_config", "zero3"], True),
        ("qwen2.5-math-7b-tinyv", QWEN_7B, ["--accelerate_config", "ddp"], False),
        ("8-gpus", QWEN_7B, ["--accelerate_config", "zero3"], True),
        ("1-gpu-80gb", QWEN_7B, [], True),
        ("1-gpu-80gb", QWEN_7B, ["--gpu_gib", 24], False),
        ("1-gpu-24gb", QWEN_1_5B | {"tie_word_embeddings": True}, ["--gpu_gib", 24], True),
        ("qwen3-base", QWEN3_4B, FOUR_GPUS, True),
        ("qwen3-thinking", QWEN3_4B, FOUR_GPUS, True),
        ("qwen3-thinking", QWEN3_4B, [*FOUR_GPUS, "--vllm_gpu_memory_utilization", 0.12], False),
    ],
)
def test_the_memory_estimate(dry_run, tmp_path, monkeypatch, recipe, policy, hardware, fits):
    monkeypatch.setattr("tinyv_trl.data.training_data.AutoTokenizer.from_pretrained", lambda *_, **__: None)
    AutoConfig.for_model(**{"model_type": "qwen2"} | policy).save_pretrained(tmp_path / "policy")
    Qwen2Config(**QWEN_1_5B, tie_word_embeddings=True).save_pretrained(tmp_path / "judge")
    printed = dry_run(recipe, "--model_name_or_path", "policy", "--verifier_model", "judge", *hardware)
    # 1.54 billion parameters of 2 bytes, a cache of 1 GiB and a CUDA context.
    assert "judge 4.9 GiB" in " ".join(printed.split())
    assert ("won't fit" not in printed) == fits


def test_the_plan_follows_the_lengths_and_the_micro_batch(dry_run, tmp_path, monkeypatch):
    monkeypatch.setattr("tinyv_trl.data.training_data.AutoTokenizer.from_pretrained", lambda *_, **__: None)
    AutoConfig.for_model(**QWEN3_4B).save_pretrained(tmp_path / "policy")

    def activations(tokens):
        flags = ["--model_name_or_path", "policy", "--max_tokens_per_micro_batch", tokens]
        printed = dry_run("qwen3-thinking", *FOUR_GPUS, *flags)
        # 44 GiB, less 1 and 7.5 of weights, at 144 KiB a token.
        assert "holds 14 sequences of the full 17408 tokens, and an engine gets 128" in printed
        assert "The peak is less than the sum" in printed
        return float(re.search(r"activations +([\d.]+)", printed)[1])

    assert activations(1000) == activations(17408) == activations("null") < activations(2 * 17408) - 9


def test_a_longer_completion_needs_no_other_setting(tmp_path):
    policy = save_tiny_model(tmp_path / "policy", "qwen3", max_position_embeddings=40960)
    few = save_problems(tmp_path / "few.jsonl", problems(128))
    (tmp_path / "mine.yaml").write_text("extends: recommended/dapo\nmax_completion_length: 16384")
    flags = {"model_name_or_path": policy, "dataset_name": few, "validation_benchmarks": few, "use_cpu": True}
    for validation, most in (("null", 16384), (32768, 32768)):
        more = {"validation_max_completion_length": validation, "output_dir": tmp_path / "run"}
        recipe = Recipe.read(str(tmp_path / "mine.yaml"), as_flags(flags | more))
        args = recipe.arguments()
        data = Preparation(args, **trainer_inputs(recipe, args), absent=print).data
        assert args.vllm_max_model_length == data.longest_prompt + most


def test_a_dry_run_says_what_the_papers_recipe_writes(dry_run, tmp_path, monkeypatch):
    monkeypatch.setattr("tinyv_trl.data.training_data.AutoTokenizer.from_pretrained", lambda *_, **__: None)
    monkeypatch.setattr("tinyv_trl.run.disk.free_bytes", lambda _: 500e9)
    Qwen2Config(**QWEN_7B).save_pretrained(tmp_path / "policy")
    command = ["qwen2.5-math-7b-tinyv", "--model_name_or_path", "policy", "--accelerate_config", "zero3"]
    printed = dry_run(*command)
    assert "where 500 GB is free: 8 checkpoint(s) of 107 GB, a final model of 15 GB" in printed
    assert "WARNING: The disk won't hold the run, which needs about 87" in printed
    assert "Set save_total_limit to 3" in printed
    assert "won't hold" not in dry_run(*command, "--save_total_limit", 3)
    assert "won't hold" in dry_run(*command, "--save_total_limit", 4)


def test_a_dry_run_checks_the_context(dry_run, tiny_model):
    assert "the model's context is 4096" in dry_run("qwen2.5-7b-tinyv", "--model_name_or_path", tiny_model)


@pytest.mark.parametrize("recipe", ["paper/qwen2.5-7b-tinyv", "paper/qwen2.5-7b-mixed", "examples/r1-zero"])
def test_the_papers_recipe_and_the_example_train(recipe, tiny_model, chat_server, paper_data, tmp_path, monkeypatch):
    monkeypatch.setattr("tinyv_trl.data.mixing.load_problems", _first_problems)
    overrides = {
        "model_name_or_path": tiny_model,
        "verifier_url": chat_server(same_digits).url,
        "verifier_model": "fake-judge",
        "use_cpu": True,
        "use_vllm": False,
        "bf16": False,
        "output_dir": tmp_path / "run",
        "prompts_per_rollout": 2,
        "num_generations": 2,
        "rows_per_update": 2,
        "per_device_train_batch_size": 1,
        "max_completion_length": 4,
        "max_steps": 2,
        "validation_benchmarks": ["math500", "amc"],
        "validation_limit": 1,
    }
    assert main(["train", "--config", recipe, *as_flags(overrides)]) == 0
    assert read_document(tmp_path / "run" / POLICY_FILE)["step"] == 2
    assert len(verdicts(tmp_path / "run")) == 4
    assert 0 in logged(tmp_path / "run", "eval_amc_accuracy")
    assert bool(logged(tmp_path / "run", "kl")) == recipe.startswith("paper/")


def _first_problems(*arguments, **keywords):
    """Counting the tokens of all 5,000 for each recipe would take most of the test's time."""
    from tinyv.data.problems import load_problems

    return load_problems(*arguments, **keywords)[:50]


def test_download_fetches_what_a_dry_run_needs(dry_run, capsys, monkeypatch, tmp_path):
    monkeypatch.delenv("HF_HUB_OFFLINE")
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    models = ["--model_name_or_path", model, "--verifier_model", model]
    assert main(["download", "smoke/bigmath", "--no_weights", "--dataset_name", "problems.jsonl", *models]) == 0
    assert "300 problems" in capsys.readouterr().out
    printed = dry_run("smoke/bigmath", *models, "--validation_benchmarks", "null")
    assert "at the peak" in printed
    assert "WARNING" not in printed


def test_the_recommended_recipes_skip_rows_and_the_papers_cannot(dry_run):
    for recipe in [name for name in POLICY_RECIPES if name.startswith("recommended/")]:
        assert "# Plan for" in dry_run(recipe, "--skip_zero_advantage")
    assert "beta is 0.001" in dry_run("paper/base", "--skip_zero_advantage")


def test_one_weight_for_a_long_completion_is_warned_of(dry_run, caplog):
    recipe = "1-gpu-24gb"
    dry_run(recipe)
    whole = ("--vllm_importance_sampling_mode", "sequence_mask")
    dry_run(recipe, *whole, "--max_completion_length", 512)
    dry_run(recipe, *whole, "--vllm_importance_sampling_correction", "false")
    assert "weighs a whole completion" not in caplog.text
    dry_run(recipe, *whole)
    assert "weighs a whole completion" in caplog.text


@pytest.fixture
def on_a_cpu(toy_policy, tmp_path):
    data = save_problems(tmp_path / "rows.jsonl", coloured("gbgb"))
    small = {name: SETTINGS[name] for name in ("use_cpu", "instruction", "prompts_per_rollout", "num_generations")}
    small |= {"rows_per_update": 8, "max_completion_length": 10, "max_steps": 1, "pad_to_multiple_of": 4}
    places = {"model_name_or_path": toy_policy, "dataset_name": data, "output_dir": tmp_path / "run"}
    without = {"use_vllm": False, "bf16": False, "verifier_setup": "rule_only", "verifier_model": None}
    return as_flags(small | places | without | {"validation_benchmarks": data, "eval_on_start": False})


def test_the_dapo_recipe_trains(on_a_cpu, tmp_path):
    assert main(["train", "--config", "dapo", *on_a_cpu, "--soft_punish_cache", "5"]) == 0
    run = tmp_path / "run"
    assert logged(run, "tinyv/rollout_filled") == logged(run, "tinyv/rows_trained") == {1: 1}
    assert logged(run, "rewards/soft_overlong_punishment/mean")[1] < 0


def test_a_run_from_a_recipe_that_has_changed_is_told_how_to_go_on(on_a_cpu, tmp_path, capsys):
    command = ["train", "--config", "1-gpu-24gb", *on_a_cpu]
    released = {"beta": 0.001, "entropy_coef": 0.001, "epsilon_high": "null"}
    released |= {"vllm_importance_sampling_correction": False, "vllm_importance_sampling_mode": "sequence_mask"}
    assert main([*command, *as_flags(released)]) == 0
    assert main([*command, "--max_steps", "2"]) == 1
    refusal = capsys.readouterr().err
    assert "beta: was 0.001, is now 0.0" in refusal
    advice = next(line for line in refusal.splitlines() if "--config" in line).partition("use ")[2].split()
    assert advice[:2] == ["--config", str(tmp_path / "run/recipe.yaml")]
    assert main(["train", *advice, "--max_steps", "2"]) == 0
    assert list(logged(tmp_path / "run", "kl")) == [1, 2]

import pytest
import yaml
from transformers import Qwen2Config

from support.dead_groups import coloured
from support.fake_server import same_digits
from support.toy_task import SETTINGS, as_flags, logged, problems, save_problems
from tinyv.cli import main
from tinyv.runtime.run_folder import POLICY_FILE, read_verdicts
from tinyv.runtime.storage import read_document
from tinyv_trl.config.shipped import shipped_files

POLICY_RECIPES = [
    name for name in shipped_files("recipes") if name.startswith(("paper/", "recommended/", "smoke/", "examples/"))
]
# From the models' cards.
QWEN = {"vocab_size": 152064, "num_hidden_layers": 28, "max_position_embeddings": 4096}
QWEN_7B = QWEN | {"hidden_size": 3584, "intermediate_size": 18944, "num_attention_heads": 28, "num_key_value_heads": 4}
QWEN_1_5B = QWEN | {"hidden_size": 1536, "intermediate_size": 8960, "num_attention_heads": 12, "num_key_value_heads": 2}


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


def test_the_papers_settings_and_plan(dry_run, paper_data):
    printed = dry_run("qwen2.5-7b-tinyv", "--accelerate_config", "zero3", data=())
    expected = {
        "generation_batch_size": 1024,
        "num_generations": 8,
        "gradient_accumulation_steps": 16,
        "max_steps": 936,
        "beta": 0.001,
        "use_bias_correction_kl": False,
        "entropy_coef": 0.001,
        "epsilon": 0.2,
        "loss_type": "dapo",
        "learning_rate": 1e-6,
        "lr_scheduler_type": "constant",
        "weight_decay": 0.01,
        "bf16": True,
        "dtype": "float32",
        "max_completion_length": 4096,
        "vllm_importance_sampling_correction": False,
        "vllm_tensor_parallel_size": 2,
        "verifier_rule": "prime",
        "verifier_skip_settled": False,
        "seed": 1,
        "save_steps": 128,
        "eval_steps": 16,
    }
    assert {name: yaml.safe_load(printed)[name] for name in expected} == expected
    assert "4999 problems, 39 rollouts, 78 steps. The run has 12 epochs" in printed


@pytest.mark.parametrize(
    ("recipe", "policy", "hardware", "fits"),
    [
        ("qwen2.5-math-7b-tinyv", QWEN_7B, ["--accelerate_config", "zero3"], True),
        ("qwen2.5-math-7b-tinyv", QWEN_7B, ["--accelerate_config", "ddp"], False),
        ("8-gpus", QWEN_7B, ["--accelerate_config", "zero3"], True),
        ("1-gpu-80gb", QWEN_7B, [], True),
        ("1-gpu-80gb", QWEN_7B, ["--gpu_gib", 24], False),
        ("1-gpu-24gb", QWEN_1_5B | {"tie_word_embeddings": True}, ["--gpu_gib", 24], True),
    ],
)
def test_the_memory_estimate(dry_run, tmp_path, monkeypatch, recipe, policy, hardware, fits):
    monkeypatch.setattr("tinyv_trl.planning.dry_run.AutoTokenizer.from_pretrained", lambda *_, **__: None)
    Qwen2Config(**policy).save_pretrained(tmp_path / "policy")
    Qwen2Config(**QWEN_1_5B, tie_word_embeddings=True).save_pretrained(tmp_path / "judge")
    printed = dry_run(recipe, "--model_name_or_path", "policy", "--verifier_model", "judge", *hardware)
    # 1.54 billion parameters of 2 bytes, a cache of 1 GiB and a CUDA context.
    assert "judge 4.9 GiB" in " ".join(printed.split())
    assert ("won't fit" not in printed) == fits


def test_a_dry_run_says_what_the_papers_recipe_writes(dry_run, tmp_path, monkeypatch):
    monkeypatch.setattr("tinyv_trl.planning.dry_run.AutoTokenizer.from_pretrained", lambda *_, **__: None)
    monkeypatch.setattr("tinyv_trl.planning.disk.free_bytes", lambda _: 500e9)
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


@pytest.mark.parametrize("recipe", [name for name in POLICY_RECIPES if name.startswith(("paper/", "examples/"))])
def test_each_paper_recipe_and_example_trains(recipe, tiny_model, chat_server, paper_data, tmp_path, monkeypatch):
    # Two of the sets can't be fetched in tests, so stand-ins lie where an offline cluster would keep them.
    for name in ("bigmath", "math500", "amc", "olympiad"):
        (tmp_path / f"{name}.parquet").symlink_to(paper_data / f"{name}.parquet")
    save_problems(tmp_path / "deepscaler.jsonl", problems())
    monkeypatch.setenv("TINYV_DATA_DIR", str(tmp_path))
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
    assert len(list(read_verdicts(tmp_path / "run"))) == 4
    assert 0 in logged(tmp_path / "run", "eval_amc_accuracy")
    assert bool(logged(tmp_path / "run", "kl")) == (recipe.startswith("paper/") and "no_kl" not in recipe)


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
    printed = dry_run("smoke/bigmath", *models)
    assert "at the peak" in printed
    assert "WARNING" not in printed


@pytest.mark.parametrize("recipe", [name for name in POLICY_RECIPES if name.startswith("recommended/")])
def test_the_recommended_recipes_skip_rows_and_the_papers_cannot(dry_run, recipe):
    assert "# Plan for" in dry_run(recipe, "--skip_zero_advantage")
    assert "beta is 0.001" in dry_run("paper/base", "--skip_zero_advantage")


@pytest.mark.parametrize("recipe", ["1-gpu-24gb", "1-gpu-80gb"])
def test_the_lora_recipes_correct_each_token_and_a_weight_for_all_is_warned_of(dry_run, caplog, recipe):
    settings = yaml.safe_load(dry_run(recipe))
    assert settings["vllm_importance_sampling_correction"]
    assert settings["vllm_importance_sampling_mode"] == "token_truncate"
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


@pytest.mark.parametrize("recipe", ["8-gpus", "1-gpu-24gb"])
def test_a_run_from_a_recipe_that_has_changed_is_told_how_to_go_on(recipe, on_a_cpu, tmp_path, capsys):
    command = ["train", "--config", recipe, *on_a_cpu]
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

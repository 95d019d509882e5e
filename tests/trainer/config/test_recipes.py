import pytest

from tinyv import TinyVError
from tinyv_trl.config.run_settings import Recipe


@pytest.fixture
def read(tmp_path):
    def read(text, *flags):
        path = tmp_path / "recipe.yaml"
        path.write_bytes(text if isinstance(text, bytes) else f"model_name_or_path: m\n{text}".encode())
        return Recipe.read(str(path), flags).values

    return read


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("learning_rate: 1e-6", 1e-6),
        ("learning-rate: '1E-6'", 1e-6),
        ("save_strategy: no", "no"),
        ("use_vllm: no", False),
        ("use_vllm: Yes", True),
        ("run_name: 1.10", "1.10"),
        ("seed: 010", 10),
        ("max_prompt_length: ~", None),
        ("validation_benchmarks: amc", ["amc"]),
        ("reward_weights: [1, 5e-1]", [1, 0.5]),
        ("report_to: [tensorboard, wandb]", ["tensorboard", "wandb"]),
        ("pad_to_multiple_of: 64", 64),
        (
            "lr_scheduler_kwargs: {min_lr: 1e-7, flag: no, name: '1e-7'}",
            {"min_lr": 1e-7, "flag": False, "name": "1e-7"},
        ),
    ],
)
def test_values_mean_what_they_seem_to(read, text, value):
    assert read(text)[text.partition(":")[0].replace("-", "_")] == value


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows(read, encoding):
    assert read("model_name_or_path: é\r\n\r\nseed: 3\r\n".encode(encoding)) == read(
        "model_name_or_path: é\nseed: 3".encode()
    )


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("learning_rat: 1", [], "recipe.yaml: there is no setting 'learning_rat'. Did you mean 'learning_rate'"),
        ("", ["--verifier_modle", "x"], "command line.*Did you mean 'verifier_model'"),
        ("max_steps: 2.5", [], "max_steps is '2.5', and must be a whole number"),
        ("max_steps: true", [], "must be a whole number"),
        ("beta: 0,001", [], "must be a number"),
        ("beta: nan", [], "must be a number"),
        ("beta:", [], "beta is empty"),
        ("use_vllm: maybe", [], "true or false"),
        ("loss_type: dappo", [], "one of grpo"),
        ("lr_scheduler_type: flat", [], "one of linear"),
        ("seed: 1\nseed: 2", [], "line 3: seed is set a second time"),
        ("seed:\xa01\nbeta: 0", [], "no-break spaces"),
        ("seed: [1", [], "not valid YAML"),
        ("generation_kwargs: {a: !!python/name:os.getcwd ''}", [], "not valid YAML"),
        ("extends: recipe.yaml", [], "circle"),
        ("extends: qwen2.5-7b-tiny", [], "paper/qwen2.5-7b-tinyv"),
        ("format_version: 2", [], "format version 2"),
        ("", ["--seed"], "needs a value"),
        ("", ["--seed", "1", "2"], "whole number"),
        ("", ["stray"], "follows no flag"),
        (b"", [], "should have a line"),
    ],
)
def test_mistakes_are_named(read, text, flags, message):
    with pytest.raises(TinyVError, match=message):
        read(text, *flags)


def test_flags_win_over_a_recipe_and_that_over_what_it_extends(read, tmp_path):
    (tmp_path / "base.yaml").write_text("extends: paper/base\nseed: 5\nbeta: 0.5\ngeneration_kwargs: {a: 1, b: 2}")
    flags = ["--beta", "-0.1", "--use-peft", "--eval_steps=null", "--validation_benchmarks", "amc", "aime24"]
    settings = read(
        "extends: base.yaml\nbeta: 0.2\ngeneration_kwargs: {b: 3}", *flags, "--generation_kwargs", '{"c": 4}'
    )
    expected = {"seed": 5, "beta": -0.1, "use_peft": True, "eval_steps": None, "entropy_coef": 0.001}
    expected |= {"validation_benchmarks": ["amc", "aime24"], "generation_kwargs": {"a": 1, "b": 3, "c": 4}}
    assert {name: settings[name] for name in expected} == expected


@pytest.mark.parametrize(("devices", "accumulation"), [(1, 128), (8, 16), (32, 4)])
def test_the_experiment_is_the_same_on_any_number_of_devices(devices, accumulation):
    batching = Recipe.read("qwen2.5-7b-tinyv").batching(devices)
    assert (batching.rows_per_rollout, batching.rows_per_update) == (1024, 512)
    assert (batching.accumulation_steps, batching.updates_per_rollout) == (accumulation, 2)


def test_trls_own_batch_settings_replace_ours():
    flags = ["--generation_batch_size", "32", "--gradient_accumulation_steps", "2"]
    batching = Recipe.read("qwen2.5-7b-tinyv", flags).batching(1)
    assert (batching.prompts_per_rollout, batching.rows_per_update) == (4, 8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rows_per_update: 100", r"100, and must be a multiple of 24 \(per_device_train_batch_size 8 x 3 devices\)"),
        ("rows_per_update: 48\nprompts_per_rollout: 9", "72 rows .* updates of 48 rows"),
        ("rows_per_update: 48\nprompts_per_rollout: 5", "40 rows .* multiple of 24"),
        ("rows_per_update: 48\ngradient_accumulation_steps: 3", "only one of the two"),
        ("prompts_per_rollout: 3\ngeneration_batch_size: 48", "set twice"),
        ("num_generations: 5", "not a multiple of num_generations 5"),
        ("num_generations: 1", "at least 2"),
        ("rows_per_update: 0", "at least 1"),
    ],
)
def test_impossible_batch_sizes(read, text, message):
    with pytest.raises(TinyVError, match=message):
        Recipe(read(text)).batching(3)

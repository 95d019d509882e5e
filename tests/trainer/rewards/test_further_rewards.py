import sys
from types import SimpleNamespace

import pytest
import torch
import yaml
from trl.rewards import get_cosine_scaled_reward

from support.tiny_models import tiny_tokenizer
from support.toy_task import SETTINGS, as_flags, logged, problems, save_problems, verdicts
from tinyv import TinyVError
from tinyv.cli import main
from tinyv.responses import response_text
from tinyv.runtime.declarations import defaults
from tinyv_trl import TinyVGRPOTrainer
from tinyv_trl.config.rewards import NAMES, RewardOptions
from tinyv_trl.rewards import named_rewards
from tinyv_trl.rewards.named_rewards import NAMED_REWARDS, Response

ONE_GROUP = {"prompts_per_rollout": 1, "num_generations": 8, "rows_per_update": 8, "max_steps": 1}
WHOLE = "<think>\nSo.\n</think>\n<answer>\n4\n</answer>"


def rewards(name, responses, **settings):
    usual = defaults(RewardOptions) | {"max_completion_length": 100, "num_generations": 4}
    return NAMED_REWARDS[name](responses, SimpleNamespace(**usual | settings))


def of_lengths(lengths, correct):
    return [Response("", range(length), each) for length, each in zip(lengths, correct, strict=True)]


def test_every_name_has_its_function():
    assert ("accuracy", *NAMED_REWARDS) == NAMES


@pytest.mark.parametrize(
    ("text", "expected"),
    [(WHOLE, [1, 1]), ("<think>So.</think> 4", [1, 0]), ("<think>\nSo", [0, 0.25]), (WHOLE * 2, [0, 0]), ("4", [0, 0])],
)
def test_format_and_tag_count(text, expected):
    assert [rewards(name, [Response(text, [], True)])[0] for name in ("format", "tag_count")] == expected


@pytest.mark.parametrize("opened", ["", "<think>", "<think>\n"])
def test_a_tag_that_the_prompt_wrote_counts(opened):
    tokenizer = tiny_tokenizer()
    text = response_text(tokenizer, tokenizer.encode(f"Go:\n{opened}"), tokenizer.encode(WHOLE.removeprefix(opened)))
    assert [rewards(name, [Response(text, [], True)])[0] for name in ("format", "tag_count")] == [1, 1]


def test_cosine_is_trls_with_our_verdict(monkeypatch):
    lengths, correct = [0, 25, 100, 130] * 2, [True] * 4 + [False] * 4
    monkeypatch.setattr("trl.rewards.accuracy_rewards.accuracy_reward", lambda *_: correct)
    ids = [range(length) for length in lengths]
    assert rewards("cosine", of_lengths(lengths, correct)) == pytest.approx(
        get_cosine_scaled_reward(100, min_value_wrong=0)([], [], ids)
    )
    own = {"cosine_max_len": 50, "cosine_min_value_wrong": -3, "cosine_max_value_correct": 2}
    expected = get_cosine_scaled_reward(50, min_value_wrong=-3, max_value_correct=2)([], [], ids)
    assert rewards("cosine", of_lengths(lengths, correct), **own) == pytest.approx(expected)


def test_length_compares_within_a_group_that_ranks_share(monkeypatch):
    lengths, correct = [10, 20, 30, 50, 7, 7, 7, 7], [True, False, True, False] * 2
    assert rewards("length", of_lengths(lengths, correct)) == [0.5, 0, 0, -0.5, 0, 0, 0, 0]
    monkeypatch.setattr(named_rewards, "gather_object", lambda _: lengths)
    monkeypatch.setattr(named_rewards, "PartialState", lambda: SimpleNamespace(process_index=1))
    assert rewards("length", of_lengths(lengths[2:4], correct[2:4])) == [0, -0.5]


def test_the_penalties_take_their_arguments():
    repeating = [Response("", [5] * 5, True)]
    assert rewards("repetition_penalty", repeating, repetition_n_grams=2, repetition_max_penalty=-2) == [-1.5]
    long = of_lengths([75, 90, 100], [True] * 3)
    assert rewards("soft_overlong_punishment", long) == [0, -0.6, -1]
    assert rewards("soft_overlong_punishment", long, max_completion_len=95, soft_punish_cache=10) == [0, -0.5, -1]


@pytest.mark.parametrize(("listed", "weights"), [(["cosine", "accuracy"], [0.5, 2, 0.1]), (["cosine"], [2, 0.5, 0.1])])
def test_weights_follow_the_list_and_each_row_has_its_rewards(make_trainer, tmp_path, listed, weights):
    def place(completions, **_):
        return [None, *range(1, len(completions))]

    flat = {"cosine_min_value_correct": 1, "cosine_max_value_wrong": -1, "cosine_min_value_wrong": -1}
    make_trainer(trainer={"reward_funcs": [*listed, place]}, reward_weights=weights, **ONE_GROUP | flat).train()
    rows = verdicts(tmp_path / "run")
    # Only the judge knows that blue is right.
    right = [row["answer"] == "blue" for row in rows]
    assert 0 < sum(right) < 8
    expected = [{"tinyv": each, "cosine": 2 * each - 1, "place": row or None} for row, each in enumerate(right)]
    assert [row["rewards"] for row in rows] == expected
    totals = torch.tensor([2 * each + 0.5 * (2 * each - 1) + 0.1 * row for row, each in enumerate(right)])
    assert [row["total_reward"] for row in rows] == pytest.approx(totals.tolist())
    advantages = (totals - totals.mean()) / (totals.std() + 1e-4)
    assert [row["advantage"] for row in rows] == pytest.approx(advantages.tolist(), abs=1e-5)


def test_each_row_has_its_length_and_whether_it_was_cut_off(make_trainer, tmp_path):
    make_trainer(max_completion_length=8, **ONE_GROUP).train()
    # The end of turn is red's eighth token, and would be blue's ninth.
    endings = {(row["answer"], row["tokens"], row["cut_off"]) for row in verdicts(tmp_path / "run")}
    assert endings >= {("red", 8, False), ("blue", 8, True)}


def test_a_list_that_is_wrong(make_trainer):
    with pytest.raises(TinyVError, match="has 3 entries, and needs 2: one for each"):
        make_trainer(trainer={"reward_funcs": ["accuracy", "format"]}, reward_weights=[1, 1, 1])
    with pytest.raises(TinyVError, match="accuracy more than once"):
        make_trainer(trainer={"reward_funcs": ["accuracy", "accuracy"]})


MY_REWARDS = """
calls = []

def by_level(completions, level, solution, id, extra, **keywords):
    calls.append((level, solution, id, extra))
    return [float(each) for each in level]

async def later(completions, **_):
    print("- Scoring")
    return [1] * len(completions)

def crashes(completions, **keywords):
    return keywords["difficulty"]

def one_number(completions, **_):
    return 1.0
"""


@pytest.fixture
def command(toy_policy, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "my_rewards.py").write_text(MY_REWARDS)
    own = {"solution": "Worked out.", "completions": "an earlier model's"}
    rows = [row | own | {"level": n, "extra": [n, "mixed"][n % 2]} for n, row in enumerate(problems(2))]
    settings = SETTINGS | {"model_name_or_path": toy_policy, "output_dir": "run", "verifier_setup": "rule_only"}
    settings |= {"dataset_name": save_problems(tmp_path / "data.jsonl", rows), "max_steps": 1}
    yield lambda *flags: (main(["train", *as_flags(settings), *flags]), *capsys.readouterr())
    sys.modules.pop("my_rewards", None)


def test_from_the_command_line_a_function_gets_the_datas_columns(command, tmp_path):
    assert (
        command("--reward_funcs", "my_rewards:by_level", "--shuffle_dataset=false", "--remove_unused_columns")[0] == 0
    )
    [call] = sys.modules["my_rewards"].calls
    assert call == ([0] * 4 + [1] * 4, ["the sky"] * 8, ["0"] * 4 + ["1"] * 4, [0] * 4 + ["mixed"] * 4)
    assert logged(tmp_path / "run", "rewards/by_level/mean") == {1: 0.5}


def test_columns_that_nothing_needs_are_not_kept(command, monkeypatch):
    kept = []
    monkeypatch.setattr(TinyVGRPOTrainer, "train", lambda trainer: kept.extend(trainer.data.problems))
    assert command("--reward_funcs", "format")[0] == 0
    assert [{*problem.columns} - {"pass_rate"} for problem in kept] == [set(), set()]


def test_a_dry_run_calls_each_function_once(command):
    functions = ["my_rewards:by_level", "my_rewards:later", *NAMES]
    code, out, _ = command("--dry_run", "--reward_funcs", *functions, "--instruction", "\boxed")
    assert yaml.safe_load(out)["reward_funcs"] == functions
    assert code == 0 and "Reward later: [1.0, 1.0]" in out
    assert "#   <|im_start|>user\n#   Q0? \\x08oxed<|im_end|>" in out
    assert sys.modules["my_rewards"].calls == [([0] * 4, ["the sky"] * 4, ["0"] * 4, [0] * 4)]


@pytest.mark.parametrize(
    ("function", "words"),
    [
        ("crashes", ["crashes failed", "my_rewards.py", "KeyError: 'difficulty'", "level"]),
        ("one_number", ["gave 1.0 for 4 completions"]),
        ("absent", ["no module:function"]),
    ],
)
def test_a_dry_run_finds_a_function_that_fails(command, function, words):
    code, _, error = command("--dry_run", "--reward_funcs", f"my_rewards:{function}")
    assert code != 0 and all(word in error for word in words)

from itertools import groupby
from statistics import fmean

import pytest
import torch
from datasets import Dataset
from transformers import TrainerCallback

from support.dead_groups import UPDATE, coloured
from support.toy_task import BLUE, RED, blue_is_right, logged, problems, verdicts
from tinyv import JudgeError
from tinyv.runtime.run_folder import checkpoints

DYNAMIC = UPDATE | {"dynamic_sampling": True, "prompts_per_rollout": 2, "num_generations": 8, "rows_per_update": 16}
DYNAMIC |= {"per_device_train_batch_size": 8, "max_steps": 1}


def half_blue(prompts, trainer):
    tokenizer = trainer.processing_class
    return {
        "prompt_ids": tokenizer.apply_chat_template(prompts, add_generation_prompt=True)["input_ids"],
        "completion_ids": tokenizer([f"{each}<|im_end|>" for each in (BLUE, RED) * (len(prompts) // 2)])["input_ids"],
        "logprobs": None,
    }


def groups_of(run):
    return [list(rows) for _, rows in groupby(verdicts(run), lambda row: (row["step"], row["group"]))]


def is_trained(group):
    return group[0]["advantage"] is not None


def test_dead_groups_are_replaced_whatever_other_rewards_say(make_trainer, tmp_path):
    def noise(completions, id, log_extra, **_):
        log_extra("problem", id)
        return [row % 3 / 10 for row in range(len(completions))]

    trainer = make_trainer(
        trainer={"reward_funcs": ["accuracy", "length", noise]},
        log_completions=True,
        rows=[
            row | {"id": str(place), "data_source": row["answer"]} for place, row in enumerate(coloured("bg gg bb bb"))
        ],
        scale_rewards="batch",
        **DYNAMIC,
    )
    trainer.train()
    run = tmp_path / "run"
    groups, rows = groups_of(run), verdicts(run)
    assert [group[0]["id"] for group in groups] == list("012345")
    assert all(len({row["total_reward"] for row in group}) > 1 for group in groups)
    assert [is_trained(group) for group in groups] == [True, False, False, False, True, False]

    kept = groups[0] + groups[4]
    totals = torch.tensor([row["total_reward"] for row in kept]).view(2, 8)
    expected = ((totals - totals.mean(1, keepdim=True)) / (totals.std() + 1e-4)).flatten().tolist()
    assert [row["advantage"] for row in kept] == pytest.approx(expected, abs=1e-5)
    assert [turns[0]["content"] for turns in trainer._logs["completion"]] == [row["response"] for row in kept]
    assert list(trainer._logs["extra"]["problem"]) == [row["id"] for row in kept]

    of_all = {
        "tinyv/rule_accepted": fmean(row["correct"] for row in rows),
        "rewards/tinyv/mean": fmean(row["correct"] for row in rows),
        "reward": fmean(row["total_reward"] for row in rows),
        "completions/mean_length": fmean(row["tokens"] for row in rows),
        "completions/max_length": max(row["tokens"] for row in rows),
        "tinyv/groups_with_gradient": fmean(len({row["reward"] for row in group}) > 1 for group in groups),
        "tinyv/source/green/share": 0.5,
        "tinyv/groups_sampled": 6,
        "tinyv/sampling_rounds": 2,
        "tinyv/rollout_filled": 1,
    }
    assert {name: logged(run, name)[1] for name in of_all} == pytest.approx(of_all, abs=1e-6)


@pytest.mark.parametrize(
    "loss", [{"loss_type": "dapo"}, {"loss_type": "grpo"}, {"loss_type": "bnpo", "entropy_coef": 1}]
)
def test_after_the_last_round_it_trains_on_what_there_is_and_nothing_dilutes_that(make_trainer, tmp_path, caplog, loss):
    settings = DYNAMIC | loss | {"dynamic_sampling_rounds": 2, "max_steps": 2}
    rewards = {"reward_funcs": ["accuracy", "length"]}
    short = make_trainer(trainer=rewards, rows=coloured("bg" + "g" * 20), **settings)
    short.train()
    run = tmp_path / "run"
    assert "After step 0, 1 of the 6 groups sampled in 2 rounds have a gradient" in caplog.text
    assert logged(run, "tinyv/rollout_filled") == {1: 0.5, 2: 0}
    assert logged(run, "tinyv/groups_sampled") == {1: 6, 2: 10}
    assert [is_trained(group) for group in groups_of(run)] == [True] + [False] * 15
    assert logged(run, "grad_norm")[2] == 0

    # The same samples, as a rollout of their own.
    first = groups_of(run)[0]

    def replay(prompts, trainer):
        tokenizer = trainer.processing_class
        return {
            "prompt_ids": tokenizer.apply_chat_template(prompts, add_generation_prompt=True)["input_ids"],
            "completion_ids": tokenizer([row["response"] + tokenizer.eos_token for row in first])["input_ids"],
            "logprobs": None,
        }

    alone = {"prompts_per_rollout": 1, "rows_per_update": 8}
    make_trainer(rewards | {"rollout_func": replay}, coloured("b"), "alone", **DYNAMIC | loss | alone).train()
    assert logged(run, "grad_norm")[1] == pytest.approx(logged(tmp_path / "alone", "grad_norm")[1], rel=1e-4)


def test_while_every_group_is_useful_it_changes_nothing(make_trainer, tmp_path):
    settings = DYNAMIC | {"shuffle_dataset": True, "max_steps": 3, "beta": 0.01, "learning_rate": 1e-4}
    settings |= {"num_generations": 16, "rows_per_update": 32, "per_device_train_batch_size": 32}
    trainers = [
        make_trainer(rows=coloured("bbbb"), run=str(dynamic), **settings | {"dynamic_sampling": dynamic})
        for dynamic in (True, False)
    ]
    for trainer in trainers:
        trainer.train()
    assert set(logged(tmp_path / "True", "tinyv/sampling_rounds").values()) == {1}
    assert verdicts(tmp_path / "True") == verdicts(tmp_path / "False")
    torch.testing.assert_close(*(trainer.model.state_dict() for trainer in trainers), rtol=0, atol=0)


@pytest.mark.parametrize("dynamic", [True, False])
def test_a_resume_after_the_judge_failed_is_exact(make_trainer, judge, tmp_path, dynamic):
    # Only the judge accepts blue for the sky. An update takes two rollouts, but an epoch has three.
    rows = problems(3) + problems(4, reference="7")
    settings = {"rows": rows, "dynamic_sampling": dynamic, "rows_per_update": 16, "verifier_cache_size": 1}

    class Outage(TrainerCallback):
        def on_substep_end(self, args, state, control, **_):
            if state.global_step == 2:
                judge.reply = lambda *_: 500

    settings |= {"max_steps": 5, "per_device_train_batch_size": 4, "pad_to_multiple_of": 4}
    with pytest.raises(JudgeError, match="not trained on"):
        make_trainer(trainer={"callbacks": [Outage()]}, **settings).train()
    judge.reply = blue_is_right
    resumed, whole = make_trainer(**settings), make_trainer(run="whole", **settings)
    resumed.train()
    whole.train()
    assert verdicts(tmp_path / "run") == verdicts(tmp_path / "whole")
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)
    if dynamic:
        trained = [group for group in groups_of(tmp_path / "run") if is_trained(group)]
        assert {group[0]["reference"] for group in trained} == {"the sky"}
        assert logged(tmp_path / "run", "tinyv/epochs_drawn")[5] > 3


def test_epochs_count_the_problems_that_were_drawn(make_trainer, tmp_path):
    # A rollout draws 6 of the 12 problems to train on 2, so an epoch takes 2 steps and not 6.
    settings = DYNAMIC | {"max_steps": -1, "num_train_epochs": 2, "save_strategy": "epoch", "learning_rate": 6e-6}
    settings |= {"rows": coloured("bg gg bg" * 2), "eval_strategy": "epoch", "decontaminate": False}
    settings |= {"trainer": {"eval_dataset": Dataset.from_list(coloured("b")), "rollout_func": half_blue}}
    assert make_trainer(**settings).train().global_step == 4
    run = tmp_path / "run"
    assert logged(run, "epoch") == {1: 0.5, 2: 1, 3: 1.5, 4: 2}
    assert list(checkpoints(run)) == list(logged(run, "eval_validation_accuracy")) == [2, 4]
    assert logged(run, "learning_rate") == pytest.approx({1: 6e-6, 2: 4.5e-6, 3: 3e-6, 4: 1.5e-6})
    assert make_trainer(**settings).train().global_step == 4
    assert make_trainer(**settings | {"num_train_epochs": 3}).train().global_step == 6


@pytest.mark.parametrize("dynamic", [False, True])
def test_adaptive_sampling_turns_to_the_useful_problems_and_resumes_exactly(make_trainer, tmp_path, dynamic):
    settings = DYNAMIC | {"adaptive_sampling": True, "dynamic_sampling": dynamic, "rows": coloured("bggggb")}
    settings |= {"save_strategy": "steps", "lr_scheduler_type": "constant", "learning_rate": 1e-5, "rows_per_update": 8}
    settings |= {"trainer": {"rollout_func": half_blue}}
    # The first run ends inside a rollout, and the second between two.
    for run, steps in [("inside", 7), ("inside", 8), ("run", 8), ("run", 16), ("whole", 16)]:
        make_trainer(run=run, **settings | {"max_steps": steps}).train()
    run, inside = tmp_path / "run", groups_of(tmp_path / "inside")
    assert verdicts(run) == verdicts(tmp_path / "whole")
    assert logged(run, "grad_norm") == logged(tmp_path / "whole", "grad_norm")
    assert [[group[0]["id"] for group in inside if group[0]["step"] == step][:2] for step in (6, 7)] == [
        [group[0]["id"] for group in groups_of(run) if group[0]["step"] == 6][:2]
    ] * 2
    assert fmean(group[0]["reference"] == "blue" for group in groups_of(run)[6:]) > 0.5
    assert logged(run, "tinyv/problems_never_solved")[15] == pytest.approx(4 / 6)
    assert logged(run, "tinyv/generated_tokens")[15] == sum(row["tokens"] for row in verdicts(run))


def test_a_pass_rate_column_is_its_prior(make_trainer, tmp_path):
    rows = [row | {"pass_rate": 0.5 * (row["answer"] == "blue")} for row in coloured("gggb" * 40)]
    sizes = {"prompts_per_rollout": 32, "rows_per_update": 128, "per_device_train_batch_size": 128, "max_steps": 1}
    make_trainer(rows=rows, adaptive_sampling=True, **UPDATE | sizes).train()
    assert fmean(row["reference"] == "blue" for row in verdicts(tmp_path / "run")) > 0.3
    assert logged(tmp_path / "run", "tinyv/problems_unseen") == {1: 0}

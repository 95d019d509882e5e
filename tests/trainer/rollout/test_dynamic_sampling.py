from itertools import groupby
from statistics import fmean

import pytest
import torch
from transformers import TrainerCallback

from support.dead_groups import UPDATE, coloured
from support.toy_task import blue_is_right, logged, problems
from tinyv import JudgeError, TinyVError
from tinyv.runtime.run_folder import read_verdicts
from tinyv_trl import TinyVGRPOTrainer
from tinyv_trl.rollout.rounds import drawn_rows, next_round

DYNAMIC = UPDATE | {"dynamic_sampling": True, "prompts_per_rollout": 2, "num_generations": 8, "rows_per_update": 16}
DYNAMIC |= {"per_device_train_batch_size": 8, "max_steps": 1}


class Recording(TinyVGRPOTrainer):
    def _generate_and_score_completions(self, inputs):
        self.batch = super()._generate_and_score_completions(inputs)
        return self.batch


def groups_of(run):
    return [list(rows) for _, rows in groupby(read_verdicts(run), lambda row: (row["step"], row["group"]))]


def is_trained(group):
    return group[0]["advantage"] is not None


def test_dead_groups_are_replaced_whatever_other_rewards_say(make_trainer, tmp_path):
    def noise(completions, id, log_extra, **_):
        log_extra("problem", id)
        return [row % 3 / 10 for row in range(len(completions))]

    trainer = make_trainer(
        trainer={"reward_funcs": ["accuracy", "length", noise]},
        trainer_class=Recording,
        rows=[
            row | {"id": str(place), "data_source": row["answer"]} for place, row in enumerate(coloured("bg gg bb bb"))
        ],
        scale_rewards="batch",
        **DYNAMIC,
    )
    trainer.train()
    run = tmp_path / "run"
    groups, rows = groups_of(run), list(read_verdicts(run))
    assert [group[0]["id"] for group in groups] == list("012345")
    assert all(len({row["total_reward"] for row in group}) > 1 for group in groups)
    assert [is_trained(group) for group in groups] == [True, False, False, False, True, False]

    kept = groups[0] + groups[4]
    totals = torch.tensor([row["total_reward"] for row in kept]).view(2, 8)
    expected = ((totals - totals.mean(1, keepdim=True)) / (totals.std() + 1e-4)).flatten().tolist()
    assert trainer.batch["advantages"].tolist() == pytest.approx(expected, abs=1e-5)
    assert [row["advantage"] for row in kept] == pytest.approx(expected, abs=1e-5)
    texts = trainer.processing_class.batch_decode(trainer.batch["completion_ids"], skip_special_tokens=True)
    assert texts == [row["response"] for row in kept]
    assert list(trainer._logs["extra"]["problem"]) == [row["id"] for row in kept]

    of_all = {
        "tinyv/rule_accepted": fmean(row["correct"] for row in rows),
        "rewards/tinyv/mean": fmean(row["correct"] for row in rows),
        "reward": fmean(row["total_reward"] for row in rows),
        "completions/mean_length": fmean(row["tokens"] for row in rows),
        "completions/max_length": max(row["tokens"] for row in rows),
        "tinyv/groups_with_gradient": 0.5,
        "tinyv/source/green/share": 0.5,
        "tinyv/groups_sampled": 6,
        "tinyv/sampling_rounds": 2,
        "tinyv/rollout_filled": 1,
    }
    assert {name: logged(run, name)[1] for name in of_all} == pytest.approx(of_all, abs=1e-6)


def test_after_the_last_round_it_trains_on_what_there_is(make_trainer, tmp_path, caplog):
    settings = DYNAMIC | {"dynamic_sampling_rounds": 2, "max_steps": 2}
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
    make_trainer(rewards | {"rollout_func": replay}, coloured("b"), "alone", **DYNAMIC | alone).train()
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
    assert list(read_verdicts(tmp_path / "True")) == list(read_verdicts(tmp_path / "False"))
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
    assert list(read_verdicts(tmp_path / "run")) == list(read_verdicts(tmp_path / "whole"))
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)
    if dynamic:
        trained = [group for group in groups_of(tmp_path / "run") if is_trained(group)]
        assert {group[0]["reference"] for group in trained} == {"the sky"}
        assert logged(tmp_path / "run", "tinyv/epochs_drawn")[5] > 3


def test_images_are_refused(make_trainer):
    with pytest.raises(TinyVError, match="dynamic_sampling does not work with"):
        make_trainer(rows=[row | {"image": None} for row in problems()], dynamic_sampling=True)


@pytest.mark.parametrize(
    ("drawn", "useful", "unit", "expected"),
    [(0, 0, 1, 100), (100, 90, 1, 13), (100, 50, 1, 110), (100, 50, 4, 112), (100, 5, 1, 400), (100, 0, 4, 400)],
)
def test_a_round_is_sized_from_the_useful_share(drawn, useful, unit, expected):
    assert next_round(100, drawn, useful, unit) == expected


def test_drawing_goes_on_into_the_next_epochs():
    assert drawn_rows(lambda epoch: [10 * epoch + row for row in range(3)], 3, 2, 5) == [2, 10, 11, 12, 20]

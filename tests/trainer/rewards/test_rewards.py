import threading
from statistics import fmean

import pytest
import torch
from datasets import Dataset
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from support.fake_server import graded
from support.toy_task import blue_is_right, logged, problems, verdicts
from tinyv import Verdict
from tinyv_eval.rollouts import rollout_shares
from tinyv_trl import TinyVReward


def advantages(run):
    return [row["advantage"] for row in verdicts(run)]


def expected_advantages(rewards):
    scored = torch.tensor([reward for reward in rewards if reward is not None])
    return [0 if reward is None else float((reward - scored.mean()) / (scored.std() + 1e-4)) for reward in rewards]


ONE_GROUP = {"prompts_per_rollout": 1, "num_generations": 8, "rows_per_update": 8, "max_steps": 1}


def test_the_judge_gives_a_gradient_to_a_group_that_had_none(make_trainer, tmp_path):
    alone = make_trainer(run="alone", verifier_setup="rule_only", **ONE_GROUP)
    alone.train()
    assert advantages(tmp_path / "alone") == [0] * 8
    assert logged(tmp_path / "alone", "grad_norm") == {1: 0}
    assert logged(tmp_path / "alone", "tinyv/groups_all_wrong") == {1: 1}

    helped = make_trainer(**ONE_GROUP)
    helped.train()
    rows = verdicts(tmp_path / "run")
    assert [row["response"] for row in rows] == [row["response"] for row in verdicts(tmp_path / "alone")]
    right = [float(row["answer"] == "blue") for row in rows]
    assert 0 < sum(right) < 8
    assert advantages(tmp_path / "run") == pytest.approx(expected_advantages(right))
    assert logged(tmp_path / "run", "grad_norm")[1] > 0
    assert logged(tmp_path / "run", "tinyv/groups_gradient_from_judge") == {1: 1}
    assert logged(tmp_path / "run", "tinyv/judge_rescued") == {1: fmean(right)}


def test_reward_rises_and_every_rollout_is_logged(make_trainer, tmp_path):
    reported = []

    class Reporter(TrainerCallback):
        def on_log(self, args, state, control, logs, **_):
            reported.append(dict(logs))

    sizes = {"num_generations": 8, "rows_per_update": 16, "per_device_train_batch_size": 16, "max_steps": 16}
    sizes["learning_rate"] = 6e-4
    make_trainer(trainer={"callbacks": [Reporter()]}, **sizes).train()
    rewards = list(logged(tmp_path / "run", "reward").values())
    assert fmean(rewards[:2]) < 0.65 < 0.85 < fmean(rewards[-4:])
    assert len(verdicts(tmp_path / "run")) == 16 * 16
    for logs in reported[:16]:
        assert logs["tinyv/reward_share"] == pytest.approx(logs["tinyv/reward_seconds"] / logs["step_time"])
        # A rescue is tried beside a decoy too.
        asked = 1 - logs["tinyv/no_answer"] + logs["tinyv/judge_rescued"] + logs["tinyv/decoy_refused"]
        assert logs["tinyv/judge_calls"] + logs["tinyv/cache_hits"] == round(16 * asked)


def test_overlapped_grading_gives_the_serial_rewards_and_weights(make_trainer, tmp_path):
    trainers = [make_trainer(run=str(overlap), verifier_overlap=overlap, beta=0.01) for overlap in (True, False)]
    for trainer in trainers:
        trainer.train()
    assert verdicts(tmp_path / "True") == verdicts(tmp_path / "False")
    torch.testing.assert_close(*(trainer.model.state_dict() for trainer in trainers), rtol=0, atol=0)


def test_the_judge_works_while_the_log_probabilities_are_computed(make_trainer, judge):
    computing = threading.Event()
    trainer = make_trainer(max_steps=1, beta=0.01, verifier_max_failure_share=0)
    trainer.ref_model.register_forward_hook(lambda *_: computing.set())
    judge.reply = lambda message, request: blue_is_right(message, request) if computing.wait(20) else 500
    trainer.train()
    assert trainer.state.log_history[0]["tinyv/judge_rescued"] > 0


def test_a_failed_row_is_left_out_even_beside_another_reward(make_trainer, judge, tmp_path):
    def bonus(completions, level, **_):
        assert set(level) == {"easy"}
        return [float(row) for row in range(len(completions))]

    trainer = make_trainer(
        trainer={"reward_funcs": bonus},
        rows=[row | {"level": "easy"} for row in problems()],
        reward_weights=[1, 0.1],
        verifier_max_failure_share=1,
        **ONE_GROUP,
    )
    judge.reply = lambda message, request: blue_is_right(message, request) if graded(message)[1] == "blue" else 500
    trainer.train()
    rewards = [row["reward"] for row in verdicts(tmp_path / "run")]
    assert 0 < rewards.count(None) < 7
    totals = [None if reward is None else reward + 0.1 * row for row, reward in enumerate(rewards)]
    assert advantages(tmp_path / "run") == pytest.approx(expected_advantages(totals), abs=1e-5)
    assert logged(tmp_path / "run", "tinyv/failed") == {1: rewards.count(None) / 8}


def test_the_plain_reward_function_in_trls_stock_trainer(toy_policy, judge, tmp_path, monkeypatch):
    monkeypatch.setattr(GRPOTrainer, "_send_telemetry", lambda _: None)
    rows = [{"prompt": [{"role": "user", "content": "Q?"}], "answer": "the sky"}] * 2
    args = GRPOConfig(str(tmp_path), use_cpu=True, bf16=False, max_steps=1, max_completion_length=10, logging_steps=1)
    with TinyVReward(url=judge.url) as reward:
        trainer = GRPOTrainer(str(toy_policy), reward, args, Dataset.from_list(rows))
        trainer.train()
        assert reward([r"\boxed{4}", r"\boxed{5}"], question=["2+2?"] * 2, answer=[4, 4]) == [1, 0]
    logs = trainer.state.log_history[0]
    assert 0 < logs["rewards/tinyv/mean"] == logs["tinyv/judge_rescued"] < 1


RULE = Verdict(1.0, True, "a", "rule", "equal")
RESCUED = Verdict(1.0, True, "a", "judge", "undecided", 0.9, timed_out=True)
WRONG = Verdict(0.0, False, "a", "rule", "different")
SILENT = Verdict(0.0, False, None, "no_answer", None)
FAILED = Verdict(None, None, "a", "error", "undecided")


def test_shares_of_rows_and_groups():
    groups = [[RULE, WRONG], [RESCUED, SILENT], [RULE, RESCUED], [WRONG, FAILED], [FAILED, FAILED]]
    assert rollout_shares(groups) == {
        "decoy_refused": 0,
        "rule_accepted": 0.2,
        "judge_rescued": 0.2,
        "no_answer": 0.1,
        "timed_out": 0.2,
        "failed": 0.3,
        "groups_all_wrong": 0.2,
        "groups_all_right": 0.2,
        "groups_with_gradient": 0.4,
        "groups_gradient_from_judge": 0.2,
    }


def test_a_judge_that_takes_one_answer_for_everything_is_refused_or_else_warned_of(make_trainer, judge, caplog):
    rows = [{"problem": f"Q{number}?", "answer": f"{number + 10} cats"} for number in range(8)]
    sizes = {"rows": rows, "prompts_per_rollout": 8, "rows_per_update": 32, "max_steps": 1}
    checked, unchecked = make_trainer(**sizes), make_trainer(run="unchecked", verifier_decoy_check=False, **sizes)
    judge.reply = lambda message, _: 0.9 if graded(message)[1] == "blue" else 0.1
    checked.train()
    logs = checked.state.log_history[0]
    assert logs["tinyv/decoy_refusals"] == 32 * logs["tinyv/decoy_refused"] > 0 == logs["reward"]
    unchecked.train()
    assert "Possible reward hacking" in caplog.text
    assert "“blue”" in caplog.text

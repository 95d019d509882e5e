from statistics import fmean

import pytest
import torch
from datasets import Dataset
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from support.fake_server import graded
from support.toy_task import blue_is_right, logged, problems
from tinyv import Verdict
from tinyv.runtime.run_folder import read_verdicts
from tinyv_trl import TinyVGRPOTrainer, TinyVReward
from tinyv_trl.rollout.metrics import FailureBudget, rollout_metrics


class Recording(TinyVGRPOTrainer):
    advantages = ()

    def _generate_and_score_completions(self, inputs):
        batch = super()._generate_and_score_completions(inputs)
        self.advantages = [*self.advantages, *batch["advantages"].tolist()]
        return batch


def expected_advantages(rewards):
    scored = torch.tensor([reward for reward in rewards if reward is not None])
    return [0 if reward is None else float((reward - scored.mean()) / (scored.std() + 1e-4)) for reward in rewards]


ONE_GROUP = {"prompts_per_rollout": 1, "num_generations": 8, "rows_per_update": 8, "max_steps": 1}


def test_the_judge_gives_a_gradient_to_a_group_that_had_none(make_trainer, tmp_path):
    alone = make_trainer(trainer_class=Recording, run="alone", verifier_setup="rule_only", **ONE_GROUP)
    alone.train()
    assert alone.advantages == [0] * 8
    assert logged(tmp_path / "alone", "grad_norm") == {1: 0}
    assert logged(tmp_path / "alone", "tinyv/groups_all_wrong") == {1: 1}

    helped = make_trainer(trainer_class=Recording, **ONE_GROUP)
    helped.train()
    rows = list(read_verdicts(tmp_path / "run"))
    assert [row["response"] for row in rows] == [row["response"] for row in read_verdicts(tmp_path / "alone")]
    right = [float(row["answer"] == "blue") for row in rows]
    assert 0 < sum(right) < 8
    assert helped.advantages == pytest.approx(expected_advantages(right))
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
    assert len(list(read_verdicts(tmp_path / "run"))) == 16 * 16
    for logs in reported[:16]:
        assert 0 < logs["tinyv/reward_share"] < 1
        assert logs["tinyv/judge_calls"] + logs["tinyv/cache_hits"] == round(16 * (1 - logs["tinyv/no_answer"]))


def test_overlapped_grading_gives_the_serial_rewards_and_weights(make_trainer, tmp_path):
    trainers = [make_trainer(run=str(overlap), verifier_overlap=overlap, beta=0.01) for overlap in (True, False)]
    for trainer in trainers:
        trainer.train()
    assert list(read_verdicts(tmp_path / "True")) == list(read_verdicts(tmp_path / "False"))
    torch.testing.assert_close(*(trainer.model.state_dict() for trainer in trainers), rtol=0, atol=0)


@pytest.mark.parametrize("overlap", [True, False])
def test_grading_starts_before_the_log_probabilities(make_trainer, overlap):
    started = []

    class Watching(TinyVGRPOTrainer):
        def _get_per_token_logps_and_entropies(self, *arguments, **keywords):
            started.append(self._grading._work.ident is not None)
            return super()._get_per_token_logps_and_entropies(*arguments, **keywords)

    make_trainer(trainer_class=Watching, verifier_overlap=overlap, max_steps=1, skip_zero_advantage=False).train()
    assert started[0] == overlap


def test_a_failed_row_is_left_out_even_beside_another_reward(make_trainer, judge, tmp_path):
    def bonus(completions, level, **_):
        assert set(level) == {"easy"}
        return [float(row) for row in range(len(completions))]

    trainer = make_trainer(
        trainer={"reward_funcs": bonus},
        trainer_class=Recording,
        rows=[row | {"level": "easy"} for row in problems()],
        reward_weights=[1, 0.1],
        verifier_max_failure_share=1,
        **ONE_GROUP,
    )
    judge.reply = lambda message, request: 500 if graded(message)[1] == "red" else blue_is_right(message, request)
    trainer.train()
    rewards = [row["reward"] for row in read_verdicts(tmp_path / "run")]
    assert 0 < rewards.count(None) < 7
    totals = [None if reward is None else reward + 0.1 * row for row, reward in enumerate(rewards)]
    assert trainer.advantages == pytest.approx(expected_advantages(totals), abs=1e-5)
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
    assert rollout_metrics([verdict for group in groups for verdict in group], 2) == {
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


def test_a_dead_judge_is_noticed_however_few_rows_it_gets():
    budget = FailureBudget(0.2)
    assert budget.overrun([RESCUED] * 4 + [FAILED]) is None
    assert [bool(budget.overrun([RULE] * 100 + [FAILED])) for _ in range(4)] == [False, False, False, True]


def test_a_judge_that_takes_one_answer_for_everything_is_warned_of(make_trainer, judge, caplog):
    rows = [{"problem": f"Q{number}?", "answer": f"{number + 10} cats"} for number in range(8)]
    trainer = make_trainer(rows=rows, prompts_per_rollout=8, rows_per_update=32, max_steps=1)
    judge.reply = lambda message, _: 0.9 if graded(message)[1] == "blue" else 0.1
    trainer.train()
    assert "Possible reward hacking" in caplog.text
    assert "“blue”" in caplog.text

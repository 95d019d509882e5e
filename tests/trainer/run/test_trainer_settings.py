"""Settings that transformers or our own rollouts would otherwise pass over without a word."""

import os
import signal

import pytest
from datasets import Dataset
from transformers import TrainerCallback

from support.toy_task import logged, problems
from tinyv import TinyVError
from tinyv.runtime.run_folder import POLICY_FILE, checkpoints
from tinyv.runtime.storage import read_document, write_document

RULE_ONLY = {"verifier_setup": "rule_only", "verifier_url": None}


def test_a_constant_rate_warms_up_across_a_resume(make_trainer, tmp_path):
    for steps in (2, 6):
        make_trainer(**RULE_ONLY, warmup_steps=4, learning_rate=4e-4, max_steps=steps).train()
    rates = logged(tmp_path / "run", "learning_rate")
    assert list(rates.values()) == pytest.approx([0, 1e-4, 2e-4, 3e-4, 4e-4, 4e-4])


def test_a_run_whose_warm_up_was_passed_over_goes_on_without(make_trainer, tmp_path):
    make_trainer(**RULE_ONLY, max_steps=2).train()
    policy = read_document(path := tmp_path / "run/checkpoint-2" / POLICY_FILE)
    write_document(path, policy | {"run": policy["run"] | {"warmup_steps": 40}})
    make_trainer(**RULE_ONLY, warmup_steps=40).train()
    assert logged(tmp_path / "run", "learning_rate") == dict.fromkeys([1, 2, 3, 4], 3e-4)


@pytest.fixture
def with_scores(make_trainer, monkeypatch):
    """A trainer that keeps its best model, and whose validations give these scores."""

    def make(scores, callbacks=(), **settings):
        left = iter(scores)
        monkeypatch.setattr("tinyv_trl.trainer.validate", lambda *_: {"validation_rule_accuracy": next(left)})
        monkeypatch.setattr("tinyv_trl.run.saving.validation_section", lambda *_: "")
        inputs = {"eval_dataset": Dataset.from_list(problems()), "callbacks": list(callbacks)}
        return make_trainer(inputs, load_best_model_at_end=True, **RULE_ONLY | settings)

    return make


@pytest.mark.parametrize(("strategy", "best"), [("steps", 4), ("best", 3)])
def test_the_best_checkpoint_need_not_beat_a_step_that_has_none(with_scores, strategy, best):
    settings = {"eval_strategy": "steps", "eval_steps": 1, "save_steps": 2, "save_strategy": strategy, "max_steps": 6}
    trainer = with_scores([0.1, 0.2, 0.9, 0.8, 0.1, 0.3], **settings)
    trainer.train()
    assert trainer.model_step == best


def test_the_best_checkpoint_does_not_displace_the_one_to_go_on_from(with_scores, tmp_path):
    class Preempt(TrainerCallback):
        def on_step_begin(self, args, state, control, **_):
            if state.global_step == 3:
                os.kill(os.getpid(), signal.SIGTERM)

    settings = {"eval_strategy": "steps", "eval_steps": 2, "save_steps": 2, "save_total_limit": 1, "max_steps": 8}
    with_scores([0.9], [Preempt()], **settings).train()
    assert list(checkpoints(tmp_path / "run")) == [2, 4]


@pytest.mark.parametrize("setting", [{"scale_rewards": "None"}, {"multi_objective_aggregation": "normalise_then_sum"}])
def test_a_misspelt_way_to_compute_advantages_is_refused(make_trainer, setting):
    with pytest.raises(TinyVError, match=next(iter(setting))):
        make_trainer(**RULE_ONLY, **setting)


def test_log_probabilities_leave_no_hooks_behind(make_trainer):
    """transformers adds one each time that checkpointing is turned on, and every later pass runs them all."""
    trainer = make_trainer(**RULE_ONLY, gradient_checkpointing=True, beta=0.1)
    hooks, counts = trainer.model.get_input_embeddings()._forward_hooks, []
    trainer.train()
    for _ in range(2):
        trainer.log_probabilities(trainer.updates.slots[0][0].inputs)
        counts.append(len(hooks))
    assert counts[0] == counts[1]

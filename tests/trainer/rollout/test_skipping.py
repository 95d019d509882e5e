import logging

import pytest
import torch
from peft import LoraConfig
from trl import GRPOTrainer

from support.dead_groups import ROWS, UPDATE, assert_same_update, coloured
from support.tiny_models import save_tiny_model
from support.toy_task import SETTINGS, as_flags, logged, save_problems
from tinyv import TinyVError
from tinyv.cli import main
from tinyv.records import read_verdicts
from tinyv_trl import TinyVGRPOConfig, TinyVGRPOTrainer

MOE = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}


def test_only_rows_with_a_gradient_reach_the_model_and_in_full_batches(make_trainer, tmp_path, monkeypatch):
    calls, real = [], GRPOTrainer._get_per_token_logps_and_entropies

    def watched(trainer, model, ids, mask, completion_width, **keywords):
        calls.append((trainer.state.global_step, torch.is_grad_enabled(), len(ids), completion_width))
        return real(trainer, model, ids, mask, completion_width, **keywords)

    monkeypatch.setattr(GRPOTrainer, "_get_per_token_logps_and_entropies", watched)
    sizes = {"num_generations": 8, "rows_per_update": 16, "per_device_train_batch_size": 4, "max_steps": 4}
    make_trainer(rows=coloured("bgbg gggg"), **UPDATE | sizes).train()
    run = tmp_path / "run"
    assert logged(run, "tinyv/groups_with_gradient") == logged(run, "tinyv/rows_trained") == {1: 0.5, 3: 0}

    def batch_sizes(step, with_gradient):
        return [rows for *when, rows, _ in calls if when == [step, with_gradient]]

    first, second = batch_sizes(0, True), batch_sizes(1, True)
    assert sum(first + second) == 16
    assert set(first[:-1] + second[:-1]) == {4}
    # Old log-probabilities are needed for the second update's rows alone.
    assert batch_sizes(0, False) == second
    assert [call for call in calls if call[0] >= 2] == [(2, True, 1, 3), (3, True, 1, 3)]
    assert list(logged(run, "entropy")) == [1, 2]
    assert list(logged(run, "step_time")) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("beta", 0.01),
        ("entropy_coef", 0.01),
        ("use_adaptive_entropy", True),
        ("top_entropy_quantile", 0.2),
        ("router_aux_loss_coef", 0.01),
        ("loss_type", "another"),
        ("optim", "adalomo"),
    ],
)
def test_asking_for_it_where_it_would_change_the_update_is_an_error(setting, value):
    with pytest.raises(TinyVError, match=f"skip_zero_advantage would change the update: .*{setting}"):
        TinyVGRPOConfig(use_cpu=True, skip_zero_advantage=True, **{setting: value})


@pytest.mark.parametrize(
    ("setting", "value"),
    [("top_entropy_quantile", 0.2), ("router_aux_loss_coef", 0.01), ("loss_type", "another"), ("optim", "adalomo")],
)
def test_so_is_a_budget_of_tokens(setting, value):
    with pytest.raises(TinyVError, match="max_tokens_per_micro_batch would change the update"):
        TinyVGRPOConfig(use_cpu=True, max_tokens_per_micro_batch=100, **{setting: value})


def test_a_models_own_router_loss_rules_it_out(make_trainer, tmp_path):
    experts = {"model": str(save_tiny_model(tmp_path / "experts", "qwen3_moe", **MOE))}
    assert not make_trainer(trainer=experts).updates.skips
    with pytest.raises(TinyVError, match=r"router_aux_loss_coef is 0\.001"):
        make_trainer(trainer=experts, skip_zero_advantage=True)


class OwnLoss(TinyVGRPOTrainer):
    def compute_loss(self, *arguments, **keywords):
        return super().compute_loss(*arguments, **keywords) + 1


def test_it_is_off_unless_asked_for_where_it_may_not_be_exact(make_trainer, caplog):
    caplog.set_level(logging.INFO, "tinyv_trl")
    doubts = {
        "dropout is on": {"trainer": {"peft_config": LoraConfig(target_modules="all-linear", lora_dropout=0.05)}},
        "OwnLoss computes the loss": {"trainer_class": OwnLoss},
    }
    for reason, settings in doubts.items():
        assert not make_trainer(**settings).updates.skips
        assert reason in caplog.text
        assert make_trainer(skip_zero_advantage=True, **settings).updates.skips
    assert not make_trainer(beta=0.01).updates.skips
    assert "not skipped: beta is 0.01" in caplog.text


def test_it_and_the_budget_may_change_on_a_resume(toy_policy, tmp_path):
    settings = SETTINGS | UPDATE | {"model_name_or_path": toy_policy, "save_strategy": "steps", "save_steps": 2}
    settings |= {"dataset_name": save_problems(tmp_path / "rows.jsonl", ROWS), "lr_scheduler_type": "constant"}
    starts = [("changed", False, 2), ("changed", True, 6), ("plain", False, 6)]
    for run, skip, steps in starts:
        flags = settings | {"output_dir": tmp_path / run, "skip_zero_advantage": skip, "max_steps": steps}
        flags |= {"max_tokens_per_micro_batch": 150} if skip else {}
        assert main(["train", *as_flags(flags)]) == 0
    assert_same_update(tmp_path / "changed", tmp_path / "plain")
    assert len(list(read_verdicts(tmp_path / "changed"))) == 48

import logging
from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from peft import LoraConfig
from trl import GRPOTrainer

from support.dead_groups import LOSSES, ROWS, UPDATE, assert_same_update, coloured
from support.tiny_models import save_tiny_model
from support.toy_task import SETTINGS, as_flags, logged, save_policy, save_problems
from tinyv import TinyVError
from tinyv.cli import main
from tinyv.runtime.run_folder import read_verdicts
from tinyv_trl import TinyVGRPOConfig, TinyVGRPOTrainer
from tinyv_trl.rollout import packing

MOE = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
VARIANTS = LOSSES | {
    "one update a rollout": {"rows_per_update": 16, "max_steps": 3, "loss_type": "grpo"},
    "updates that straddle iterations": {"prompts_per_rollout": 3, "num_iterations": 2, "loss_type": "bnpo"},
    "two rollouts an update, and a short last one": {"rows_per_update": 32, "max_steps": 3, "num_iterations": 1},
    "cut off and masked": {"max_completion_length": 8, "mask_truncated_completions": True, "loss_type": "dr_grpo"},
    "off-policy mask": {"off_policy_mask_threshold": 1e-3, "scale_rewards": "batch", "gradient_checkpointing": True},
}


@pytest.fixture
def compare(make_trainer, tmp_path):
    def check(**settings):
        for run, skip in {"skipping": None, "plain": False}.items():
            trainer = make_trainer(rows=ROWS, run=run, skip_zero_advantage=skip, **UPDATE | settings)
            trainer.train()
            trainer.save_model()
        assert_same_update(tmp_path / "skipping", tmp_path / "plain")

    return check


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_weights_are_those_of_training_on_every_row(compare, variant):
    compare(per_device_train_batch_size=4, **VARIANTS[variant])


def test_so_are_those_of_experts_without_a_router_loss(compare, tmp_path):
    policy = save_policy(tmp_path / "experts", architecture="qwen3_moe", **MOE)
    compare(trainer={"model": str(policy)}, router_aux_loss_coef=0.0)


class SamplesAsVLLM(TinyVGRPOTrainer):
    """With log-probabilities far from the trainer's, as a real engine's are not, and each token's candidates."""

    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.use_vllm = True

    def _generate_single_turn(self, *arguments):
        with patch.object(self, "use_vllm", False):
            completions = super()._generate_single_turn(*arguments)[0]
        logprobs = [[None if token % 7 == 0 else -(token % 5) / 10 for token in ids] for ids in completions]
        candidates = [[sorted({*ids, *completions[0], *completions[1]}) for _ in ids] for ids in completions]
        return completions, logprobs, candidates


@pytest.mark.parametrize("mode", ["token_truncate", "sequence_mask"])
def test_so_are_those_with_the_importance_correction(compare, mode, tmp_path):
    compare(trainer_class=SamplesAsVLLM, vllm_importance_sampling_mode=mode, per_device_train_batch_size=4)
    assert max(logged(tmp_path / "skipping", "sampling/importance_sampling_ratio/max").values()) > 1.2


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
    assert [call for call in calls if call[0] >= 2] == [(2, True, 1, 1), (3, True, 1, 1)]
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


def test_a_models_own_router_loss_rules_it_out(make_trainer, tmp_path):
    experts = {"model": str(save_tiny_model(tmp_path / "experts", "qwen3_moe", **MOE))}
    assert not make_trainer(trainer=experts)._skips
    with pytest.raises(TinyVError, match=r"router_aux_loss_coef is 0\.001"):
        make_trainer(trainer=experts, skip_zero_advantage=True)


class OwnLoss(TinyVGRPOTrainer):
    def compute_loss(self, *arguments, **keywords):
        return super().compute_loss(*arguments, **keywords) + 1


def test_it_is_off_unless_asked_for_where_it_may_not_be_exact(make_trainer, tmp_path, caplog):
    caplog.set_level(logging.INFO, "tinyv_trl")
    doubts = {
        "dropout is on": {"trainer": {"peft_config": LoraConfig(target_modules="all-linear", lora_dropout=0.05)}},
        "OwnLoss computes the loss": {"trainer_class": OwnLoss},
        "not rotary": {"trainer": {"model": str(save_tiny_model(tmp_path / "gpt2", "gpt2"))}, "disable_dropout": True},
    }
    for reason, settings in doubts.items():
        assert not make_trainer(**settings)._skips
        assert reason in caplog.text
        assert make_trainer(skip_zero_advantage=True, **settings)._skips
    assert not make_trainer(beta=0.01)._skips
    assert "not skipped: beta is 0.01" in caplog.text


def test_it_may_change_on_a_resume(toy_policy, tmp_path):
    settings = SETTINGS | UPDATE | {"model_name_or_path": toy_policy, "save_strategy": "steps", "save_steps": 2}
    settings |= {"dataset_name": save_problems(tmp_path / "rows.jsonl", ROWS), "lr_scheduler_type": "constant"}
    starts = [("changed", False, 2), ("changed", True, 6), ("plain", False, 6)]
    for run, skip, steps in starts:
        flags = settings | {"output_dir": tmp_path / run, "skip_zero_advantage": skip, "max_steps": steps}
        assert main(["train", *as_flags(flags)]) == 0
    assert_same_update(tmp_path / "changed", tmp_path / "plain")
    assert len(list(read_verdicts(tmp_path / "changed"))) == 48


@given(st.lists(st.integers(0, 9), min_size=1, max_size=8))
def test_spreading_keeps_every_row_and_moves_the_fewest(counts):
    held = [[(rank, row) for row in range(count)] for rank, count in enumerate(counts)]
    shares = packing.even_shares(counts)
    surplus = [row for rows, share in zip(held, shares, strict=True) for row in rows[share:]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "gather_object", lambda _: surplus)
        spread = [packing.spread_evenly(rows, counts, rank) for rank, rows in enumerate(held)]
    assert sorted(row for rows in spread for row in rows) == [row for rows in held for row in rows]
    assert max(map(len, spread)) - min(map(len, spread)) <= 1
    if max(counts) - min(counts) <= 1:
        assert spread == held

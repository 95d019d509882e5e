"""On the same samples the update is stock TRL's, however the rows are packed. Two ranks are in tests/engines."""

import pytest

from support.stock import BUDGET, LOSSES, assert_same_update, history, train
from support.tiny_models import save_tiny_model
from tinyv.runtime.storage import read_document

TERMS = {"plain": {}, "KL": {"beta": 0.5}, "corrected": {"corrects": True}, "both": {"beta": 0.5, "corrects": True}}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
VARIANTS = {
    "updates that straddle iterations": {"generation_batch_size": 12, "num_iterations": 2, "loss_type": "bnpo"},
    "two rollouts an update, and a short last one": {"rows_per_update": 32, "max_steps": 2},
    "one slot an update": {"rows_per_update": 8, "per_device_train_batch_size": 8, "loss_type": "grpo"},
    "cut off and masked": {"mask_truncated_completions": True, "loss_type": "bnpo", "beta": 0.1},
    "off-policy mask": {"off_policy_mask_threshold": 1e-3, "scale_rewards": "batch", "gradient_checkpointing": True},
    "whole sequences corrected": {"corrects": True, "vllm_importance_sampling_mode": "sequence_mask"},
    "an entropy term": {"entropy_coef": 0.5, "beta": 0.1, "loss_type": "grpo"},
    "an adaptive one": {"use_adaptive_entropy": True, "entropy_target": 9, "entropy_coef_delta": 0.1},
    "an adapter with a KL term": {"lora": True, "beta": 0.5},
    "two rewards, unscaled": {"brevity": True, "reward_weights": [1, 0.5], "scale_rewards": "none"},
    "two rewards, normalized first": {"brevity": True, "multi_objective_aggregation": "normalize_then_sum"},
}


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("policy"))


@pytest.fixture
def compare(policy, tmp_path):
    def check(settings, policy=policy):
        for name, ours in {"stock": None, "rows": {}, "tokens": BUDGET}.items():
            train(policy, tmp_path / name, settings, ours)
        assert_same_update(tmp_path / "rows", tmp_path / "stock")
        assert_same_update(tmp_path / "rows", tmp_path / "stock", ["loss"])
        assert_same_update(tmp_path / "tokens", tmp_path / "stock")

    return check


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss(compare, loss, terms, tmp_path):
    compare(LOSSES[loss] | TERMS[terms] | {"max_steps": 2})
    assert bool(history(tmp_path / "rows", "tinyv/rows_trained")) == ("beta" not in TERMS[terms])
    assert bool(history(tmp_path / "rows", "sampling/importance_sampling_ratio/max")) == ("corrects" in TERMS[terms])


@pytest.mark.parametrize("variant", VARIANTS)
def test_other_settings(compare, variant):
    compare(VARIANTS[variant])


def test_experts_without_a_router_loss(compare, tmp_path):
    compare({"router_aux_loss_coef": 0.0}, save_tiny_model(tmp_path / "experts", "qwen3_moe", **EXPERTS))


def test_experts_with_one_get_trls_own_layout(tmp_path):
    policy = save_tiny_model(tmp_path / "experts", "qwen3_moe", router_aux_loss_coef=0.5, **EXPERTS)
    for name, ours in {"stock": None, "ours": {}}.items():
        train(policy, tmp_path / name, {"max_steps": 2}, ours)
    assert_same_update(tmp_path / "ours", tmp_path / "stock", ["aux_loss", "grad_norm"])


def test_no_padding_moves_a_rows_positions(tmp_path):
    """Stock TRL's does, which shows in a model with absolute positions."""
    policy = save_tiny_model(tmp_path / "gpt2", "gpt2")
    settings = {"disable_dropout": True, "max_steps": 2, "pad_to_multiple_of": None}
    for name, budget in {"alone": 1, "together": 1000}.items():
        train(policy, tmp_path / name, settings, {"max_tokens_per_micro_batch": budget})
    assert_same_update(tmp_path / "together", tmp_path / "alone")


def test_trls_metrics_and_its_table_keep_their_names_and_values(policy, tmp_path):
    settings = {"brevity": True, "beta": 0.1, "corrects": True, "log_completions": True, "num_completions_to_print": 1}
    stock, ours = train(policy, tmp_path / "stock", settings), train(policy, tmp_path / "ours", settings, {})
    logs = read_document(tmp_path / "stock/trainer_state.json")["log_history"]
    names = {name for log in logs[:-1] for name in log} - {"step_time"}
    assert {"completions/clipped_ratio", "rewards/brevity/std", "longest", "num_tokens", "kl"} < names
    assert_same_update(tmp_path / "ours", tmp_path / "stock", names)
    assert history(tmp_path / "ours", "step_time").keys() == history(tmp_path / "stock", "step_time").keys()
    for name in ("prompt", "completion", "advantages"):
        assert list(ours._logs[name]) == list(stock._logs[name])
    assert list(ours._logs["rewards"]["tinyv"]) == list(stock._logs["rewards"]["tinyv"])
    assert len(list((tmp_path / "ours/completions").iterdir())) == 6

"""The benchmarks' runs, on made-up rollouts. Times are for the table: only what was computed is asserted."""

from types import SimpleNamespace

import against_trl
import pytest
import torch
from reward_share import measure, random_model
from transformers import TrainerCallback

from gpu.made_up import MIXED, RIGHT, groups
from gpu.sizes import AGAINST_TRL, LARGE, PROMPTS, USEFUL_SHARES

ROLLOUTS = 3


def test_the_rewards_share_of_a_step(models, tokenizer, tmp_path, record_property):
    pairs = [pair for group in groups(ROLLOUTS * PROMPTS, MIXED) for pair in group]
    policy = random_model(LARGE, tokenizer)
    calls, _, share, waiting = measure(pairs, policy, tokenizer, models / "judge", PROMPTS, str(tmp_path), ROLLOUTS)
    name = "7B with LoRA, 1.5B judge: the reward's share of a step without generation, and the share waited for"
    record_property(name, f"{share:.1%}, {waiting:.1%}")
    assert calls == PROMPTS


class Gradient(TrainerCallback):
    """Of the first and last layers' attention and MLP."""

    def on_pre_optimizer_step(self, *_, model, **__):
        weights = [*model.model.layers[0].parameters(), *model.model.layers[-1].parameters()]
        self.values = torch.cat([weight.grad.flatten() for weight in weights]).double()


@pytest.fixture(scope="module")
def step(tokenizer):
    def run(arm, share, *callbacks):
        rollout, args = groups(against_trl.PROMPTS, RIGHT), SimpleNamespace(sizes=AGAINST_TRL, updates=1)
        with against_trl.make_trainer(arm, rollout, share, tokenizer, args, generating=False) as (trainer, watch):
            for callback in callbacks:
                trainer.add_callback(callback)
            trainer.train()
        return watch.seconds["update"][0], trainer.state.log_history[0]

    yield run
    against_trl.shared_verifier().close()
    against_trl.shared_verifier.cache_clear()


@pytest.mark.parametrize("share", USEFUL_SHARES)
def test_the_gradient_is_stock_trls(step, share, record_property):
    theirs, ours = Gradient(), Gradient()
    # These also compile the kernels that the timed steps use.
    (_, their_log), (_, our_log) = step("TRL", share, theirs), step("Ours", share, ours)
    error = ((ours.values - theirs.values).norm() / theirs.values.norm()).item()
    speed = step("TRL", share)[0] / step("Ours", share)[0]
    name = f"1.5B, {share:.0%} of groups useful: times as fast as stock TRL's update, and the gradient's relative gap"
    record_property(name, f"{speed:.2f}, {error:.2g}")
    assert our_log["tinyv/rows_trained"] == pytest.approx(share)
    assert our_log["grad_norm"] == pytest.approx(their_log["grad_norm"], rel=0.05)
    # Rounding to bfloat16 accounts for a few percent. One row in eight left out would make it about a third.
    assert error < 0.15

"""The toy task with groups that can't have a gradient, since the policy never says green."""

import pytest
import torch
from safetensors.torch import load_file

from support.toy_task import logged
from tinyv.records import read_verdicts


def coloured(pattern):
    """A problem for each letter: b is answered blue, and g green. Their prompts differ in length."""
    answers = [{"b": "blue", "g": "green"}[letter] for letter in pattern.replace(" ", "")]
    return [{"problem": f"Q{number}{'?' * (number % 5)}", "answer": answer} for number, answer in enumerate(answers)]


# Three rollouts. On two ranks, the second rank has no row with a gradient, then neither has, and then the first.
ROWS = coloured("bbgg gggg gggb")
# Every part of the update has to show in the weights. A large epsilon keeps Adam from magnifying rounding errors.
UPDATE = {
    "verifier_setup": "rule_only",
    "shuffle_dataset": False,
    "prompts_per_rollout": 4,
    "rows_per_update": 8,
    "max_steps": 6,
    "max_completion_length": 12,
    "pad_to_multiple_of": 4,
    "learning_rate": 1e-3,
    "lr_scheduler_type": "linear",
    "weight_decay": 0.1,
    "adam_epsilon": 1e-3,
    "save_strategy": "no",
}


def assert_same_update(skipping, plain):
    """Of two finished runs."""
    responses = [[row.response for row in read_verdicts(run)] for run in (skipping, plain)]
    assert responses[0] == responses[1]
    for name in ("loss", "grad_norm", "learning_rate"):
        assert logged(skipping, name) == pytest.approx(logged(plain, name), rel=1e-3, abs=1e-5), name
    assert max(logged(plain, "grad_norm").values()) > 0.01
    assert max(logged(skipping, "tinyv/rows_trained").values()) < 1
    assert not logged(plain, "tinyv/rows_trained")
    weights = [load_file(next(run.glob("*.safetensors"))) for run in (skipping, plain)]
    torch.testing.assert_close(*weights, rtol=0, atol=2e-6)

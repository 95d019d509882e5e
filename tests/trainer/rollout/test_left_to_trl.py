"""With tools, environments or images TRL makes the rollout itself. The reward, logs and resume are still ours."""

import pytest
import torch

from support.toy_task import logged, problems, verdicts
from tinyv import TinyVError

# A column of that name is enough for TRL to look for images.
ROWS = [row | {"images": []} for row in problems(5)]


def test_it_trains_as_our_own_rollouts_do_and_resumes(make_trainer, tmp_path):
    def bonus(completions, **_):
        return [len(turns[0]["content"]) / 100 for turns in completions]

    settings = {"trainer": {"reward_funcs": bonus}, "max_steps": 6, "adaptive_sampling": True, "adam_epsilon": 1e-3}
    make_trainer(rows=ROWS, **settings | {"max_steps": 2}).train()
    theirs, ours = make_trainer(rows=ROWS, **settings), make_trainer(rows=problems(5), run="ours", **settings)
    theirs.train()
    ours.train()
    assert verdicts(tmp_path / "run") == verdicts(tmp_path / "ours")
    for name in ("reward", "tinyv/judge_rescued", "num_tokens", "tinyv/generated_tokens", "grad_norm"):
        assert logged(tmp_path / "run", name) == pytest.approx(logged(tmp_path / "ours", name), rel=1e-3)
    torch.testing.assert_close(theirs.model.state_dict(), ours.model.state_dict(), rtol=0, atol=1e-5)


@pytest.mark.parametrize("setting", [{"dynamic_sampling": True}, {"max_tokens_per_micro_batch": 99}])
def test_what_needs_our_own_rollouts_is_refused(make_trainer, setting):
    with pytest.raises(TinyVError, match=f"{next(iter(setting))} does not work with tools, environments, images"):
        make_trainer(rows=ROWS, **setting)


def test_what_a_tool_printed_is_not_the_answer(make_trainer, toy_policy, tmp_path, monkeypatch):
    def oracle() -> str:
        """Tells the answer."""
        return r"\boxed{blue}"

    def tool_loop(trainer, prompts, prompt_ids, ids, turns, *_):
        """The toy policy calls no tool, so every other completion is given a tool's reply to end with."""
        turns = [each + [{"role": "tool", "content": oracle()}] * (row % 2) for row, each in enumerate(turns)]
        return [[1] * len(row) for row in ids], turns, ids, None, None, 1, 0, []

    monkeypatch.setattr("trl.trainer.grpo_trainer.supports_tool_calling", lambda _: True)
    monkeypatch.setattr("trl.trainer.grpo_trainer.add_response_schema", lambda tokenizer: tokenizer)
    monkeypatch.setattr("trl.GRPOTrainer._tool_call_loop", tool_loop)
    make_trainer({"tools": [oracle]}, max_steps=1).train()
    rows = verdicts(tmp_path / "run")
    assert {row["response"] for row in rows[1::2]} == {""}
    assert any(row["correct"] for row in rows[::2])

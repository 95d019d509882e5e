import os
import signal

import pytest
import torch
from peft import AutoPeftModelForCausalLM, LoraConfig
from transformers import TrainerCallback

from support.toy_task import blue_is_right, logged, problems, verdicts
from tinyv import JudgeError, TinyVError
from tinyv.runtime.run_folder import POLICY_FILE, checkpoints
from tinyv.runtime.storage import read_document

# Two rollouts of two updates make an epoch.
THREE_EPOCHS = {"rows": problems(5), "max_steps": 12, "save_steps": 2}


class At(TrainerCallback):
    def __init__(self, step, action):
        self.step, self.action = step, action

    def on_step_begin(self, args, state, control, **_):
        if state.global_step == self.step:
            self.action()


def crash():
    raise RuntimeError("crash")


@pytest.fixture
def same_as_undisturbed(make_trainer, tmp_path):
    def check(resumed, **settings):
        undisturbed = make_trainer(run="undisturbed", **settings)
        undisturbed.train()
        torch.testing.assert_close(resumed.model.state_dict(), undisturbed.model.state_dict(), rtol=0, atol=0)
        assert verdicts(tmp_path / "run") == verdicts(tmp_path / "undisturbed")
        assert logged(tmp_path / "run", "reward") == logged(tmp_path / "undisturbed", "reward")
        # The cache came back with the checkpoint.
        assert logged(tmp_path / "run", "tinyv/judge_calls") == logged(tmp_path / "undisturbed", "tinyv/judge_calls")

    return check


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / POLICY_FILE).unlink(),
        lambda folder: (folder / "optimizer.pt").write_bytes(b"cut short"),
    ],
)
def test_resume_passes_over_a_half_written_checkpoint(make_trainer, same_as_undisturbed, tmp_path, damage):
    with pytest.raises(RuntimeError, match="crash"):
        make_trainer(trainer={"callbacks": [At(9, crash)]}, **THREE_EPOCHS).train()
    damage(tmp_path / "run/checkpoint-8")
    resumed = make_trainer(**THREE_EPOCHS)
    resumed.train()
    run = read_document(tmp_path / "run/run.json")
    assert run["resumed_from"].endswith("checkpoint-6")
    assert run["earlier_starts"][0]["versions"]["trl"]
    assert len(list((tmp_path / "run/superseded").rglob("step-*.jsonl"))) == 2
    same_as_undisturbed(resumed, **THREE_EPOCHS)
    orders = [[row["id"] for row in verdicts(tmp_path / "run") if row["step"] // 4 == epoch] for epoch in range(3)]
    assert orders[0] != orders[1] != orders[2]


def test_sigterm_saves_at_the_next_rollout_boundary(make_trainer, same_as_undisturbed, tmp_path):
    settings = THREE_EPOCHS | {"save_strategy": "no"}
    stopped = make_trainer(trainer={"callbacks": [At(2, lambda: os.kill(os.getpid(), signal.SIGTERM))]}, **settings)
    stopped.train()
    assert stopped.stopped_by_signal
    assert list(checkpoints(tmp_path / "run")) == [4]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    resumed = make_trainer(**settings)
    resumed.train()
    same_as_undisturbed(resumed, **settings)


def test_a_save_inside_a_rollout_waits_for_its_end(make_trainer, tmp_path):
    make_trainer(max_steps=8, save_steps=3, save_total_limit=2).train()
    assert list(checkpoints(tmp_path / "run")) == [6, 8]


def test_a_judge_that_keeps_failing_saves_and_stops_the_run(make_trainer, same_as_undisturbed, judge, tmp_path):
    settings = {"max_steps": 6}
    outage = At(2, lambda: setattr(judge, "reply", lambda *_: 503))
    with pytest.raises(JudgeError, match=r"verifier_max_failure_share.*checkpoint-2"):
        make_trainer(trainer={"callbacks": [outage]}, **settings).train()
    assert logged(tmp_path / "run", "tinyv/failed")[2] > 0.5
    judge.reply = blue_is_right
    resumed = make_trainer(**settings)
    resumed.train()
    assert logged(tmp_path / "run", "tinyv/failed") == {1: 0, 3: 0, 5: 0}
    same_as_undisturbed(resumed, **settings)


def test_several_rollouts_in_one_update_keep_their_groups_apart(make_trainer, tmp_path):
    make_trainer(rows_per_update=16, max_steps=1).train()
    assert [row["group"] for row in verdicts(tmp_path / "run")] == [group for group in range(4) for _ in range(4)]


def test_an_adapter_resumes_and_loads_in_plain_peft(make_trainer, same_as_undisturbed, tmp_path):
    def lora():
        return {"trainer": {"peft_config": LoraConfig(task_type="CAUSAL_LM", lora_dropout=0.1)}, "beta": 0.01}

    make_trainer(max_steps=2, **lora()).train()
    resumed = make_trainer(**lora())
    resumed.train()
    resumed.save_model()
    same_as_undisturbed(resumed, **lora())
    loaded = AutoPeftModelForCausalLM.from_pretrained(tmp_path / "run").state_dict()
    assert any(weight.any() for name, weight in loaded.items() if "lora_B" in name)


def test_a_resume_takes_new_intervals(make_trainer, tmp_path):
    make_trainer(max_steps=2).train()
    make_trainer(max_steps=6, save_steps=2).train()
    assert list(checkpoints(tmp_path / "run")) == [2, 4, 6]


def test_nothing_is_overwritten_by_a_fresh_start(make_trainer):
    make_trainer(max_steps=2).train()
    with pytest.raises(TinyVError, match="choose another output_dir"):
        make_trainer().train(resume_from_checkpoint=False)


def test_a_judge_cache_that_is_cut_short_does_not_stop_a_resume(make_trainer, tmp_path, caplog):
    make_trainer(max_steps=2).train()
    cache = tmp_path / "run" / "checkpoint-2" / "judge_cache_0.json"
    cache.write_bytes(cache.read_bytes()[:30])
    assert make_trainer(max_steps=4).train().global_step == 4
    assert "cache is not used" in caplog.text

"""What a run says that it will write, and what it does when it can't."""

import errno
import logging
import os
import resource
from contextlib import contextmanager

import pytest
from peft import LoraConfig
from transformers import TrainerCallback

from tinyv import TinyVError
from tinyv.runtime.run_folder import POLICY_FILE, checkpoints
from tinyv_trl.run import disk
from tinyv_trl.run.checkpoints import defect
from tinyv_trl.run.disk import explaining_failed_writes

RULE_ONLY = {"verifier_setup": "rule_only", "verifier_url": None}


@contextmanager
def files_up_to(size):
    """The kernel then refuses the libraries' own writes, as on a full disk."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        yield lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


class AfterASave(TrainerCallback):
    def __init__(self, action):
        self.on_save = lambda *_, **__: action()


@pytest.mark.parametrize(
    ("times_the_model", "reason"),
    [(0.5, "File too large"), (1.5, "the disk or your quota is full")],
    ids=["safetensors", "torch.save"],
)
def test_a_checkpoint_that_does_not_fit_leaves_the_last_one(
    make_trainer, toy_policy, tmp_path, times_the_model, reason
):
    run, size = tmp_path / "run", int((toy_policy / "model.safetensors").stat().st_size * times_the_model)
    settings = RULE_ONLY | {"save_steps": 2, "save_total_limit": 1}
    with files_up_to(size) as fill, pytest.raises(TinyVError, match=f"{reason}.*checkpoint-2 is intact. Free some"):
        make_trainer(trainer={"callbacks": [AfterASave(fill)]}, **settings).train()
    assert list(checkpoints(run)) == [2]
    assert defect(run / "checkpoint-2") is None

    resumed = make_trainer(**settings)
    assert resumed.train().global_step == 4
    resumed.save_model()
    with files_up_to(100_000) as fill, pytest.raises(TinyVError, match="checkpoint-4 is intact"):
        fill()
        resumed.save_model()
    assert not (run / POLICY_FILE).exists()


def test_another_trainers_checkpoint_stays_and_other_errors_pass(tmp_path):
    (tmp_path / "checkpoint-5").mkdir()
    with pytest.raises(TinyVError, match="No space left on device"), explaining_failed_writes(tmp_path):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert list(checkpoints(tmp_path)) == [5]
    with pytest.raises(RuntimeError, match="shapes"), explaining_failed_writes(tmp_path):
        raise RuntimeError("shapes differ")


@pytest.mark.parametrize(
    ("saving", "trainer"),
    [
        ({"save_steps": 3}, {}),
        ({"save_steps": 1, "save_total_limit": 1, "save_only_model": True}, {}),
        ({"save_strategy": "epoch", "prompts_per_rollout": 4}, {"peft_config": LoraConfig(r=256)}),
    ],
)
def test_the_start_says_what_is_then_written(make_trainer, tmp_path, monkeypatch, caplog, saving, trainer):
    plans, written, plan_disk = [], [], disk.DiskPlan
    monkeypatch.setattr(disk, "DiskPlan", lambda *given: plans.append(plan_disk(*given)) or plans[-1])
    monkeypatch.setattr(disk, "free_bytes", lambda _: 1000)
    watch = AfterASave(lambda: written.append([*checkpoints(tmp_path / "run").values()][-1]))
    with caplog.at_level(logging.INFO, "tinyv_trl"):
        make_trainer(trainer | {"callbacks": [watch]}, max_steps=7, **RULE_ONLY | saving).train()
    (plan,) = plans
    assert plan.saves == len(written)
    assert plan.kept == (2 if "save_total_limit" in saving else len(written))
    assert plan.sizes.checkpoint == pytest.approx(sum(file.stat().st_size for file in written[-1].iterdir()), rel=0.1)
    assert "where 1.0 kB is free" in caplog.text
    assert "won't hold the run" in caplog.text

"""Skipping rows on two CPU ranks, of which one at a time has no row with a gradient, and then neither."""

import pytest

from support.dead_groups import LOSSES, ROWS, UPDATE, assert_same_update
from support.launching import job, launch, reports
from support.toy_task import SETTINGS, logged, save_problems

LORA = {"use_peft": True, "lora_dropout": 0.0, "lora_target_modules": "all-linear", "gradient_checkpointing": True}


@pytest.mark.parametrize("config", ["ddp", "zero3", "fsdp2"])
def test_the_weights_are_those_of_training_on_every_row(config, toy_policy, tmp_path):
    settings = SETTINGS | UPDATE | {"use_cpu": "zero" not in config, "bf16": False, "per_device_train_batch_size": 2}
    settings |= {"model_name_or_path": toy_policy, "dataset_name": save_problems(tmp_path / "rows.jsonl", ROWS)}
    variants = {"bnpo": LOSSES["bnpo"]} if config == "fsdp2" else LOSSES | {"lora": LORA}
    jobs = [
        job(settings | variant | {"skip_zero_advantage": skip, "output_dir": tmp_path / f"{name}-{skip}"})
        for name, variant in variants.items()
        for skip in (True, False)
    ]
    launch(config, 2, jobs, tmp_path / "log")
    for name in variants:
        run = tmp_path / f"{name}-True"
        assert [report["exit_code"] for report in reports(run)] == [0, 0], (tmp_path / "log").read_text()[-4000:]
        assert_same_update(run, tmp_path / f"{name}-False")
        trained = logged(run, "tinyv/rows_trained")
        assert trained[1] > 0 == trained[3] < trained[5]

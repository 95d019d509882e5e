import json

import pytest

from tinyv import TinyVError
from tinyv_trl.planning.hardware import Hardware, planned_hardware


def test_a_deepspeed_config_of_its_own_is_planned_for(tmp_path, monkeypatch):
    own, launch = tmp_path / "deepspeed.json", tmp_path / "launch.yaml"
    own.write_text(json.dumps({"zero_optimization": {"stage": 3, "offload_optimizer": {"device": "cpu"}}}))
    launch.write_text(f"distributed_type: DEEPSPEED\ndeepspeed_config:\n  deepspeed_config_file: {own}\n")
    planned = Hardware(8, 80, "zero3", offload_optimizer=True)
    assert planned_hardware(str(launch), 8, 80) == planned
    monkeypatch.setenv("ACCELERATE_DEEPSPEED_CONFIG_FILE", str(own))
    assert planned_hardware(None, 8, 80) == planned


@pytest.mark.parametrize("line", ["distributed_type: fsdp", "learning_rate: 1e-6"])
def test_a_config_that_accelerate_would_refuse_is_not_planned_as_ddp(tmp_path, line):
    (tmp_path / "launch.yaml").write_text(line)
    with pytest.raises(TinyVError, match="needs a distributed_type such as FSDP"):
        planned_hardware(str(tmp_path / "launch.yaml"), 8, 80)

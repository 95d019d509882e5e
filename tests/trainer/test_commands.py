import os
import sys
from types import ModuleType

import pytest

from tinyv.cli import main


class TorchWouldStart(Exception):
    pass


class Tripwire(ModuleType):
    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        raise TorchWouldStart(os.environ["CUDA_VISIBLE_DEVICES"])


@pytest.mark.parametrize(("ranks", "visible"), [(None, "4"), ("2", "4,5,6,7")])
@pytest.mark.parametrize(
    ("command", "module"),
    [
        ("train", "run.launch"),
        ("check", "config.run_settings"),
        ("judge train", "judge_training.training"),
        ("quickstart", "quickstart"),
    ],
)
def test_without_a_launcher_training_sees_one_gpu(monkeypatch, command, module, ranks, visible):
    monkeypatch.setitem(sys.modules, f"tinyv_trl.{module}", Tripwire(module))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6,7")
    monkeypatch.delenv("WORLD_SIZE", raising=False)
    if ranks:
        monkeypatch.setenv("WORLD_SIZE", ranks)
    with pytest.raises(TorchWouldStart, match=f"^{visible}$"):
        main(command.split())

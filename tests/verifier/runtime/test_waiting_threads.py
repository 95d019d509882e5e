"""OpenMP says how long its threads spin as it is loaded, so no test needs a clock."""

import os
import re
import subprocess
import sys

import pytest

LOADS_TORCH = """
import torch

def add_arguments(parser): pass
def run(args): pass
def serve(parent): parent.reply(None)
"""
COMMAND = """
from tinyv.cli import COMMANDS, main
COMMANDS["any"] = ("loads_torch", "")
main(["any"])
"""
ENGINE = """
import os
from tinyv.runtime.child import ChildProcess
ChildProcess("loads_torch", os.environ).receive()
"""


@pytest.mark.parametrize(
    ("program", "users", "spins"),
    [(COMMAND, {}, False), (ENGINE, {}, False), (COMMAND, {"OMP_WAIT_POLICY": "ACTIVE"}, True)],
    ids=["command", "engine", "asked to spin"],
)
def test_torchs_threads_sleep_while_they_wait(tmp_path, program, users, spins):
    (tmp_path / "loads_torch.py").write_text(LOADS_TORCH)
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name} | users
    environment["PYTHONPATH"] = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    environment["OMP_DISPLAY_ENV"] = "VERBOSE"
    ended = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True)
    assert {int(count) > 0 for count in re.findall(r"GOMP_SPINCOUNT = '(\d+)'", ended.stderr)} == {spins}

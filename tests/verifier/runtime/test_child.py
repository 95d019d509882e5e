import os
from contextlib import closing

import pytest

from tinyv.runtime.child import ChildError, ChildProcess

ECHO = """
import os

def serve(parent):
    while True:
        parent.reply(os.environ[parent.receive()])
"""


@pytest.mark.parametrize(("users", "seen"), [({}, "0"), ({"VLLM_USE_FLASHINFER_SAMPLER": "1"}, "1")])
def test_an_engine_needs_no_nvcc_unless_the_user_asks_for_that_sampler(tmp_path, users, seen):
    (tmp_path / "echo.py").write_text(ECHO)
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    with closing(ChildProcess("echo", {"PYTHONPATH": path, **users})) as child:
        child.send("VLLM_USE_FLASHINFER_SAMPLER")
        assert child.receive(120) == seen
        child.send("MISSING")
        with pytest.raises(ChildError, match="KeyError: 'MISSING'"):
            child.receive(120)

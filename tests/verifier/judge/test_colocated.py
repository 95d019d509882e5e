import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.processes import has_ended, judge_processes, wait_until
from tinyv import JudgeError, Verifier
from tinyv.judge.judge import Judge
from tinyv.judge.prompt import Triple
from tinyv.options import VerifierOptions
from tinyv.runtime.processes import standalone_environment


def test_a_judge_that_dies_or_freezes_is_restarted(light_judge, monkeypatch):
    # The thread that started it ends, and the judge must outlive it.
    with ThreadPoolExecutor(1) as pool:
        options = VerifierOptions(verifier_model=light_judge, verifier_timeout=4, verifier_self_test=False)
        judge = pool.submit(Judge, options).result()

    def ask(question):
        return judge.judge([Triple(question, "1", "1"), Triple(question, "1", "2")])

    assert [judgement.reaches(0.5) for judgement in ask("first")] == [True, False]
    assert judge.counts["judge_restarts"] == 0

    (first,) = judge_processes()
    first.suspend()
    assert [judgement.reaches(0.5) for judgement in ask("second")] == [True, False]
    assert judge.counts["judge_restarts"] == 1
    assert has_ended(first)

    judge_processes()[0].kill()
    monkeypatch.setattr(sys, "executable", "false")
    assert [judgement.status for judgement in ask("third")] == ["failed", "failed"]
    judge.close()
    assert not judge_processes()


def test_the_judge_dies_with_its_parent(light_judge):
    script = f"from tinyv import Verifier; v = Verifier(model='{light_judge}', self_test=False); print('up'); input()"
    with subprocess.Popen([sys.executable, "-uc", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"up\n"
        (judge,) = judge_processes(parent.pid)
        # An idle judge would end anyway, on finding its connection closed.
        judge.suspend()
        parent.kill()
    wait_until(lambda: has_ended(judge), 20)


def test_a_judge_that_fails_its_self_test_leaves_no_process(light_judge):
    with pytest.raises(JudgeError, match="failed its self-test"):
        Verifier(model=light_judge, threshold=0)
    assert not judge_processes()


@pytest.mark.parametrize(("visible", "device"), [(None, "2"), ("4,5,6,7", "6"), ("GPU-abc", "GPU-abc"), ("", "")])
def test_the_child_sees_its_ranks_gpu_and_no_launcher(monkeypatch, visible, device):
    launcher = ["RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "ACCELERATE_USE_DEEPSPEED"]
    for name in launcher:
        monkeypatch.setenv(name, "2")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    environment = standalone_environment()
    assert environment["CUDA_VISIBLE_DEVICES"] == device
    assert not environment.keys() & launcher

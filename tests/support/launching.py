"""Real launches of `train.py`, several runs to a launch, since starting Python costs more than a tiny run."""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from support.toy_task import as_flags

ROOT = Path(__file__).parents[2]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def job(settings, **faults):
    """`faults` are those of support.rank."""
    return {"flags": as_flags(settings), "output_dir": str(settings["output_dir"]), **faults}


def start(config, ranks, jobs, log, *launcher_flags):
    if ranks > 1:
        jobs = [job | {"flags": [*job["flags"], "--ddp_backend=gloo"]} for job in jobs]
    command = [
        *(
            sys.executable,
            "-m",
            "accelerate.commands.launch",
            "--config_file",
            ROOT / f"accelerate_configs/{config}.yaml",
        ),
        *("--num_processes", ranks, "--main_process_ip", "127.0.0.1", "--main_process_port", free_port()),
        *(*launcher_flags, "-m", "support.rank", log.with_suffix(".jobs")),
    ]
    log.with_suffix(".jobs").write_text(json.dumps(jobs))
    with log.open("w") as file:
        paths = [str(ROOT / folder) for folder in ("tests", ".", "trainer", "eval")]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        return subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, env=environment, cwd=ROOT)


def finish(launcher, log, *, succeeds=True):
    try:
        launcher.wait(3600 if os.environ.get("TINYV_TEST_MATRIX") else 900)
    finally:
        if launcher.poll() is None:
            for process in [*psutil.Process(launcher.pid).children(recursive=True), launcher]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
    assert (launcher.returncode == 0) == succeeds, log.read_text()[-8000:]


def launch(config, ranks, jobs, log, *, succeeds=True):
    finish(start(config, ranks, jobs, log), log, succeeds=succeeds)


def reports(run):
    """What each rank saw in the last job that wrote to this folder."""
    return [json.loads(path.read_text()) for path in sorted(run.glob("rank-*.json"))]


def assert_finished(run, ranks, log):
    assert [report["exit_code"] for report in reports(run)] == [0] * ranks, log.read_text()[-4000:]

import os
import subprocess

from accelerate.commands.launch import launch_command_parser

from tinyv_trl.config.shipped import shipped_folder

STAND_INS = {
    "scontrol": "printf 'node-a\\nnode-b\\nnode-c\\n'",
    "srun": 'shift; SLURM_NODEID=2 exec "$@"',
    "accelerate": "printf '%s\\n' \"$@\"",
}


def test_the_slurm_script_gives_each_node_a_launch_line_that_accelerate_takes(tmp_path):
    for name, body in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    job = {"SLURM_GPUS_PER_NODE": "h100:4", "SLURM_NNODES": "3", "SLURM_JOB_NODELIST": "node-[a-c]"}
    flags = ["--config", "a recipe.yaml", "--instruction", "$(not run)"]
    printed = subprocess.check_output(
        ["bash", shipped_folder("accelerate_configs") / "multi_node.slurm", *flags],
        env=job | {"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        text=True,
    )
    launch = launch_command_parser().parse_args(printed.splitlines()[1:])
    assert (launch.machine_rank, launch.num_machines, launch.num_processes) == (2, 3, 12)
    assert (launch.main_process_ip, launch.training_script, launch.training_script_args) == (
        "node-a",
        "train.py",
        flags,
    )

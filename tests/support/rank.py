"""One rank of a test launch. It runs the real command for each job, and injects the job's faults.

A fault is `name: step`, and strikes the last rank as that step begins. `die` strikes every rank.
"""

import json
import os
import signal
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import torch
from accelerate import DistributedType, PartialState
from accelerate.state import AcceleratorState
from transformers import TrainerCallback

from support.processes import judge_processes
from tinyv.cli import main
from tinyv.judge.reading import FAILED
from tinyv_trl.grpo.trainer import TinyVGRPOTrainer

RANK = int(os.environ.get("RANK", 0))
LAST = int(os.environ.get("WORLD_SIZE", 1)) - 1 == RANK


class Faults(TrainerCallback):
    def __init__(self, job, trainer):
        self.job, self.trainer = job, trainer

    def on_step_begin(self, args, state, control, **_):
        due = {name for name, step in self.job.items() if step == state.global_step}
        if "die" in due:
            PartialState().wait_for_everyone()
            os.kill(os.getpid(), signal.SIGKILL)
        if "sigterm" in due and LAST:
            os.kill(os.getpid(), signal.SIGTERM)
        if "kill_judge" in due and LAST:
            judge_processes()[0].kill()
        if "outage" in due and LAST:
            self.trainer._verifier._judge.judge = lambda triples: [FAILED] * len(triples)


def run(job):
    report = {"judge_calls": []}
    real_train, real_on_rewards = TinyVGRPOTrainer.train, TinyVGRPOTrainer._on_rewards

    def train(trainer):
        trainer.add_callback(Faults(job, trainer))
        output = real_train(trainer)
        report["distributed_type"] = trainer.accelerator.distributed_type.value
        if engine := trainer.deepspeed:
            report["deepspeed"] = {
                "stage": engine.zero_optimization_stage(),
                "clipping": engine.gradient_clipping(),
                "rows_per_update": engine.train_batch_size(),
                "offload": bool(engine.zero_cpu_offload()),
                "bf16": engine.bfloat16_enabled(),
            }
        return output

    def on_rewards(trainer, *arguments):
        counts = trainer._grading.graded.counts
        report["judge_calls"].append(counts["judge_calls"] + counts["cache_hits"])
        return real_on_rewards(trainer, *arguments)

    with (
        patch.multiple(TinyVGRPOTrainer, train=train, _on_rewards=on_rewards),
        # DeepSpeed can do bf16 on a CPU, which transformers does not expect.
        patch("transformers.training_args.is_torch_bf16_gpu_available", return_value=True),
    ):
        report["exit_code"] = main(["train", *job["flags"]])
    Path(job["output_dir"]).mkdir(exist_ok=True)
    (Path(job["output_dir"]) / f"rank-{RANK}.json").write_text(json.dumps(report))


def let_vllm_train_on_a_cpu():
    """The CPU back end repacks linear weights, after which TRL's weight sync can't replace them."""
    import trl.generation.vllm_generation as generation
    from vllm.model_executor.layers import utils

    utils.dispatch_cpu_unquantized_gemm = lambda layer, remove_weight: setattr(
        layer, "cpu_linear", torch.nn.functional.linear
    )
    generation.LLM = partial(generation.LLM, dtype="float32", enforce_eager=True)


def let_fsdp_run_on_a_cpu():
    """PyTorch can shard over CPUs, but accelerate turns FSDP on for accelerators only."""
    real_init = AcceleratorState.__init__

    def init(state, *arguments, fsdp_plugin=None, **keywords):
        real_init(state, *arguments, fsdp_plugin=fsdp_plugin, **keywords)
        if fsdp_plugin is not None:
            state.distributed_type = PartialState._shared_state["distributed_type"] = DistributedType.FSDP
            state.fsdp_plugin = fsdp_plugin

    AcceleratorState.__init__ = init


if __name__ == "__main__":
    jobs = json.loads(sys.argv[1])
    if any("--use_vllm=True" in job["flags"] for job in jobs):
        let_vllm_train_on_a_cpu()
    if os.environ.get("ACCELERATE_USE_FSDP") == "true":
        let_fsdp_run_on_a_cpu()
    # The process group must outlive each job but the last.
    with patch.object(PartialState, "destroy_process_group"):
        for job in jobs[:-1]:
            run(job)
    run(jobs[-1])

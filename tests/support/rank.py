"""One rank of a test launch. It runs the real command for each job, and injects the job's faults.

A fault is `name: step`, and strikes the last rank as that step begins. `die` strikes every rank.
The other keys of a job are `vllm_dtype`, `validate_afterwards`, `uneven_gradients` and `default_accumulation`.
A job with `on_fixed_samples` is a call of `support.stock.train`.
"""

import gc
import json
import os
import signal
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

import torch
from accelerate import DistributedType, PartialState
from accelerate.state import AcceleratorState
from transformers import TrainerCallback

from support import stock
from support.processes import judge_processes
from tinyv.cli import main
from tinyv.judge.reading import FAILED
from tinyv_trl.trainer import TinyVGRPOTrainer

RANK = int(os.environ.get("RANK", 0))
LAST = int(os.environ.get("WORLD_SIZE", 1)) - 1 == RANK
# By default ZeRO-3 keeps a tiny model's weights gathered, which hides what it does with a real one's.
AS_FOR_A_LARGE_MODEL = {
    "stage3_param_persistence_threshold": 100,
    "stage3_max_reuse_distance": 0,
    "stage3_prefetch_bucket_size": 20_000,
    "stage3_max_live_parameters": 60_000,
}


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
        if "lose_weights" in due and LAST:
            # The rank still takes part in gathering them.
            engine = self.trainer.vllm_generation
            engine.sync_weights = lambda: list(engine._iter_named_params())
        if "kill_judge" in due and LAST:
            judge_processes()[0].kill()
        if "outage" in due and LAST:
            self.trainer._verifier._judge.judge = lambda triples: [FAILED] * len(triples)


def uneven_loss(trainer, model, inputs):
    """Every micro-batch has one gradient, but for a factor of 1/1024 after a step's first."""
    ids = torch.arange(8)[None]
    loss = trainer._get_per_token_logps_and_entropies(model, ids, torch.ones_like(ids), 4)[0].sum()
    return loss / 1024 if trainer._step % trainer.args.gradient_accumulation_steps else loss


def run(job):
    # Each `train()` collects garbage, and going through all that was imported takes longer than a tiny run.
    gc.freeze()
    if "on_fixed_samples" in job:
        stock.train(*job["on_fixed_samples"], ranks=int(os.environ["WORLD_SIZE"]))
        return
    report = {"judge_calls": []}
    patches, watch = ExitStack(), None
    if "--use_vllm=True" in job["flags"]:
        from support.vllm_on_a_cpu import EngineWatch, let_vllm_train

        let_vllm_train(job.get("vllm_dtype", "float32"))
        watch = EngineWatch()
        report["engine"] = watch.report
        patches.enter_context(watch.sleeping())
    if job.get("default_accumulation"):
        patches.enter_context(patch("tinyv_trl.trainer.accumulate_in_float32"))
    real_train = TinyVGRPOTrainer.train

    def count_judge_calls(trainer, then, rollout):
        if rollout.sampled:
            counts = trainer.producer.grader.grading.graded.counts
            report["judge_calls"].append(counts["judge_calls"] + counts["cache_hits"])
        then(rollout)

    def train(trainer):
        trainer.add_callback(Faults(job, trainer))
        if (plugin := trainer.accelerator.state.deepspeed_plugin) and plugin.zero_stage == 3:
            plugin.deepspeed_config["zero_optimization"] |= AS_FOR_A_LARGE_MODEL
        if watch and trainer.vllm_mode == "colocate":
            patches.enter_context(watch.watching(trainer))
        if job.get("uneven_gradients"):
            trainer._compute_loss = partial(uneven_loss, trainer)
        trainer.on_rollout = partial(count_judge_calls, trainer, trainer.on_rollout)
        output = real_train(trainer)
        if job.get("validate_afterwards"):
            trainer.evaluate()
            trainer.close()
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

    with (
        patches,
        patch.object(TinyVGRPOTrainer, "train", train),
        # DeepSpeed can do bf16 on a CPU, which transformers does not expect.
        patch("transformers.training_args.is_torch_bf16_gpu_available", return_value=True),
    ):
        report["exit_code"] = main([job.get("command", "train"), *job["flags"]])
    Path(job["output_dir"]).mkdir(exist_ok=True)
    (Path(job["output_dir"]) / f"rank-{RANK}.json").write_text(json.dumps(report))


def let_fsdp_run_on_a_cpu():
    """PyTorch can shard over CPUs, but accelerate turns FSDP on for accelerators only."""
    real_init = AcceleratorState.__init__

    def init(state, *arguments, fsdp_plugin=None, **keywords):
        real_init(state, *arguments, fsdp_plugin=fsdp_plugin, **keywords)
        if fsdp_plugin is not None:
            state.distributed_type = PartialState._shared_state["distributed_type"] = DistributedType.FSDP
            state.fsdp_plugin = fsdp_plugin
            if state.mixed_precision != "no":
                fsdp_plugin.set_mixed_precision(state.mixed_precision)

    AcceleratorState.__init__ = init


if __name__ == "__main__":
    jobs = json.loads(Path(sys.argv[1]).read_text())
    if os.environ.get("ACCELERATE_USE_FSDP") == "true":
        let_fsdp_run_on_a_cpu()
    for job in jobs:
        run(job)

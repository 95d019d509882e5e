"""How a rank ends."""

import os
import subprocess
import sys

# With a long switch interval and many tensors to free, gloo's thread is late as on a busy machine it now and then is.
RANKS_THAT_END_AT_ONCE = """
import gc, os, sys, weakref
import torch
from torch import distributed
from tinyv_trl.run.ranks import leaving_at_exit

gc.freeze()
for attempt in range(4):
    for rank in range(2):
        if os.fork() == 0:
            with leaving_at_exit():
                distributed.init_process_group("gloo", f"file://{sys.argv[1]}/{attempt}", rank=rank, world_size=2)
                held_as_by_deepspeed, held_as_by_vllm = distributed.group.WORLD, distributed.new_group()
                weakref.finalize(torch, distributed.destroy_process_group, held_as_by_vllm)
                sys.setswitchinterval(1)
                for _ in range(500):
                    distributed.all_reduce(torch.ones(4), async_op=True)
                distributed.barrier()
            sys.exit()
    print(os.wait()[1], os.wait()[1], flush=True)
"""


def test_a_rank_ends_without_an_abort_or_a_traceback(tmp_path):
    launched = os.environ | {"WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
    command = [sys.executable, "-c", RANKS_THAT_END_AT_ONCE, tmp_path]
    done = subprocess.run(command, env=launched, capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == ["0"] * 8, done.stderr
    assert "Traceback" not in done.stderr

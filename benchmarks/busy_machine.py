"""How torch's threads fare beside other work, when they spin while they wait and when they sleep, as ours do.

    python benchmarks/busy_machine.py --busy 2

The work is the quick start's: SmolLM2-135M's sizes, with random weights, decode 16 rows and take a gradient.
"""

import argparse
import os
import subprocess
import sys
from contextlib import ExitStack

from tinyv.runtime.processes import LIBRARY_DEFAULTS

WORK = """
import sys, time, torch
from transformers import LlamaConfig, LlamaForCausalLM
sizes = {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9, "num_key_value_heads": 3}
model = LlamaForCausalLM(LlamaConfig(vocab_size=1000, eos_token_id=None, num_hidden_layers=int(sys.argv[1]), **sizes))
prompts = torch.randint(1000, (16, 16))
model.generate(prompts, max_new_tokens=1)
start, cpu_start = time.perf_counter(), time.process_time()
rows = model.generate(prompts, max_new_tokens=16)
model(rows, labels=rows).loss.backward()
print(time.perf_counter() - start, time.process_time() - cpu_start)
"""
CASES = {
    "1 thread": {"OMP_NUM_THREADS": "1"},
    "2 threads, torch's default": {"OMP_NUM_THREADS": "2"},
    "2 threads, our default": {"OMP_NUM_THREADS": "2"} | LIBRARY_DEFAULTS,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--busy", type=int, default=0, metavar="N", help="Start this many busy processes.")
    parser.add_argument("--layers", type=int, default=4, help="Of the model's 30.")
    args = parser.parse_args()
    plain = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    times = {}
    with ExitStack() as stack:
        for _ in range(args.busy):
            stack.callback(subprocess.Popen([sys.executable, "-c", "while True: pass"]).kill)
        for name, variables in CASES.items():
            printed = subprocess.check_output([sys.executable, "-c", WORK, str(args.layers)], env=plain | variables)
            times[name] = [float(word) for word in printed.split()]
    print(f"Load average: {os.getloadavg()[0]:.1f}\n\n| | Time, against 1 thread | CPU time |\n|---|---|---|")
    for name, own in times.items():
        wall, cpu = (mine / single for mine, single in zip(own, times["1 thread"], strict=True))
        print(f"| {name} | {wall:.1f} | {cpu:.1f} |")


if __name__ == "__main__":
    main()

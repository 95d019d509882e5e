"""`tinyv train`, in a process of its own, as only its end frees a vLLM engine."""

import sys

from gpu.sizes import ON_GPU
from tinyv.cli import main

if __name__ == "__main__":
    if not ON_GPU:
        from support.vllm_on_a_cpu import let_vllm_train

        let_vllm_train("bfloat16")
    sys.exit(main(["train", *sys.argv[1:]]))

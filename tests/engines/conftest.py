import os

import pytest

# What real vLLM and DeepSpeed need on a CPU, set before either is imported here or in a child.
os.environ.update(
    TORCH_COMPILE_DISABLE="1",
    VLLM_CPU_KVCACHE_SPACE="1",
    VLLM_NO_USAGE_STATS="1",
    VLLM_HOST_IP="127.0.0.1",
    GLOO_SOCKET_IFNAME="lo",
    OMP_NUM_THREADS="1",
    DS_ACCELERATOR="cpu",
    CUDA_VISIBLE_DEVICES="",
)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(scope="session")
def toy_judge(tmp_path_factory):
    from support.toy_task import save_judge

    return save_judge(tmp_path_factory.mktemp("toy_judge"))

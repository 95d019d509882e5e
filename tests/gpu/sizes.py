"""All that differs between `make test-gpu` and the same tests on a CPU."""

import os

import reward_share
import torch

ON_GPU = bool(os.environ.get("TINYV_TEST_GPU"))
DEVICE = torch.device("cuda:0" if ON_GPU else "cpu")

if ON_GPU:
    # Qwen2.5's shapes, in the order of reward_share.SHAPE. The published judge has the smaller one.
    LARGE, SMALL, PROMPTS = reward_share.SIZES["real"]
    AGAINST_TRL, USEFUL_SHARES = "real", (0.1, 0.5, 1.0)
    WORDS = (200, 300, 400)
    RECIPE_CHANGES = {}
    EVAL_CHANGES = {}
else:
    # As in Qwen, the model has more tokens than its tokenizer.
    LARGE, SMALL, PROMPTS = (128, 512, 3, 4, 2, 640), (64, 256, 2, 2, 1, 640), 2
    AGAINST_TRL, USEFUL_SHARES = "small", (0.1,)
    WORDS = (4, 6, 8)
    RECIPE_CHANGES = {"use_cpu": True, "max_prompt_length": 64, "max_completion_length": 64}
    RECIPE_CHANGES |= {"lora_r": 2, "vllm_max_model_length": 128, "verifier_kv_cache_gib": 0.1}
    EVAL_CHANGES = {"gpu_memory_utilization": 0.1}

TOKENIZER_SIZE = 600

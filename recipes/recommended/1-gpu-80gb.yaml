# Qwen2.5-Math-7B with LoRA on one 80 GB GPU, with the default rule and judge.
#   accelerate launch --config_file accelerate_configs/single_gpu.yaml train.py --config recipes/recommended/1-gpu-80gb.yaml
extends: 8-gpus.yaml
dtype: bfloat16
use_peft: true
lora_r: 32
lora_alpha: 32
lora_dropout: 0.0
lora_target_modules: all-linear
learning_rate: 1e-5
prompts_per_rollout: 32
rows_per_update: 128
max_steps: 624  # 2 epochs
vllm_gpu_memory_utilization: 0.45
validation_benchmarks: [math500, amc]
eval_steps: 32

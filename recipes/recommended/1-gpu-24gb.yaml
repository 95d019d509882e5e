# Qwen2.5-Math-1.5B with LoRA on one 24 GB GPU, with the default rule and judge.
#   accelerate launch --config_file accelerate_configs/single_gpu.yaml train.py --config recipes/recommended/1-gpu-24gb.yaml
extends: 1-gpu-80gb.yaml
model_name_or_path: Qwen/Qwen2.5-Math-1.5B
max_completion_length: 2048
per_device_train_batch_size: 2
vllm_gpu_memory_utilization: 0.4

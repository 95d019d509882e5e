# Qwen2.5-Math-7B trained in full on 8 GPUs of 80 GB, with the default rule and judge.
#   accelerate launch --config_file accelerate_configs/zero3.yaml train.py --config recommended/8-gpus
model_name_or_path: Qwen/Qwen2.5-Math-7B
bf16: true

dataset_name: bigmath
max_prompt_length: 1024
max_completion_length: 3072  # The model's context is 4,096 tokens

prompts_per_rollout: 128
num_generations: 8
rows_per_update: 512
per_device_train_batch_size: 4
max_steps: 936  # 12 epochs

learning_rate: 1e-6
lr_scheduler_type: constant
weight_decay: 0.01
# DAPO's higher upper clip lets unlikely tokens rise. With no KL or entropy term there is no reference model, and rows
# with advantage 0 are skipped.
epsilon_high: 0.28
use_bias_correction_kl: false  # If you set beta, the KL term is the paper's
seed: 1

use_vllm: true
vllm_enable_sleep_mode: true
vllm_gpu_memory_utilization: 0.5

validation_benchmarks: [paper]
eval_steps: 16
eval_on_start: true
save_steps: 32
save_total_limit: 3

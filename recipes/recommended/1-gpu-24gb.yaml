# Qwen2.5-Math-1.5B with LoRA on one 24 GB GPU, with the default rule and judge.
#   accelerate launch --config_file accelerate_configs/single_gpu.yaml train.py --config recommended/1-gpu-24gb
model_name_or_path: Qwen/Qwen2.5-Math-1.5B
dtype: bfloat16
use_peft: true
lora_r: 32
lora_alpha: 32
lora_dropout: 0.0
lora_target_modules: all-linear
bf16: true

dataset_name: bigmath
max_prompt_length: 1024
max_completion_length: 2048

prompts_per_rollout: 32
num_generations: 8
rows_per_update: 128
per_device_train_batch_size: 2
max_steps: 624  # 2 epochs

learning_rate: 1e-5
lr_scheduler_type: constant
weight_decay: 0.01
# DAPO's higher upper clip lets unlikely tokens rise. With no KL or entropy term there is no reference model, and rows
# with advantage 0 are skipped.
epsilon_high: 0.28
use_bias_correction_kl: false  # If you set beta, the KL term is the paper's
seed: 1

use_vllm: true
vllm_enable_sleep_mode: true
vllm_gpu_memory_utilization: 0.4

validation_benchmarks: [math500, amc]
eval_steps: 32
eval_on_start: true
save_steps: 32
save_total_limit: 3

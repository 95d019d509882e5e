# Qwen3-4B-Base trained in full on 4 GPUs of 80 GB, from a plain prompt, with the default rule and judge.
#   accelerate launch --config_file accelerate_configs/zero3.yaml --num_processes 4 train.py --config recommended/qwen3-base
model_name_or_path: Qwen/Qwen3-4B-Base
bf16: true

dataset_name: dapo
max_prompt_length: 1024
max_completion_length: 8192
prompt_template: |-
  Solve the problem step by step, and put the final answer in \boxed{}.

  Problem: {question}

  Solution:
stop_strings: ["\nProblem:"]

prompts_per_rollout: 128
num_generations: 8
rows_per_update: 256
per_device_train_batch_size: 1
max_tokens_per_micro_batch: 18432
max_steps: 800  # 200 rollouts, with 4 updates each
adaptive_sampling: true  # After the first pass, problems that are never or always solved are drawn less

learning_rate: 1e-6
warmup_steps: 20
lr_scheduler_type: constant
weight_decay: 0.01
# DAPO's higher upper clip lets unlikely tokens rise. With no KL or entropy term there is no reference model, and rows
# with advantage 0 are skipped.
epsilon_high: 0.28
seed: 1

use_vllm: true
vllm_enable_sleep_mode: true
vllm_gpu_memory_utilization: 0.55

validation_benchmarks: [amc, aime25, aime26]
validation_samples: 8
validation_temperature: 0.6
validation_top_p: 0.95
eval_steps: 64
eval_on_start: true
save_steps: 32
save_total_limit: 3

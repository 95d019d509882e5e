# DAPO's method and problems for Qwen2.5-Math-7B on 8 GPUs of 80 GB. It is no replica of the DAPO paper's run.
#   accelerate launch --config_file accelerate_configs/zero3.yaml train.py --config recommended/dapo
model_name_or_path: Qwen/Qwen2.5-Math-7B
bf16: true

dataset_name: dapo
max_prompt_length: 1024
max_completion_length: 3072  # The model's context is 4,096 tokens
# The penalty grows over the last quarter of that. DAPO's right and wrong answers are 2 apart and ours 1, so it weighs half.
reward_funcs: [accuracy, soft_overlong_punishment]
reward_weights: [1.0, 0.5]

# Every group in a rollout has right and wrong samples. Hard problems need many samples for that.
dynamic_sampling: true
prompts_per_rollout: 128
num_generations: 16
rows_per_update: 512
per_device_train_batch_size: 4
max_steps: 800  # 200 rollouts, with 4 updates each

learning_rate: 1e-6
warmup_steps: 40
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

validation_benchmarks: [aime24, amc, math500]
eval_steps: 32
eval_on_start: true
save_steps: 32
save_total_limit: 3

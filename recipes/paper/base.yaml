# The GRPO run of the TinyV paper in TRL's terms. docs/paper.md explains each line and lists what still differs.
model_name_or_path: Qwen/Qwen2.5-7B
dtype: float32
bf16: true
gradient_checkpointing: true

dataset_name: bigmath
decontaminate: false
max_prompt_length: 1024
max_completion_length: 4096
stop_at_end_of_turn: false
mask_truncated_completions: false
temperature: 1.0
top_p: 1.0

verifier_setup: addon
verifier_rule: prime
verifier_model: zhangchenxu/TinyV-1.5B
verifier_weight: 1.0
verifier_skip_settled: false
verifier_decoy_check: false

prompts_per_rollout: 128
num_generations: 8
rows_per_update: 512
per_device_train_batch_size: 4
num_iterations: 1
max_steps: 936  # 12 epochs of 39 rollouts, with 2 updates each

loss_type: dapo
epsilon: 0.2
scale_rewards: group
beta: 0.001
use_bias_correction_kl: false
entropy_coef: 0.001
learning_rate: 1e-6
lr_scheduler_type: constant
weight_decay: 0.01
max_grad_norm: 1.0

use_vllm: true
vllm_mode: colocate
vllm_gpu_memory_utilization: 0.5
vllm_tensor_parallel_size: 2
vllm_enable_sleep_mode: true
vllm_importance_sampling_correction: false

seed: 1
save_steps: 128
validation_benchmarks: [paper]
eval_steps: 16
eval_on_start: true

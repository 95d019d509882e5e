# GRPO of the quick start. `tinyv quickstart` makes the policy, the judge and the problems that are named here.
model_name_or_path: runs/quickstart/policy
verifier_model: runs/quickstart/judge
dataset_name: runs/quickstart/problems/train.jsonl
output_dir: runs/quickstart/grpo
instruction: ""

prompts_per_rollout: 6
num_generations: 4
rows_per_update: 24
per_device_train_batch_size: 24
max_completion_length: 16
max_steps: 20

# Adapters on the upper half of the layers: on a CPU, that nearly halves the cost of an update.
use_peft: true
lora_target_modules: ['.*\.layers\.(1[5-9]|2\d)\..*_proj']
lora_dropout: 0.0
learning_rate: 1.0e-3
lr_scheduler_type: linear
gradient_checkpointing: false
save_strategy: "no"

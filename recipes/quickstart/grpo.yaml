# GRPO of the quick start. `tinyv quickstart` makes the policy, the judge and the problems that are named here.
model_name_or_path: runs/quickstart/policy
verifier_model: runs/quickstart/judge
dataset_name: runs/quickstart/problems/train.jsonl
output_dir: runs/quickstart/grpo
instruction: ""

prompts_per_rollout: 4
num_generations: 4
rows_per_update: 16
per_device_train_batch_size: 16
max_completion_length: 16
max_steps: 12

# Adapters on the upper 10 of the 30 layers: on a CPU, that about halves the cost of an update.
use_peft: true
lora_target_modules: ['.*\.layers\.2\d\..*_proj']
lora_dropout: 0.0
learning_rate: 6.0e-4
lr_scheduler_type: constant
dataloader_pin_memory: false
gradient_checkpointing: false
save_strategy: "no"

# The paper's training of TinyV-1.5B, in our wording. It has not been run: it needs GPUs.
model_name_or_path: Qwen/Qwen2.5-1.5B-Instruct
dataset_name: zhangchenxu/TinyV_Training_Data_Balanced
output_dir: runs/judge-qwen2.5-1.5b
max_length: 2048
validation_share: 0.01

num_train_epochs: 2
learning_rate: 1.0e-5
lr_scheduler_type: cosine
warmup_steps: 0.1
# The paper's 128 rows on each device. If they do not fit, lower the first number and raise the second.
per_device_train_batch_size: 64
gradient_accumulation_steps: 2
bf16: true
gradient_checkpointing: true

per_device_eval_batch_size: 64
eval_strategy: epoch
save_strategy: epoch
save_total_limit: 1

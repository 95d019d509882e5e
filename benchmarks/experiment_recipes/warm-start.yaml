# The experiment's policy before GRPO. benchmarks/experiment.py names the model and the folders.
learning_rate: 3.0e-3
lr_scheduler_type: linear
warmup_steps: 0.05
adam_beta2: 0.95
num_train_epochs: 1
per_device_train_batch_size: 32
gradient_checkpointing: false
logging_steps: 0.1
disable_tqdm: true
save_strategy: "no"

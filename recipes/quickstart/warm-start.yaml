# The warm start in `tinyv quickstart`. As it comes, the model does not write a box, and GRPO would get no reward.
extends: judge/smollm2-base
learning_rate: 2.5e-4
per_device_train_batch_size: 8
train_sampling_strategy: sequential
logging_strategy: "no"

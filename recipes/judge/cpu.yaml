# A judge that a CPU can train. Every token costs here, so the wording is as short as can be.
extends: judge/smollm2-base
output_dir: runs/judge
# The question would take most of the time, so this judge is not shown it.
judge_template: "Key: {{GROUND_TRUTH_ANSWER}}\nAnswer: {{MODEL_ANSWER}}"
max_length: 72

train_sampling_strategy: sequential
learning_rate: 2.0e-4
per_device_train_batch_size: 16

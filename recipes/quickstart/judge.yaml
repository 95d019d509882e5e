# The quick start's judge. `tinyv quickstart` makes the pairs that are named here.
extends: judge/smollm2-base
dataset_name: runs/quickstart/problems/judge-pairs.jsonl
output_dir: runs/quickstart/judge
validation_share: 0.06
judge_template: "Key: {{GROUND_TRUTH_ANSWER}}\nAnswer: {{MODEL_ANSWER}}"
max_length: 72

learning_rate: 2.0e-4
per_device_train_batch_size: 16
logging_strategy: "no"

# The experiment's judge. It is not shown the question.
extends: warm-start.yaml
judge_template: "Key: {{GROUND_TRUTH_ANSWER}}\nAnswer: {{MODEL_ANSWER}}"
per_device_train_batch_size: 64

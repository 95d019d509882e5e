# A judge that a CPU can train. Every token costs here, so the wording is as short as can be.
extends: judge/smollm2-base
model_name_or_path: HuggingFaceTB/SmolLM2-360M-Instruct
output_dir: runs/judge
# The question would take most of the time, so this judge is not shown it.
judge_template: "Key: {{GROUND_TRUTH_ANSWER}}\nAnswer: {{MODEL_ANSWER}}"
max_length: 80

frozen_layers: 14
learning_rate: 1.0e-4
per_device_train_batch_size: 8
gradient_accumulation_steps: 2
# `tinyv judge data` has shuffled the pairs, and left each right answer beside its wrong twin.
train_sampling_strategy: sequential

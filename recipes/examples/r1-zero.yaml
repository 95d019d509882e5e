# R1-Zero-style training of a base model on 8 GPUs: a plain prompt that opens the reasoning, and a small reward for
# closing it. docs/prompts-and-rewards.md explains the lines.
#   accelerate launch --config_file accelerate_configs/zero3.yaml train.py --config recipes/examples/r1-zero.yaml
extends: ../recommended/8-gpus.yaml
model_name_or_path: Qwen/Qwen2.5-7B
prompt_template: |-
  The user sets a problem, and the assistant solves it. The assistant reasons between <think> and </think>, and then gives only its result, in \boxed{}, between <answer> and </answer>.
  User: {question}
  Assistant: <think>
stop_strings: ["</answer>", "\nUser:"]
reward_funcs: [accuracy, format]
reward_weights: [1.0, 0.1]
validation_benchmarks: [math500, amc, aime24]
validation_samples: 4
validation_temperature: 0.6
eval_steps: 32

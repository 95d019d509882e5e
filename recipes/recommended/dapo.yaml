# DAPO's method and problems for Qwen2.5-Math-7B on 8 GPUs of 80 GB. It is no replica of the DAPO paper's run.
#   accelerate launch --config_file accelerate_configs/zero3.yaml train.py --config recipes/recommended/dapo.yaml
# The higher upper clip, the mean over tokens and the lack of a KL term come from the recipe that it extends.
extends: 8-gpus.yaml
dataset_name: dapo

# Every group in a rollout has right and wrong samples. Hard problems need many samples for that.
dynamic_sampling: true
dynamic_sampling_rounds: 4
num_generations: 16
prompts_per_rollout: 128
rows_per_update: 512
max_steps: 800  # 200 rollouts, with 4 updates each
warmup_steps: 40

# The penalty grows over the last 512 tokens. DAPO's right and wrong answers are 2 apart, and ours 1, so it weighs half.
reward_funcs: [accuracy, soft_overlong_punishment]
reward_weights: [1.0, 0.5]
soft_punish_cache: 512

validation_benchmarks: [aime24, amc, math500]
eval_steps: 32

# Qwen2.5-Math-7B trained in full on 8 GPUs of 80 GB, with the default rule and judge.
#   accelerate launch --config_file accelerate_configs/zero3.yaml train.py --config recipes/recommended/8-gpus.yaml
extends: ../paper/qwen2.5-math-7b-tinyv.yaml
verifier_rule: math
verifier_skip_settled: true
stop_at_end_of_turn: true
vllm_tensor_parallel_size: 1
save_steps: 32
save_total_limit: 3

# A checked answer needs no anchor to the first model. Without the KL term there is no reference model, and without
# either term, rows with advantage 0 are skipped.
beta: 0.0
entropy_coef: 0.0
# DAPO's higher upper clip lets unlikely tokens rise, which keeps up exploration in the entropy term's place.
epsilon_high: 0.28
# vLLM's probabilities differ a little from the trainer's. A weight for each token corrects that. TRL's default, one
# weight for a whole completion, drifts with its length and may mask it. docs/precision.md has the figures.
vllm_importance_sampling_correction: true
vllm_importance_sampling_mode: token_truncate

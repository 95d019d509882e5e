# Qwen2.5-Math-7B trained in full on 8 GPUs of 80 GB, with the default rule and judge.
#   accelerate launch --config_file accelerate_configs/zero3.yaml train.py --config recipes/recommended/8-gpus.yaml
extends: ../paper/qwen2.5-math-7b-tinyv.yaml
verifier_rule: math
verifier_skip_settled: true
stop_at_end_of_turn: true
vllm_tensor_parallel_size: 1
save_steps: 32
save_total_limit: 3

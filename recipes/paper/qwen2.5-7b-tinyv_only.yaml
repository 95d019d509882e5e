# Ablation: the judge alone gives the reward.
extends: qwen2.5-7b-tinyv.yaml
verifier_setup: tinyv_only

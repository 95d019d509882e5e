# Ablation: half the reward from the judge, half from the rule.
extends: qwen2.5-7b-tinyv.yaml
verifier_setup: mixed
verifier_weight: 0.5

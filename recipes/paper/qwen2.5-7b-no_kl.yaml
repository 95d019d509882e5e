# Ablation: no KL loss, and so no reference model.
extends: qwen2.5-7b-tinyv.yaml
beta: 0.0

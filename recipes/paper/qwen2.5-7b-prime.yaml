# The baseline: Prime alone, on the same problems.
extends: qwen2.5-7b-tinyv.yaml
verifier_setup: rule_only

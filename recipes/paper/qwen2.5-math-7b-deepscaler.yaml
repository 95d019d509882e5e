# The second baseline: Prime alone, on DeepScaleR, for as many updates.
extends: qwen2.5-math-7b-prime.yaml
dataset_name: deepscaler

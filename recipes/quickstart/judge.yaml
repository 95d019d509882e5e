# The quick start's judge. `tinyv quickstart` makes the pairs that are named here.
extends: judge/cpu
dataset_name: runs/quickstart/problems/judge-pairs.jsonl
output_dir: runs/quickstart/judge
validation_share: 0.06

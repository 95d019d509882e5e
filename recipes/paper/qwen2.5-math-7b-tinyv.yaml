# Prime with the TinyV judge behind it, on the paper's 5,000 Big-Math problems.
extends: base.yaml
model_name_or_path: Qwen/Qwen2.5-Math-7B
# This model's context is 4,096 tokens, less than the paper's 1,024 + 4,096.
max_completion_length: 3072

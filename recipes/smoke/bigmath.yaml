# A few steps on the paper's real problems, to see that everything runs. It needs no GPU.
# The policy and the judge are those that `tinyv quickstart` makes, so run that first.
model_name_or_path: runs/quickstart/policy
verifier_model: runs/quickstart/judge
# As in the paper, the judge sees every answer that the rule does not accept.
verifier_skip_settled: false

dataset_name: bigmath
max_prompt_length: 80
max_completion_length: 40

prompts_per_rollout: 4
num_generations: 4
rows_per_update: 16
per_device_train_batch_size: 4
max_steps: 3
gradient_checkpointing: false

# What all the experiment's runs share.
instruction: ""
prompts_per_rollout: 16
num_generations: 8
rows_per_update: 128
per_device_train_batch_size: 128
max_completion_length: 8
max_steps: 150
save_strategy: steps
save_steps: 30
save_only_model: true

learning_rate: 3.0e-4
lr_scheduler_type: constant
dataloader_pin_memory: false
gradient_checkpointing: false
disable_tqdm: true
# The judge knows only the task's words, and the self-test and the decoys have others.
verifier_self_test: false
verifier_decoy_check: false

# Before GRPO, the quick start's policy learns the form of a reply. As it comes, it never writes a box.
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
# The model's own chat template would put 30 tokens around each prompt.
chat_template: "{% for m in messages %}{% if m.role == 'assistant' %}{{ m.content + '<|im_end|>' }}{% else %}{{ '<|im_start|>' + m.content + '\n' }}{% endif %}{% endfor %}"

frozen_layers: 15
learning_rate: 3.0e-4
lr_scheduler_type: linear
warmup_steps: 0.05
adam_beta2: 0.95
num_train_epochs: 1
per_device_train_batch_size: 8
padding_free: true
gradient_checkpointing: false
save_strategy: "no"

# What every fine-tuning of SmolLM2-135M on a CPU shares. Other recipes extend it.
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
# The model's own chat template would put 30 tokens around each prompt.
chat_template: "{% for m in messages %}{% if m.role == 'assistant' %}{{ m.content + '<|im_end|>' }}{% else %}{{ '<|im_start|>' + m.content + '\n' }}{% endif %}{% endfor %}"

frozen_layers: 12
lr_scheduler_type: linear
warmup_steps: 0.05
adam_beta2: 0.95
num_train_epochs: 1
padding_free: true
gradient_checkpointing: false
save_strategy: "no"

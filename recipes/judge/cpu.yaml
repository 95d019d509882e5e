# A judge that a CPU can train. Every token costs here, so the wording is as short as can be.
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
output_dir: runs/judge
# The model's own chat template would put 30 tokens around each prompt.
chat_template: "{% for m in messages %}{% if m.role == 'assistant' %}{{ m.content + '<|im_end|>' }}{% else %}{{ '<|im_start|>' + m.content + '\n' }}{% endif %}{% endfor %}"
# The question would take most of the time, and a model of this size makes little use of it.
judge_template: "Key: {{GROUND_TRUTH_ANSWER}}\nAnswer: {{MODEL_ANSWER}}"
max_length: 96

frozen_layers: 12
learning_rate: 2.0e-4
lr_scheduler_type: linear
warmup_steps: 0.05
adam_beta2: 0.95
num_train_epochs: 1
per_device_train_batch_size: 16
padding_free: true
gradient_checkpointing: false
save_strategy: "no"
logging_steps: 10

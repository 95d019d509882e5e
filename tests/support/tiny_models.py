"""Models with Qwen's architectures and chat format, small enough to train in a test."""

import torch
from tokenizers import pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, Qwen2Tokenizer

CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
WORDS = ["True", "False", "boxed", "user", "assistant"]


def tiny_tokenizer(eos_token="<|im_end|>"):
    """Bytes, and one token for each of a few words."""
    tokens = sorted(pre_tokenizers.ByteLevel.alphabet())
    merges = [(word[:end], word[end]) for word in WORDS for end in range(1, len(word))]
    tokens += [start + letter for start, letter in merges] + ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokenizer = Qwen2Tokenizer(
        vocab={token: index for index, token in enumerate(tokens)},
        merges=merges,
        eos_token=eos_token,
        extra_special_tokens=["<|im_start|>", "<|im_end|>"],
    )
    tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.chat_template = CHAT_TEMPLATE
    return tokenizer


def tiny_network(tokenizer, architecture="qwen2", seed=0, **overrides):
    settings = {
        "vocab_size": len(tokenizer),
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "head_dim": 32,
        "max_position_embeddings": 4096,
        "bos_token_id": None,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": tokenizer.pad_token_id,
    }
    torch.manual_seed(seed)
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **settings | overrides))


def save_tiny_model(folder, architecture="qwen2", eos_token="<|im_end|>", lessons=(), steps=150, **overrides):
    """`lessons` are (user message, reply) pairs to learn by heart. A message may have several replies."""
    tokenizer = tiny_tokenizer(eos_token)
    model = tiny_network(tokenizer, architecture, **overrides)
    if lessons:
        _teach(model, tokenizer, lessons, steps)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _teach(model, tokenizer, lessons, steps):
    inputs, labels = [], []
    for message, reply in lessons:
        text = tokenizer.apply_chat_template(
            [{"role": "user", "content": message}], tokenize=False, add_generation_prompt=True
        )
        prompt, completion = tokenizer.encode(text), tokenizer.encode(reply + tokenizer.eos_token)
        inputs.append(torch.tensor(prompt + completion))
        labels.append(torch.tensor([-100] * len(prompt) + completion))
    pad = torch.nn.utils.rnn.pad_sequence
    batch = {"input_ids": pad(inputs, True, tokenizer.pad_token_id), "labels": pad(labels, True, -100)}
    optimizer = torch.optim.AdamW(model.parameters(), lr=4e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.05, steps)
    for _ in range(steps):
        model(**batch).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()

"""The policy and the judge of experiment.py. Both start from the same random weights, so nothing is downloaded."""

from collections.abc import Iterable
from pathlib import Path

from tokenizers import ByteLevelBPETokenizer
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast, set_seed

CHAT_TEMPLATE = "{% for m in messages %}{{ m.content }}{{ '<reply>' if m.role == 'user' else '<end>' }}{% endfor %}"


def save_blank_model(folder: Path, texts: Iterable[str]) -> None:
    """Two layers, with a token for each word and number of the texts."""
    vocabulary = ByteLevelBPETokenizer()
    vocabulary.train_from_iterator(
        texts, min_frequency=1, special_tokens=["<pad>", "<reply>", "<end>"], show_progress=False
    )
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=vocabulary._tokenizer, pad_token="<pad>", eos_token="<end>", chat_template=CHAT_TEMPLATE
    )
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=256,
        num_hidden_layers=2,
        num_attention_heads=4,
        initializer_range=0.06,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    set_seed(0)
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)

"""Whether vLLM would apply an adapter as PEFT does. It refuses some kinds, and skips tensors that fit no layer."""

from typing import Any

import torch
from peft import LoraConfig, PeftConfig, get_peft_model, get_peft_model_state_dict, load_peft_weights
from safetensors import SafetensorError
from transformers import AutoModelForCausalLM

from tinyv.types import TinyVError

LARGEST_VLLM_RANK = 512
# Any other key that is set, such as use_dora or modules_to_save, makes it more than a plain LoRA.
_PLAIN_KEYS = {
    *("r", "lora_alpha", "lora_dropout", "use_rslora", "rank_pattern", "alpha_pattern", "init_lora_weights"),
    *("target_modules", "exclude_modules", "layers_to_transform", "layers_pattern"),
    *("base_model_name_or_path", "revision", "task_type", "inference_mode", "auto_mapping", "peft_version"),
}


def beyond_vllm(adapter: str, base_config: Any) -> str | None:
    """What the adapter has that vLLM can't apply. One whose tensors don't fit the base model is refused."""
    config, plain = PeftConfig.from_pretrained(adapter), LoraConfig().to_dict()
    own = [key for key, value in config.to_dict().items() if key not in _PLAIN_KEYS and value != plain.get(key)]
    if own or config.init_lora_weights not in (True, False, "gaussian"):
        return ", ".join(own or ["init_lora_weights"])
    if largest_rank(adapter) > LARGEST_VLLM_RANK:
        return f"a rank above {LARGEST_VLLM_RANK}"
    saved = tensor_shapes(adapter)
    if any("lm_head" in name or "embed" in name for name in saved):
        return "weights for the embeddings"
    with torch.device("meta"):
        model = get_peft_model(AutoModelForCausalLM.from_config(base_config), config)
    tensors = get_peft_model_state_dict(model, save_embedding_layers=False)
    if misfits := sorted({name for name, _ in saved.items() ^ {(name, each.shape) for name, each in tensors.items()}}):
        raise TinyVError(
            f"The adapter {adapter} can't be loaded: {len(misfits)} tensors are missing, or fit no layer of its base "
            f"model, such as {misfits[0]}."
        )
    return None


def largest_rank(adapter: str) -> int:
    config = PeftConfig.from_pretrained(adapter)
    return max([config.r, *(config.rank_pattern or {}).values()])


def tensor_shapes(adapter: str) -> dict[str, torch.Size]:
    try:
        return {name: tensor.shape for name, tensor in load_peft_weights(adapter, device="cpu").items()}
    except SafetensorError as error:
        raise TinyVError(f"The adapter {adapter} can't be loaded: {error}") from error

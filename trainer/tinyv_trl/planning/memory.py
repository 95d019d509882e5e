"""A rough estimate of the memory on each GPU, from the models' configs alone."""

from dataclasses import dataclass
from typing import Any

import torch
from peft import get_peft_model
from transformers import AutoModelForCausalLM
from trl import ModelConfig, get_peft_config

from tinyv_trl.config.recipes import build

GIB = 2**30
# A process's CUDA context, communication buffers and working memory.
PROCESS_OVERHEAD = 1.0 * GIB
TILE_TOKENS, TILE_WORDS = 4096, 32768


@dataclass(frozen=True)
class Hardware:
    devices: int
    gpu_gib: float
    # ddp, zero1, zero2, zero3 or fsdp
    sharding: str
    offload_optimizer: bool = False
    offload_weights: bool = False


@dataclass(frozen=True)
class MemoryEstimate:
    gib: dict[str, float]
    peak_gib: float
    warnings: list[str]


def estimate_memory(settings: dict[str, Any], hardware: Hardware, policy: Any, judge: Any | None) -> MemoryEstimate:
    """`policy` and `judge` are the models' configs. `judge` is None when no judge is on these GPUs."""
    total, trainable = _parameters(policy, get_peft_config(build(ModelConfig, settings)))
    tokens = (settings["max_prompt_length"] or 1024) + settings["max_completion_length"]
    weights = total * _weight_bytes(settings, hardware) / _weight_shards(hardware) * (not hardware.offload_weights)
    parts = {
        "policy": weights,
        "reference model": weights if settings["beta"] and not settings["use_peft"] else 0,
        "optimizer and gradients": trainable * _optimizer_bytes(settings, hardware),
        "activations": max(_activations(settings, policy, tokens), _copy_of_gradient(hardware, trainable)),
        "rollout engine": _rollout_engine(settings, hardware, policy, tokens),
        "judge": 2 * _parameters(judge)[0] + settings["verifier_kv_cache_gib"] * GIB + PROCESS_OVERHEAD if judge else 0,
        "overhead": PROCESS_OVERHEAD,
    }
    peak = sum(parts.values())
    if settings["vllm_enable_sleep_mode"] or not settings["use_vllm"]:
        # Generation and the backward pass then take turns with the memory.
        peak -= min(parts["activations"], parts["rollout engine"])

    warnings = []
    if peak > hardware.gpu_gib * GIB:
        warnings.append(
            f"About {peak / GIB:.0f} GiB won't fit on a GPU of {hardware.gpu_gib:g} GiB. Use more GPUs with ZeRO-3, "
            "offload, LoRA, or a lower vllm_gpu_memory_utilization or per_device_train_batch_size."
        )
    least = (2 * total + tokens * _cache_bytes_per_token(policy)) / settings["vllm_tensor_parallel_size"]
    if _colocated(settings) and parts["rollout engine"] < least + PROCESS_OVERHEAD:
        warnings.append(
            f"The rollout engine won't fit: vllm_gpu_memory_utilization gives it {parts['rollout engine'] / GIB:.1f} "
            f"GiB, and its weights and one sequence need about {(least + PROCESS_OVERHEAD) / GIB:.1f}."
        )
    return MemoryEstimate({name: size / GIB for name, size in parts.items()}, peak / GIB, warnings)


def trained_weights(settings: dict[str, Any], hardware: Hardware, policy: Any) -> tuple[int, float]:
    """How many parameters train, and the bytes of each."""
    _, trainable = _parameters(policy, get_peft_config(build(ModelConfig, settings)))
    return trainable, 4 if settings["use_peft"] else _weight_bytes(settings, hardware)


def _parameters(config: Any, peft_config: Any = None) -> tuple[int, int]:
    """All, and those that train."""
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)
        if peft_config is not None:
            model = get_peft_model(model, peft_config)
    sizes = [(weight.numel(), weight.requires_grad) for weight in model.parameters()]
    return sum(size for size, _ in sizes), sum(size for size, trains in sizes if trains)


def _weight_bytes(settings: dict[str, Any], hardware: Hardware) -> float:
    if settings["load_in_4bit"] or settings["load_in_8bit"]:
        return 0.6 if settings["load_in_4bit"] else 1.1
    mixed = settings["bf16"] or settings["fp16"]
    deepspeed_casts = mixed and hardware.sharding.startswith("zero")
    fsdp_casts = mixed and hardware.sharding == "fsdp" and not settings["use_peft"]
    return 4 if (settings["dtype"] == "float32" and not deepspeed_casts) or fsdp_casts else 2


def _weight_shards(hardware: Hardware) -> int:
    return hardware.devices if hardware.sharding in ("zero3", "fsdp") else 1


def _optimizer_bytes(settings: dict[str, Any], hardware: Hardware) -> float:
    """For each parameter that trains: its gradient, Adam's two moments, and DeepSpeed's float32 copy."""
    if hardware.offload_optimizer:
        return 0
    if hardware.sharding.startswith("zero"):
        # From stage 2 the gradient is summed in float32. Stage 1 keeps a whole one of 16 bits beside its share.
        return 16 / hardware.devices + (2 if hardware.sharding == "zero1" else 0)
    return 3 * (4 if settings["use_peft"] else _weight_bytes(settings, hardware)) / _weight_shards(hardware)


def _copy_of_gradient(hardware: Hardware, trainable: int) -> float:
    """ZeRO-3's optimizer works on one, a billion parameters at a time, when the activations have been freed."""
    return (
        4 * min(trainable / hardware.devices, 1e9) * (hardware.sharding == "zero3" and not hardware.offload_optimizer)
    )


def _activations(settings: dict[str, Any], config: Any, tokens: int) -> float:
    one_layer = 2 * (10 * config.hidden_size + 4 * getattr(config, "intermediate_size", 4 * config.hidden_size))
    layers = config.num_hidden_layers
    # With checkpointing only each layer's input is kept, and one layer at a time is computed again.
    per_token = (
        4 * config.hidden_size * layers + 2 * one_layer if settings["gradient_checkpointing"] else one_layer * layers
    )
    tokens *= settings["per_device_train_batch_size"]
    return tokens * per_token + _output_layer(settings, config, tokens)


def _output_layer(settings: dict[str, Any], config: Any, tokens: int) -> float:
    """TRL computes the logits a tile at a time, and this layer's whole gradient in float32 and then in 16 bits."""
    gradient = 0 if settings["use_peft"] else 6 * config.vocab_size * config.hidden_size
    return 2 * min(tokens, TILE_TOKENS) * TILE_WORDS + gradient


def _rollout_engine(settings: dict[str, Any], hardware: Hardware, config: Any, tokens: int) -> float:
    if settings["use_vllm"]:
        return settings["vllm_gpu_memory_utilization"] * hardware.gpu_gib * GIB * _colocated(settings)
    return settings["generation_batch_size"] / hardware.devices * tokens * _cache_bytes_per_token(config)


def _colocated(settings: dict[str, Any]) -> bool:
    return settings["use_vllm"] and settings["vllm_mode"] == "colocate"


def _cache_bytes_per_token(config: Any) -> int:
    head_size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    return 2 * 2 * config.num_hidden_layers * heads * head_size

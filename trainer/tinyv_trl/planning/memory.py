"""A rough estimate of the memory on each GPU, from the models' configs alone."""

from typing import Any

import torch
from peft import get_peft_model
from transformers import AutoModelForCausalLM
from trl import ModelConfig, get_peft_config

from tinyv_trl.config.grpo import TinyVGRPOConfig
from tinyv_trl.planning.hardware import GIB, Hardware

# A process's CUDA context, communication buffers and working memory.
PROCESS_OVERHEAD = 1.0 * GIB
TILE_TOKENS, TILE_WORDS = 4096, 32768


class Memory:
    """`policy` and `judge` are the models' configs. `judge` is None when no judge is on these GPUs."""

    def __init__(
        self, args: TinyVGRPOConfig, model: ModelConfig, hardware: Hardware, policy: Any, judge: Any, prompt: int
    ) -> None:
        self._args, self._model, self._hardware, self._policy = args, model, hardware, policy
        self._tokens = prompt + args.max_completion_length
        self._colocated = args.use_vllm and args.vllm_mode == "colocate"
        self._shards = hardware.devices if hardware.sharding in ("zero3", "fsdp") else 1
        self._total, trainable = _parameters(policy, get_peft_config(model))
        # How many parameters train, and the bytes of each.
        self.trained_weights = trainable, 4 if model.use_peft else self._weight_bytes()
        weights = self._total * self._weight_bytes() / self._shards * (not hardware.offload_weights)
        # ZeRO-3's optimizer copies the gradient, a billion parameters at a time, once the activations are freed.
        copies = hardware.sharding == "zero3" and not hardware.offload_optimizer
        parts = {
            "policy": weights,
            "reference model": weights if args.beta and not model.use_peft else 0,
            "optimizer and gradients": trainable * self._optimizer_bytes(),
            "activations": max(self._activations(), 4 * min(trainable / hardware.devices, 1e9) * copies),
            "rollout engine": self._rollout_engine(),
            "judge": 2 * _parameters(judge)[0] + args.verifier_kv_cache_gib * GIB + PROCESS_OVERHEAD if judge else 0,
            "overhead": PROCESS_OVERHEAD,
        }
        self.gib = {name: size / GIB for name, size in parts.items()}
        self._take_turns = args.vllm_enable_sleep_mode or not args.use_vllm
        self.peak_gib = sum(self.gib.values())
        self.peak_gib -= min(self.gib["activations"], self.gib["rollout engine"]) * self._take_turns

    @property
    def cached_sequences(self) -> int:
        """How many of full length a colocated engine holds beside its weights."""
        gpus = self._args.vllm_tensor_parallel_size
        room = (self._rollout_engine() - PROCESS_OVERHEAD) * gpus - 2 * self._total
        return max(int(room / (self._tokens * _cache_bytes_per_token(self._policy))), 0)

    def lines(self) -> list[str]:
        rows = self.gib | {"at the peak": self.peak_gib}
        lines = [f"{name:<24}{gib:6.1f} GiB" for name, gib in rows.items() if gib]
        if self._take_turns and self.gib["rollout engine"]:
            lines.append("The peak is less than the sum, as the activations and the rollout engine take turns.")
        if self._colocated:
            engines = self._hardware.devices // self._args.vllm_tensor_parallel_size
            lines.append(
                f"vLLM's cache holds {self.cached_sequences} sequences of the full {self._tokens} tokens, and an "
                f"engine gets {self._args.generation_batch_size // engines} in a rollout. Those that don't fit wait."
            )
        return lines

    def warnings(self) -> list[str]:
        warnings = []
        if self.peak_gib > self._hardware.gpu_gib:
            batch = (
                "max_tokens_per_micro_batch" if self._args.max_tokens_per_micro_batch else "per_device_train_batch_size"
            )
            warnings.append(
                f"About {self.peak_gib:.0f} GiB won't fit on a GPU of {self._hardware.gpu_gib:g} GiB. Use more GPUs "
                f"with ZeRO-3, offload, LoRA, or a lower vllm_gpu_memory_utilization or {batch}."
            )
        if self._colocated and not self.cached_sequences:
            warnings.append(
                f"The rollout engine won't fit: vllm_gpu_memory_utilization gives it {self.gib['rollout engine']:.1f} "
                "GiB, too little for its weights and one sequence."
            )
        return warnings

    def _weight_bytes(self) -> float:
        model, sharding, mixed = self._model, self._hardware.sharding, self._args.bf16 or self._args.fp16
        if model.load_in_4bit or model.load_in_8bit:
            return 0.6 if model.load_in_4bit else 1.1
        deepspeed_casts = mixed and sharding.startswith("zero")
        fsdp_casts = mixed and sharding == "fsdp" and not model.use_peft
        return 4 if (model.dtype == "float32" and not deepspeed_casts) or fsdp_casts else 2

    def _optimizer_bytes(self) -> float:
        """For each parameter that trains: its gradient, Adam's two moments, and DeepSpeed's float32 copy."""
        hardware = self._hardware
        if hardware.offload_optimizer:
            return 0
        if hardware.sharding.startswith("zero"):
            # From stage 2 the gradient is summed in float32. Stage 1 keeps a whole one of 16 bits beside its share.
            return 16 / hardware.devices + (2 if hardware.sharding == "zero1" else 0)
        return 3 * self.trained_weights[1] / self._shards

    def _activations(self) -> float:
        args, config = self._args, self._policy
        width, layers = config.hidden_size, config.num_hidden_layers
        one_layer = 2 * (10 * width + 4 * getattr(config, "intermediate_size", 4 * width))
        # With checkpointing only each layer's input is kept, and one layer at a time is computed again.
        per_token = 4 * width * layers + 2 * one_layer if args.gradient_checkpointing else one_layer * layers
        # A row that is longer than the budget is a micro-batch by itself.
        budget = args.max_tokens_per_micro_batch
        tokens = max(budget, self._tokens) if budget else self._tokens * args.per_device_train_batch_size
        # TRL computes the logits a tile at a time, and the last layer's whole gradient in float32 and then in 16 bits.
        last_gradient = 0 if self._model.use_peft else 6 * config.vocab_size * width
        return tokens * per_token + 2 * min(tokens, TILE_TOKENS) * TILE_WORDS + last_gradient

    def _rollout_engine(self) -> float:
        args, hardware = self._args, self._hardware
        if args.use_vllm:
            return args.vllm_gpu_memory_utilization * hardware.gpu_gib * GIB * self._colocated
        return args.generation_batch_size / hardware.devices * self._tokens * _cache_bytes_per_token(self._policy)


def _parameters(config: Any, peft_config: Any = None) -> tuple[int, int]:
    """All, and those that train."""
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)
        if peft_config is not None:
            model = get_peft_model(model, peft_config)
    sizes = [(weight.numel(), weight.requires_grad) for weight in model.parameters()]
    return sum(size for size, _ in sizes), sum(size for size, trains in sizes if trains)


def _cache_bytes_per_token(config: Any) -> int:
    head_size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    return 2 * 2 * config.num_hidden_layers * heads * head_size

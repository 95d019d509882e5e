"""Summing a step's gradients in float32. In bfloat16, a term under 1/256 of the sum so far is lost."""

from transformers import Trainer


def accumulate_in_float32(trainer: Trainer) -> None:
    """Unless the user's own config chooses. Call it once the trainer is built, and before it trains."""
    if trainer.is_deepspeed_enabled:
        plugin = trainer.accelerator.state.deepspeed_plugin
        # Stage 0 refuses it, and stage 1 changes to an optimizer whose checkpoints are of another kind.
        if trainer.args.bf16 and plugin.zero_stage >= 2:
            plugin.deepspeed_config.setdefault("data_types", {}).setdefault("grad_accum_dtype", "fp32")
    elif trainer.is_fsdp_enabled:
        # Each micro-batch then adds to the sharded gradient, which has the weights' type. Otherwise every rank keeps
        # the whole model's gradient, in the type that it computes in.
        chosen = trainer.args.accelerator_config.gradient_accumulation_kwargs or {}
        trainer.accelerator.gradient_state.plugin_kwargs["sync_each_batch"] = chosen.get("sync_each_batch", True)

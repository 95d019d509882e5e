"""The dry run's estimate of the trainer's tensors, with prompts and completions as long as the recipe allows."""

import pytest
from against_trl import peak_mib

from gpu.memory import estimate
from gpu.recipes import two_steps
from support.toy_task import logged
from tinyv_trl.config.run_settings import Recipe
from tinyv_trl.planning.hardware import GIB
from tinyv_trl.run.launch import trainer_inputs
from tinyv_trl.trainer import TinyVGRPOTrainer


@pytest.mark.parametrize(("recipe", "policy"), [("1-gpu-24gb", "small"), ("1-gpu-80gb", "large")])
def test_the_estimate_is_near_the_real_peak(models, tokenizer, recipe, policy, tmp_path, record_property):
    flags = two_steps(models / policy, tmp_path, use_vllm=False, verifier_setup="rule_only")
    settings = Recipe.read(f"recommended/{recipe}", flags)

    def longest(prompts, trainer):
        """They differ by a few tokens, as padding brings an attention mask."""
        rows = range(len(prompts))
        return {
            "prompt_ids": [[100] * args.max_prompt_length for _ in rows],
            "completion_ids": [[101 + row] * (args.max_completion_length - row) for row in rows],
            "logprobs": None,
        }

    args = settings.arguments()
    trainer = TinyVGRPOTrainer(args=args, rollout_func=longest, **trainer_inputs(settings, args))
    peak = sum(weight.nbytes for weight in trainer.model.parameters()) / GIB + peak_mib(trainer) / 1024
    parts = estimate(settings, use_vllm=True).gib
    expected = sum(parts.values()) - parts["rollout engine"] - parts["overhead"]
    record_property(f"{recipe}: the update's peak GiB, and the estimate", f"{peak:.3g}, {expected:.3g}")
    assert logged(tmp_path / "run", "tinyv/rows_trained") == {1: 1, 2: 1}
    # Too low an estimate costs a user a failed launch, and too high a one only some batch size.
    assert 0.8 * peak < expected < 1.6 * peak

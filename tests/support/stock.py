"""Stock TRL and our trainer on the same samples, in one process or on each rank of a launch."""

import random
from functools import cache
from types import SimpleNamespace

import pytest
import torch
from datasets import Dataset
from peft import LoraConfig
from safetensors.torch import load_file
from trl import GRPOConfig, GRPOTrainer

from support.dead_groups import ROWS
from support.toy_task import SETTINGS
from tinyv import Verifier
from tinyv.runtime.storage import read_document
from tinyv_trl import TinyVGRPOConfig, TinyVGRPOTrainer
from tinyv_trl.config.recipes import CHOICES

LOSSES = {name: {"loss_type": name} for name in CHOICES["loss_type"]}
LOSSES["luspo"] |= {"importance_sampling_level": "sequence"}
BUDGET = {"max_tokens_per_micro_batch": 200}
# Every part of the update has to show in the weights. A large epsilon keeps Adam from magnifying rounding errors.
SHARED = {
    "use_cpu": True,
    "bf16": False,
    "shuffle_dataset": False,
    "num_generations": 4,
    "generation_batch_size": 16,
    "per_device_train_batch_size": 2,
    "rows_per_update": 8,
    "max_steps": 6,
    "max_completion_length": 40,
    "pad_to_multiple_of": 4,
    "vllm_importance_sampling_mode": "token_truncate",
    "learning_rate": 1e-3,
    "weight_decay": 0.1,
    "adam_epsilon": 1e-2,
    "max_grad_norm": 100,
    "gradient_checkpointing": False,
    "logging_steps": 1,
    "save_strategy": "no",
    "disable_tqdm": True,
}


def fixed_samples(prompts, trainer):
    """Of many lengths, some cut off, and with log-probabilities that are not quite the policy's."""
    tokenizer = trainer.processing_class
    draws = random.Random(f"{trainer.state.global_step} {trainer.args.process_index} {prompts}")
    # Both trainers then shuffle the rows alike.
    torch.manual_seed(draws.getrandbits(32))
    texts = [
        "x" * draws.randint(0, 24)
        + draws.choice([r"\boxed{blue}", r"\boxed{red}"])
        + draws.choice([*["<|im_end|>"] * 4, ""])
        for _ in prompts
    ]
    ids = tokenizer(texts)["input_ids"]
    return {
        "prompt_ids": tokenizer.apply_chat_template(prompts, add_generation_prompt=True)["input_ids"],
        "completion_ids": ids,
        "logprobs": [[None if draws.random() < 0.1 else draws.gauss(-5.6, 0.3) for _ in row] for row in ids],
    }


def tinyv(completions, answer, **_):
    return [float(f"{{{right}}}" in turns[0]["content"]) for turns, right in zip(completions, answer, strict=True)]


def brevity(completion_ids, log_metric, **_):
    log_metric("longest", max(map(len, completion_ids)))
    return [None if len(ids) % 5 == 0 else -len(ids) / 50 for ids in completion_ids]


class Stock(GRPOTrainer):
    def _send_telemetry(self):
        pass


@cache
def _verifier():
    return Verifier(rule=SETTINGS["verifier_rule"])


class Ours(TinyVGRPOTrainer):
    """Starting the rule's workers would take longer than the run."""

    def _start_verifier(self):
        return _verifier()


def train(policy, folder, settings, ours=None, ranks=1):
    """Stock TRL, unless `ours` has our own settings. `corrects`, `lora` and `brevity` are this module's."""
    settings = SHARED | settings | {"output_dir": str(folder)}
    corrects, lora, further = (settings.pop(name, False) for name in ("corrects", "lora", "brevity"))
    at_once = settings["per_device_train_batch_size"] * ranks
    settings["gradient_accumulation_steps"] = settings.pop("rows_per_update") // at_once
    rows = [row | {"prompt": [{"role": "user", "content": row["problem"]}]} for row in ROWS]
    shared = {"train_dataset": Dataset.from_list(rows), "rollout_func": fixed_samples}
    shared["peft_config"] = LoraConfig(target_modules="all-linear", init_lora_weights=False) if lora else None
    if ours is None:
        trainer = Stock(str(policy), [tinyv, *[brevity] * further], GRPOConfig(**settings), **shared)
    else:
        args = TinyVGRPOConfig(**settings, **ours, verifier_setup="rule_only", instruction="")
        trainer = Ours(str(policy), [brevity] * further, args, **shared)
    if corrects:
        # All that the loss needs of vLLM are its log-probabilities.
        trainer.use_vllm, trainer._last_loaded_step = True, -1
        trainer.vllm_generation = SimpleNamespace(sync_weights=lambda: None)
    trainer.train()
    trainer.save_model()
    trainer.save_state()
    return trainer


def history(run, name):
    return {
        each["step"]: each[name] for each in read_document(run / "trainer_state.json")["log_history"] if name in each
    }


def assert_same_update(ours, stock, names=("grad_norm", "learning_rate", "reward", "epoch")):
    """Of two finished runs."""
    for name in names:
        assert history(ours, name) == pytest.approx(history(stock, name), rel=2e-4, abs=1e-6), name
    assert max(history(stock, "grad_norm").values()) > 0.01
    weights = [load_file(next(run.glob("*.safetensors"))) for run in (ours, stock)]
    torch.testing.assert_close(*weights, rtol=0, atol=1e-6)

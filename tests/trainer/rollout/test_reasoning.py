"""Reasoning earns nothing in training, though TRL hands a reward function neither its markers nor the template."""

import pytest
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer, RLOOConfig, RLOOTrainer

from support.tiny_models import CHAT_TEMPLATE, tiny_network, tiny_tokenizer
from tinyv_trl import TinyVReward

COMPLETIONS = [r"So \boxed{4}", r"\boxed{4}[/THINK]Unsure", r"\boxed{3}[/THINK]Answer: 4", r"[THINK]So \boxed{4}"]


@pytest.fixture
def tokenizer():
    tokenizer = tiny_tokenizer()
    tokenizer.add_tokens(["[THINK]", "[/THINK]"], special_tokens=True)
    tokenizer.chat_template = CHAT_TEMPLATE + "{% if add_generation_prompt and think %}[THINK]{% endif %}"
    return tokenizer


@pytest.mark.parametrize(("trainer_class", "config"), [(GRPOTrainer, GRPOConfig), (RLOOTrainer, RLOOConfig)])
@pytest.mark.parametrize(("think", "expected"), [(True, [0, 0, 1, 0]), (False, [1, 0, 1, 0])])
def test_under_a_stock_trainer(tokenizer, tmp_path, monkeypatch, trainer_class, config, think, expected):
    monkeypatch.setattr(trainer_class, "_send_telemetry", lambda _: None)
    rewards = []

    class Recording(TinyVReward):
        def __call__(self, **keywords):
            rewards.extend(super().__call__(**keywords))
            return rewards

    network = tiny_network(tokenizer)
    ids = [tokenizer.encode(f"{text}<|im_end|>") for text in COMPLETIONS]

    def generate(input_ids, **_):
        width = max(map(len, ids))
        rows = zip(input_ids.tolist(), ids, strict=True)
        return input_ids.new_tensor([[*prompt, *new, *new[-1:] * (width - len(new))] for prompt, new in rows])

    network.generate = generate
    settings = {"use_cpu": True, "bf16": False, "max_steps": 1, "num_generations": 4, "per_device_train_batch_size": 4}
    args = config(str(tmp_path), beta=0, save_strategy="no", chat_template_kwargs={"think": think}, **settings)
    rows = Dataset.from_list([{"prompt": [{"role": "user", "content": "Q?"}], "answer": "4"}])
    with Recording() as reward:
        trainer_class(network, reward, args, rows, processing_class=tokenizer).train()
    assert rewards == expected


def test_without_a_trainer(tokenizer):
    columns = {"question": ["Q?"] * 4, "answer": ["4"] * 4}
    ids = [tokenizer.encode(text) for text in COMPLETIONS]
    decoded = tokenizer.batch_decode(ids, skip_special_tokens=True)
    with TinyVReward(tokenizer=tokenizer) as reward:
        assert reward(decoded, ["Q? [THINK]"] * 4, completion_ids=ids, **columns) == [0, 0, 1, 0]
    with TinyVReward() as reward:
        assert reward(COMPLETIONS, ["Q? [THINK]"] * 4, **columns) == [0, 0, 1, 0]
    parsed = [[{"role": "assistant", "reasoning_content": "Hm.", "content": text}] for text in (r"\boxed{4}", "") * 2]
    with TinyVReward(prompt_opens_reasoning=True) as reward:
        assert reward(parsed, **columns) == [1, 0, 1, 0]

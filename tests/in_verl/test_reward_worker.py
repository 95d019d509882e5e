"""The documented overrides, through verl's own config, loader and reward worker. Ray only moves that worker."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from hydra import compose, initialize_config_module
from verl import DataProto
from verl.experimental.reward_loop import RewardLoopWorker

import tinyv.verl
from support.fake_server import same_digits
from support.tiny_models import tiny_tokenizer
from tinyv import JudgeError

PAGE = (Path(__file__).parents[2] / "docs/other-trainers.md").read_text(encoding="utf-8")
DOCUMENTED = re.findall(r"^    (\+?\S*custom_reward_function\S+)", PAGE, re.MULTILINE)
RULE_ALONE = [each for each in DOCUMENTED if "reward_kwargs" not in each]
OPTION = "++reward.custom_reward_function.reward_kwargs."
JUDGE = "zhangchenxu/TinyV-1.5B"
QUESTION = "How many eggs does Ann have?"
# Reference and response: equal, different, rescued by the judge, rejected by the judge, and without an answer.
ROWS = [
    ("(2, 5)", r"So \boxed{2 < x < 5}."),
    ("12", r"\boxed{13}"),
    ("Ann has 12 eggs in all.", r"\boxed{12}"),
    ("Ann has 12 eggs in all.", r"\boxed{\text{a few}}"),
    ("12", "I can't say."),
]


def rollout(rows, source):
    """As verl's agent loop pads it: prompts on the left, and responses on the right."""
    tokenizer = tiny_tokenizer()
    prompts = tokenizer([QUESTION] * len(rows), return_tensors="pt")
    responses = tokenizer([text + tokenizer.eos_token for _, text in rows], padding=True, return_tensors="pt")
    columns = {
        "data_source": [source] * len(rows),
        "reward_model": [{"style": "rule", "ground_truth": reference} for reference, _ in rows],
        "extra_info": [{"index": row, "question": QUESTION} for row in range(len(rows))],
    }
    tensors = {
        "prompts": prompts.input_ids,
        "responses": responses.input_ids,
        "attention_mask": torch.cat([prompts.attention_mask, responses.attention_mask], 1),
    }
    return DataProto.from_dict(tensors, {name: np.array(column, dtype=object) for name, column in columns.items()})


@pytest.fixture
def rewards(tiny_model):
    def grade(*overrides, rows=ROWS, source="eggs"):
        with initialize_config_module("verl.trainer.config", version_base=None):
            config = compose("ppo_trainer", [f"actor_rollout_ref.model.path={tiny_model}", *overrides])
        worker = RewardLoopWorker(config)
        results = worker.loop.run_until_complete(worker.compute_score_batch(rollout(rows, source)))
        return [result["reward_score"] for result in results]

    return grade


@pytest.mark.parametrize("path", [[], [f"reward.custom_reward_function.path={tinyv.verl.__file__}"]])
def test_the_rule_alone(rewards, path):
    assert rewards(*RULE_ALONE, *path) == [1, 0, 0, 0, 0]


@pytest.mark.parametrize("manager", ["naive", "dapo"])
def test_a_served_judge_rescues_and_sees_the_question(rewards, chat_server, manager):
    server = chat_server(same_digits, models=["my-judge"])
    overrides = [each.replace("http://localhost:8000/v1", server.url).replace(JUDGE, "my-judge") for each in DOCUMENTED]
    assert rewards(*overrides, f"{OPTION}weight=0.5", f"reward.reward_manager.name={manager}") == [1, 0, 0.5, 0, 0]
    assert any(QUESTION in request["messages"][-1]["content"] for request in server.requests)


def test_an_outage_raises_but_for_the_manager_that_the_docs_warn_of(rewards, chat_server):
    broken = [*RULE_ALONE, f"{OPTION}url={chat_server(lambda *_: 500).url}", f"{OPTION}self_test=false"]
    with pytest.raises(JudgeError, match="failure_score"):
        rewards(*broken, rows=ROWS[2:3])
    assert rewards(*broken, f"{OPTION}failure_score=0.25", rows=ROWS[:3]) == [1, 0, 0.25]
    assert rewards(*broken, "reward.reward_manager.name=rate_limited", rows=ROWS[2:3]) == [0]


def test_the_older_key_is_ignored_and_the_batch_manager_is_gone_as_the_docs_say(rewards):
    older = [each.removeprefix("reward.") for each in RULE_ALONE]
    assert rewards(*older, rows=ROWS[:1], source="lighteval/MATH") == [0]
    assert rewards(*RULE_ALONE, rows=ROWS[:1], source="lighteval/MATH") == [1]
    with pytest.raises(ValueError, match="Unknown reward manager"):
        rewards(*RULE_ALONE, "reward.reward_manager.name=batch")

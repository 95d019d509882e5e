import json
import random

import pytest
import torch
from transformers import AutoTokenizer

from support.tiny_models import save_tiny_model
from support.toy_task import logged, verdicts
from tinyv.stop_strings import StopStrings
from tinyv_trl import TinyVGRPOConfig
from tinyv_trl.rollout.stopping import Stopping

LOOPS = Stopping({0}, StopStrings([], None), copies=TinyVGRPOConfig.stop_repetition_count)


def stops_after(ids):
    return next((end for end in range(1, len(ids) + 1) if LOOPS.in_loop(ids[max(end - 1000, 0) : end])), None)


@pytest.mark.parametrize(("size", "end"), [(1, 100), (7, 105), (20, 100), (200, 1000), (201, None)])
def test_a_loop_ends_after_five_copies_of_at_least_20_tokens(size, end):
    pattern = random.Random(size).sample(range(1, 1000), size)
    assert stops_after([2000, 2001, *pattern * (1100 // size)]) == (end and end + 2)


def test_no_right_response_that_ends_is_cut(shared_data):
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    names = ("qwen-math-800", "many-models-math")
    rows = [
        json.loads(line) for name in names for line in (shared_data / f"rollouts/{name}.jsonl").open(encoding="utf-8")
    ]
    right = tokenizer([row["response"] for row in rows if row["label"]])["input_ids"]
    assert len(right) == 728 + 1955

    def may_loop(ids):
        # Far quicker than the rule at every token: in a loop, some 20 tokens come five times.
        return len(ids) >= 100 and torch.tensor(ids).unfold(0, 20, 1).unique(dim=0, return_counts=True)[1].max() >= 5

    cut = [ids for ids in right if may_loop(ids) and stops_after(ids)]
    # A lenient grader also passed three loops that never ended. All that the file has of them is the loop.
    assert len(cut) == 3
    assert all(stops_after(ids) < len(ids) / 4 and LOOPS.in_loop(ids) for ids in cut)


def test_a_completion_in_a_loop_is_ended_and_counts_as_cut_off(make_trainer, tmp_path):
    lessons = [("Q0?", r"\boxed{blue}"), ("Q0?", "so" * 70)]
    # The padding after a row that was ended then looks like the policy's own end.
    policy = save_tiny_model(tmp_path / "policy", eos_token="<|endoftext|>", lessons=lessons, steps=80)
    settings = {"stop_repetition": True, "mask_truncated_completions": True, "max_completion_length": 130}
    settings |= {"prompts_per_rollout": 1, "num_generations": 8, "rows_per_update": 8, "max_steps": 1, "top_k": 2}
    rows = [{"problem": "Q0?", "answer": "blue"}]
    make_trainer({"model": str(policy)}, rows, verifier_setup="rule_only", temperature=0.5, **settings).train()
    run = tmp_path / "run"
    looped = [row for row in verdicts(run) if row["response"] == "so" * 50]
    assert 0 < len(looped) < 8
    assert all(row["cut_off"] and row["tokens"] == 100 for row in looped)
    assert logged(run, "tinyv/looped") == logged(run, "completions/clipped_ratio") == {1: len(looped) / 8}
    assert logged(run, "tinyv/rows_trained") == {1: 1 - len(looped) / 8}

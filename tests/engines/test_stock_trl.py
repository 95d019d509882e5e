"""`TinyVReward` in TRL's own trainers, where they have several processes."""

import json
import os
import subprocess
import sys
from itertools import cycle
from pathlib import Path

import pytest
from accelerate import PartialState
from datasets import Dataset
from trl import AsyncGRPOConfig
from trl.trainer.async_grpo_trainer import AsyncRolloutWorker

from support.launching import free_port
from support.processes import wait_until
from support.stand_in import PLAIN_RULE
from support.stock_trainer import ROWS
from support.tiny_models import CHAT_TEMPLATE, tiny_tokenizer
from support.toy_task import BLUE, RED, blue_is_right
from tinyv.records import read_verdicts
from tinyv.records.folders import verdict_files
from tinyv_trl import TinyVReward


def test_two_ranks_write_one_log(toy_policy, chat_server, tmp_path):
    launcher = [
        "torch.distributed.run",
        "--nproc_per_node=2",
        "--master_addr=127.0.0.1",
        f"--master_port={free_port()}",
    ]
    script = ["-m", "support.stock_trainer", str(toy_policy), chat_server(blue_is_right).url, str(tmp_path)]
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])])
    subprocess.run([sys.executable, "-m", *launcher, *script], env=os.environ | {"PYTHONPATH": paths}, check=True)
    assert list(verdict_files(tmp_path).values()) == [(0, 0), (0, 1), (1, 0), (1, 1)]
    history = json.loads((tmp_path / "checkpoint-2/trainer_state.json").read_text())["log_history"]
    for step in (0, 1):
        rewards = [record.verdict.reward for record in read_verdicts(tmp_path) if record.step == step]
        assert (len(rewards), sum(rewards) / 8) == (8, history[step]["reward"])


def test_in_the_rollout_process_of_the_asynchronous_trainer(chat_server, tmp_path):
    """Its update needs a GPU. The process that samples and scores is real, and is given these completions."""
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template = CHAT_TEMPLATE + "{% if add_generation_prompt and think %}<think>{% endif %}"
    completions = [f"Hm.</think>{BLUE}", f"Hm.</think>{RED}", f"Maybe {BLUE}", f"Hm.</think>{BLUE}."]
    coming = cycle(completions)

    def sample(*_):
        ids = tokenizer.encode(next(coming))
        top = [{f"token_id:{token}": -1.0} for token in ids]
        return {"token_ids": ids, "logprobs": {"token_logprobs": [-1.0] * len(ids), "top_logprobs": top}}

    PartialState()
    judge, think = chat_server(blue_is_right), {"chat_template_kwargs": {"think": True}}
    sampling = {"vllm_server_base_url": chat_server(sample).url.removesuffix("/v1"), "max_concurrent_rollouts": 4}
    config = AsyncGRPOConfig(str(tmp_path), use_cpu=True, bf16=False, num_generations=4, **sampling, **think)
    with TinyVReward(url=judge.url, rule=PLAIN_RULE, tokenizer=tokenizer, verdict_log=tmp_path, **think) as reward:
        given = {"model_name": "policy", "processing_class": tokenizer, "eos_token_ids": [tokenizer.eos_token_id]}
        worker = AsyncRolloutWorker(config, dataset=Dataset.from_list(ROWS), reward_funcs=[reward], **given)
        worker.token_allowance.value = 1
        worker.start()
        try:
            wait_until(lambda: worker.check_health(300) or not worker.rollout_buffer.empty())
            samples = [worker.rollout_buffer.get(timeout=60) for _ in completions]
            paid = {each.completion[0]["content"]: each.metrics["reward_trained"] for each in samples}
            assert [paid[completion] for completion in completions] == [1, 0, 0, 1]
            assert sorted(record.verdict.reward for record in read_verdicts(tmp_path)) == [0, 0, 1, 1]

            judge.reply, coming = lambda *_: 500, cycle([r"</think>\boxed{green}"])
            worker.token_allowance.value = 10**6
            with pytest.raises(RuntimeError, match="has failed") as failure:
                wait_until(lambda: worker.check_health(300))
            assert "max_failure_share" in str(failure.value.__cause__)
        finally:
            worker.stop()

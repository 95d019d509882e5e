"""TRL's own GRPOTrainer on the toy task. As a script, it trains with a verdict log: POLICY JUDGE_URL RUN."""

import sys

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from support.stand_in import PLAIN_RULE
from tinyv_trl import TinyVReward

ROWS = [{"prompt": [{"role": "user", "content": "Q?"}], "answer": "the sky", "data_source": "colours"}] * 4


def stock_trainer(policy, reward, run, **settings):
    small = {"use_cpu": True, "bf16": False, "max_steps": 2, "max_completion_length": 14, "logging_steps": 1}
    rows = Dataset.from_list(ROWS)
    args = GRPOConfig(str(run), gradient_checkpointing=False, disable_tqdm=True, **small | settings)
    return GRPOTrainer(str(policy), reward, args, rows, rows.select([0]))


if __name__ == "__main__":
    GRPOTrainer._send_telemetry = lambda _: None
    policy, url, run = sys.argv[1:]
    with TinyVReward(url=url, rule=PLAIN_RULE, verdict_log=run) as reward:
        stock_trainer(policy, reward, run, per_device_train_batch_size=4, ddp_backend="gloo").train()

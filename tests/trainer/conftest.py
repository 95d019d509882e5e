import gc

import pytest
from datasets import Dataset

from support.toy_task import SETTINGS, blue_is_right, problems
from tinyv_trl import TinyVGRPOConfig, TinyVGRPOTrainer


@pytest.fixture(scope="session", autouse=True)
def libraries_are_no_garbage():
    """Each `train()` collects garbage, and going through all that was imported takes longer than a tiny run."""
    gc.freeze()


@pytest.fixture
def judge(chat_server):
    return chat_server(blue_is_right)


@pytest.fixture
def make_trainer(toy_policy, judge, tmp_path):
    """`make_trainer(**config)`, with `trainer=` for the trainer's own arguments."""
    made = []

    def make(trainer=None, rows=None, run="run", trainer_class=TinyVGRPOTrainer, **config):
        args = TinyVGRPOConfig(**SETTINGS | {"output_dir": str(tmp_path / run), "verifier_url": judge.url} | config)
        arguments = {"model": str(toy_policy), "train_dataset": Dataset.from_list(rows or problems())}
        made.append(trainer_class(args=args, **arguments | (trainer or {})))
        return made[-1]

    yield make
    for trainer in made:
        trainer.close()

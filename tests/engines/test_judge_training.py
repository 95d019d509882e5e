"""`tinyv judge train` on two CPU ranks under ZeRO-3, launched as the docs say."""

import json
import subprocess
import sys

import pytest

from support.launching import ROOT, finish, free_port
from tinyv.judge.card import CARD_FILE, JudgeCard
from tinyv.judge.local import LocalJudge
from tinyv.judge.prompt import Triple
from tinyv.runtime.storage import read_document

# An odd number, so that validation pads one rank's last batch.
LABELS = {Triple(f"Q{n}", str(n), "ny"[n % 2] * 4): bool(n % 2) for n in range(15)}


@pytest.mark.parametrize("use_peft", [False, True])
def test_two_ranks_save_one_plain_judge_that_has_learnt(use_peft, tiny_model, tmp_path):
    pairs, judge, log = tmp_path / "pairs.jsonl", tmp_path / "judge", tmp_path / "log"
    pairs.write_text("\n".join(json.dumps(triple._asdict() | {"label": label}) for triple, label in LABELS.items()))
    command = [
        *(sys.executable, "-m", "accelerate.commands.launch", "--config_file", "accelerate_configs/zero3.yaml"),
        *("--num_processes", 2, "--main_process_ip", "127.0.0.1", "--main_process_port", free_port()),
        *("-m", "tinyv", "judge", "train", "--config", "judge/cpu", "--model_name_or_path", tiny_model),
        *("--dataset_name", pairs, "--validation_dataset", pairs, "--output_dir", judge, "--frozen_layers", 0),
        *("--use_peft", use_peft, "--lora_target_modules", "all-linear", "--learning_rate", 5e-3, "--max_steps", 30),
        *("--per_device_train_batch_size", 4, "--ddp_backend", "gloo", "--use_cpu", False),
    ]
    with log.open("w") as file:
        finish(subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, cwd=ROOT), log)

    assert read_document(judge / CARD_FILE)["validation"] == {
        "pairs": 15,
        "recall": 1,
        "false_positive_rate": 0,
        "auc": 1,
    }
    assert not list(judge.glob("adapter*"))
    # LoRA leaves the random head as it is, so True and False are compared directly, whatever their joint probability.
    saved = LocalJudge(str(judge), JudgeCard.read(judge / CARD_FILE), "transformers", 1, lambda: None)
    encoder = saved._encoder
    masses = saved.engine.next_token_probabilities(
        [encoder.encode(triple) for triple in LABELS], [encoder.true_ids[0], encoder.false_ids[0]]
    )
    assert [true > false for true, false in masses] == list(LABELS.values())

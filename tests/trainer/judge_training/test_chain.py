"""From a rule's rejections to a policy trained with the judge that they made."""

import json

from support.fake_server import graded
from support.tiny_models import save_tiny_model
from support.toy_task import verdicts
from tinyv.cli import main
from tinyv.judge.card import CARD_FILE
from tinyv.runtime.storage import read_document

RIGHT, WRONG = "yyyy yyyy", "nnnn nnnn"
REFERENCE = "It is so."


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def tinyv(*words):
    assert main([str(word) for word in words]) == 0


def teach(message, request):
    if "RIGHT:" in message:
        return f"RIGHT: {RIGHT} y\nWRONG: {WRONG} n"
    return f"Verdict: {graded(message)[1] == RIGHT}"


def test_audit_data_train_calibrate_and_train_a_policy(tmp_path, tiny_model, chat_server):
    teacher = ["--teacher", "big", chat_server(teach).url]
    # These models know two answers and no maths, so they would fail the self-test and the decoy check.
    no_self_test = ["--verifier_self_test", "false"]
    audit, data, judge, run = (tmp_path / name for name in ("audit", "data", "judge", "run"))
    problems = [{"question": f"Q{number}", "reference": REFERENCE} for number in range(12)]
    responses = [f"\\boxed{{{answer}}}" for answer in (RIGHT, WRONG)]
    rollouts = write(tmp_path / "rollouts.jsonl", [row | {"response": text} for row in problems for text in responses])

    tinyv("audit", rollouts, "--out", audit, *teacher, *no_self_test)
    tinyv("judge", "data", "--pairs", audit, *teacher, "--benchmarks", "--validation_share", 0.3, "--out", data)
    assert read_document(data / "data.json")["styles"].keys() >= {"given", "teacher"}
    tinyv(
        *("judge", "train", "--config", "judge/cpu", "--model_name_or_path", tiny_model, "--frozen_layers", 0),
        *("--dataset_name", data, "--output_dir", judge, "--learning_rate", 5e-3, "--max_steps", 40),
        *("--per_device_train_batch_size", 4),
    )
    validation = data / "validation.jsonl"
    tinyv("judge", "calibrate", validation, "--verifier_model", judge, "--false_positive_rate", 0, *no_self_test)
    assert read_document(judge / CARD_FILE)["calibration"]["false_positive_rate"] == 0

    policy = save_tiny_model(tmp_path / "policy", lessons=[("Q0", text) for text in responses], steps=80)
    tinyv(
        *("train", "--model_name_or_path", policy, "--verifier_model", judge, *no_self_test, "--output_dir", run),
        *("--dataset_name", write(tmp_path / "problems.jsonl", problems[:1]), "--instruction", ""),
        *("--num_generations", 16, "--per_device_train_batch_size", 16, "--max_completion_length", 16),
        *("--max_steps", 1, "--temperature", 0.5, "--verifier_decoy_check", "false"),
    )
    rewards = {(row["answer"], row["decided_by"], row["reward"]) for row in verdicts(run)}
    assert {(RIGHT, "judge", 1.0), (WRONG, "judge", 0.0)} <= rewards

"""What a user did with a release. `make.py` does it to write the stored files, and the tests do it again on them.

All paths are relative to the working folder.
"""

import io
import json
import os
from contextlib import redirect_stdout, suppress
from pathlib import Path

import torch
from safetensors.torch import save_file

from support.fake_server import graded, same_digits
from support.stand_in import PLAIN_RULE, five_ways
from support.tiny_models import tiny_network, tiny_tokenizer
from support.toy_task import blue_is_right
from tinyv.cli import main

RULE = ("--verifier_rule", PLAIN_RULE)
NO_SELF_TEST = ("--verifier_self_test", "false")
WEIGHTS_WRITTEN_AT = 1_700_000_000.25
# Questions, references and responses that the plain rule leaves to a judge.
FOR_THE_JUDGE = (
    ["How far is it?", "Combien d'œufs ?"],
    ["3", "12"],
    [r"So \boxed{3 \text{ km}}.", r"\boxed{≈ 13}"],
)


def tinyv(*words):
    """What the command printed."""
    with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit if "--help" in words else ()):
        assert main([str(word) for word in words]) == 0
    return printed.getvalue()


def document(path):
    return json.loads(Path(path).read_text())


def records(*paths):
    return [json.loads(line) for path in paths for line in Path(path).read_text().splitlines()]


def every_model(message, request):
    """One server plays all the models, by the name that a request gives."""
    if request["model"] == "policy":
        return five_ways(message, request)
    if "13 eggs" in message:
        # So that calibration ends at a threshold other than the default.
        return 0.3
    if request["model"] != "teacher":
        return blue_is_right(message, request)
    if "RIGHT:" in message:
        return "RIGHT: just what the key has\nWRONG: something else again"
    return f"I read {graded(message)[1]}.\nKind: language\nVerdict: {same_digits(message, request) > 0.5}"


def save_constant_model(folder):
    """Says True at 65% to anything. Its weights have the same bytes and time stamp wherever they are made."""
    tokenizer = tiny_tokenizer()
    network = tiny_network(tokenizer)
    weights = {name: torch.zeros_like(tensor) for name, tensor in network.state_dict().items()}
    weights["model.embed_tokens.weight"] += 1
    weights["model.norm.weight"] += 1
    for word, weight in [("True", 0.25), ("False", 0.24)]:
        weights["lm_head.weight"][tokenizer.convert_tokens_to_ids(word)] = weight
    network.config.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    path = Path(folder) / "model.safetensors"
    save_file(weights, path, {"format": "pt"})
    os.utime(path, (WEIGHTS_WRITTEN_AT, WEIGHTS_WRITTEN_AT))


def save_constant_run():
    save_constant_model("constant/checkpoint-1")
    Path("constant/checkpoint-1/trainer_state.json").write_text("{}")


def served_judge(url, model="fake-judge"):
    return ("--verifier_model", model, "--verifier_url", url)


def train(url, *flags):
    return tinyv("train", "--config", "inputs/grpo.yaml", "--verifier_url", url, *flags)


def train_on_a_split(url, *flags):
    """With dynamic sampling, and with problems held out of the training data."""
    data = ("--dataset_name", "inputs/more-colours.jsonl", "--test_split_size", 4, "--dynamic_sampling", "true")
    return train(url, *data, "--output_dir", "run-split", *flags)


def verify(url):
    return tinyv("verify", "inputs/responses.jsonl", "--out", "files/verified.jsonl", *RULE, *served_judge(url))


def evaluate(name, url):
    served = ("--model", "policy", "--url", url)
    flags = {
        "rule": served,
        "judged": (*served, *RULE, *served_judge(url)),
        "judged-by-folder": (*served, *RULE, *served_judge(url, "judge"), *NO_SELF_TEST),
        "unfinished": (*served, *RULE, *served_judge(url), "--samples", 2, "--temperature", 0.6),
        "curve": ("--model", "constant", "--max_tokens", 2, "--backend", "transformers", "--dtype", "float32", *RULE),
    }
    return tinyv("eval", "--benchmarks", "inputs/sums.jsonl", "--out", f"evals/{name}", *flags[name])


def audit(url):
    auditors = ("--judge", "fake-judge", url, "--judge", "judge", url, "--teacher", "teacher", url)
    return tinyv("audit", "evals/judged", "--out", "audit", *auditors, "--check_accepted", 1, *NO_SELF_TEST)


def judge_data(url):
    return tinyv(
        *("judge", "data", "--references", "inputs/sums.jsonl", "--size", 8, "--validation_share", 0.4, *RULE),
        *("--teacher", "teacher", url, "--benchmarks", "--out", "judge-data"),
    )


def calibrate(url):
    return tinyv(
        *("judge", "calibrate", "inputs/labelled.jsonl", "--false_positive_rate", 0),
        *(*served_judge(url, "judge"), *RULE),
    )


def resolved_recipe(recipe, *flags):
    """The dry run's output, on local problems."""
    data = ("--dataset_name", "many.jsonl", "--validation_benchmarks", "many.jsonl")
    rows = ({"question": f"Q{number}?", "answer": "1"} for number in range(300))
    Path("many.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return tinyv("train", "--config", recipe, "--dry_run", "--all_settings", *data, *flags)

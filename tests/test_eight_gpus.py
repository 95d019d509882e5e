"""Every command, without a launcher, where torch counts 8 GPUs. TRL refuses to train in a process that sees all."""

import pytest

from support.eight_gpus import report_eight_gpus
from support.toy_task import BLUE, RED, SETTINGS, as_flags, blue_is_right, problems, save_problems
from tinyv.cli import COMMANDS, main
from tinyv.runtime.storage import read_document

# The quick start's own test of all stages runs on 8 GPUs, and the server only starts a verifier, as `verify` does.
TESTED_ELSEWHERE = {"quickstart", "serve"}


@pytest.fixture
def tinyv(tmp_path, monkeypatch):
    """Each command finds the machine as a new process would."""
    monkeypatch.chdir(tmp_path)

    def run(command, *words, status=0):
        with monkeypatch.context() as machine:
            report_eight_gpus(machine)
            assert main([*command.split(), *map(str, words)]) == status, command
        run.commands.add(command)

    run.commands = set()
    return run


def test_every_command(tinyv, toy_policy, chat_server, tmp_path, capsys):
    url = chat_server(blue_is_right).url
    data = save_problems(tmp_path / "problems.jsonl", problems(12))
    pairs = [row | {"response": text, "label": text == BLUE} for row in problems(12) for text in (BLUE, RED)]
    pairs = save_problems(tmp_path / "pairs.jsonl", pairs)
    recipe = {name: value for name, value in SETTINGS.items() if name != "use_cpu"} | {"max_steps": 2}
    recipe |= {"model_name_or_path": toy_policy, "dataset_name": data, "verifier_url": url, "output_dir": "run"}
    (empty := tmp_path / "recipe.yaml").write_text("seed: 1\n")

    tinyv("download", empty, *as_flags(recipe))
    tinyv("train", "--dry_run", *as_flags(recipe))
    tinyv("check", *as_flags(recipe))
    tinyv("train", *as_flags(recipe))
    assert read_document(tmp_path / "run/run.json")["devices"] == 1

    evaluation = ("--model", toy_policy, "--benchmarks", data, "--instruction", "", "--max_tokens", 10)
    evaluation += ("--samples", 2, "--temperature", 1)
    tinyv("eval", *evaluation, "--out", "by-rule")
    capsys.readouterr()
    tinyv("eval", *evaluation, "--out", "too-many", "--data_parallel_size", 9, status=1)
    assert "only 8 GPUs are visible" in capsys.readouterr().err
    tinyv("regrade", "by-rule", "--verifier_url", url, "--out", "judged")
    tinyv("compare", "by-rule", "judged")
    tinyv("table", "--arm", "first", "judged", "--out", "tables")
    tinyv("select", "judged", "--pass_rate", 0, 1, "--out", "selected.jsonl")
    tinyv("review", "run", "--out", "sheet.csv")
    tinyv("report", "run", "judged", "--out", "report.html")

    tinyv("verify", pairs, "--verifier_url", url, "--out", "verdicts.jsonl")
    tinyv("audit", pairs, "--judge", "fake-judge", url, "--out", "audit")
    tinyv("judge data", "--pairs", pairs, "--benchmarks", "--validation_share", 0.3, "--out", "data")
    tuning = ("--model_name_or_path", toy_policy, "--frozen_layers", 0, "--max_steps", 1)
    tinyv("judge train", "--config", "judge/cpu", *tuning, "--dataset_name", "data", "--output_dir", "judge")
    tinyv("judge calibrate", pairs, "--verifier_url", url, "--false_positive_rate", 0)

    assert tinyv.commands | TESTED_ELSEWHERE == set(COMMANDS)

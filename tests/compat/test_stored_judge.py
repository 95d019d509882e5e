"""A judge's folder, its caches and its data."""

import logging
import pickle
from pathlib import Path

import pytest

from compat import scenario
from compat.scenario import FOR_THE_JUDGE, document, records, tinyv
from support.stand_in import PLAIN_RULE
from tinyv import Verifier

CARD = "judge/tinyv_judge.json"


def test_every_key_of_a_judges_file_is_known_and_calibration_keeps_them(server, caplog):
    old = document(CARD)
    scenario.save_constant_model("judge")
    with Verifier(model="judge", url=server.url, rule=PLAIN_RULE) as verifier:
        assert verifier.threshold == old["threshold"] != 0.5
    scenario.calibrate(server.url)
    new = document(CARD)
    assert [key for key in old if key != "format_version" and new.get(key) != old[key]] == []
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


@pytest.mark.parametrize("kind", ["served", "folder"])
def test_a_judge_cache_is_still_hit(kind, server):
    scenario.save_constant_model("judge")
    judge = {"model": "fake-judge", "url": server.url} if kind == "served" else {"model": "judge"}
    with Verifier(rule=PLAIN_RULE, self_test=False, decoy_check=False, **judge) as verifier:
        verifier.load_cache(f"caches/{kind}.json")
        verdicts = verifier.verify(*FOR_THE_JUDGE)
        assert (verifier.counts["cache_hits"], verifier.counts["judge_calls"]) == (2, 0)
    saved = document(f"caches/{kind}.json")["judgements"].values()
    assert [verdict.judge_probability for verdict in verdicts] == [probability for _, probability in saved]


def test_an_old_cache_is_not_used_for_other_weights(server):
    scenario.save_constant_model("judge")
    Path("judge/model.safetensors").write_bytes(b"other weights")
    with Verifier(rule=PLAIN_RULE, self_test=False, decoy_check=False, model="judge", url=server.url) as verifier:
        verifier.load_cache("caches/folder.json")
        verifier.verify(*FOR_THE_JUDGE)
        assert verifier.counts["judge_calls"] == 2


def test_a_teacher_is_not_paid_again_for_a_judges_data(release, server):
    def taught(root):
        pairs = records(root / "judge-data/train.jsonl", root / "judge-data/validation.jsonl")
        return {(pair["question"], pair["answer"]) for pair in pairs if pair["style"] == "teacher" and pair["label"]}

    scenario.judge_data(server.url)
    assert not server.requests
    assert taught(Path()) == taught(release) != set()


def test_an_audits_pairs_become_a_judges_data():
    tinyv("judge", "data", "--pairs", "audit", "--benchmarks", "--size", 0, *scenario.RULE, "--out", "from-audit")
    pairs = records(*Path("from-audit").glob("*.jsonl"))
    assert ("2 in all", True) in {(pair["answer"], pair["label"]) for pair in pairs}


@pytest.mark.parametrize(
    ("recipe", "flags"),
    [
        ("inputs/judge.yaml", ()),
        ("recipes/judge/cpu.yaml", ("--dataset_name", "judge-data", "--frozen_layers", 0, "--max_length", 200)),
    ],
)
def test_a_judge_trains_from_old_data_with_an_old_recipe(recipe, flags, tiny_model):
    """`inputs/judge.yaml` names every key but judge_template, which the other recipe has."""
    local = ("--model_name_or_path", tiny_model, "--output_dir", "new", "--max_steps", 1)
    tinyv("judge", "train", "--config", recipe, *local, *flags)
    old, new = document(CARD), document("new/tinyv_judge.json")
    assert [new[part]["pairs"] for part in ("training", "validation")] == [
        old[part]["pairs"] for part in ("training", "validation")
    ]
    assert (new["template"] == old["template"]) == (not flags)


@pytest.mark.parametrize("package", ["judges", "judge_training"])
def test_the_classes_that_a_stored_training_args_file_names_are_found(package):
    for module, name in (("training", "JudgeTrainingConfig"), ("fine_tuning", "FineTuningConfig")):
        assert pickle.loads(f"ctinyv_trl.{package}.{module}\n{name}\n.".encode()).__name__ == name

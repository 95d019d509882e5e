import json
import shutil
from dataclasses import dataclass, replace

import pytest

from tinyv.judge.card import CHAT_TEMPLATE, JudgeCard
from tinyv.judge.identity import JudgeIdentity
from tinyv.options import VerifierOptions
from tinyv.runtime.declarations import option


def fingerprint(folder):
    return JudgeIdentity.of(str(folder), VerifierOptions()).fingerprint


@pytest.fixture
def folder(tmp_path):
    JudgeCard().save(tmp_path / "judge")
    (tmp_path / "judge" / "config.json").write_text("{}")
    (tmp_path / "judge" / "model.safetensors").write_bytes(b"weights")
    return tmp_path / "judge"


def test_a_copy_with_another_threshold_is_the_same_judge(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copy)
    JudgeCard(threshold=0.9).save(copy)
    assert fingerprint(copy) == fingerprint(folder)


def test_another_prompt_or_other_weights_are_another_judge(folder):
    seen = [fingerprint(folder)]
    JudgeCard(template=f"Be strict. {CHAT_TEMPLATE}").save(folder)
    seen.append(fingerprint(folder))
    (folder / "model.safetensors").write_bytes(b"trained")
    assert len({*seen, fingerprint(folder)}) == 3


def test_a_key_that_is_added_later_changes_no_fingerprint(folder):
    @dataclass
    class Later(JudgeCard):
        added: int = option(0, "")

    identity = JudgeIdentity.of(str(folder), VerifierOptions())
    assert replace(identity, card=Later()).fingerprint == identity.fingerprint
    assert replace(identity, card=Later(added=1)).fingerprint != identity.fingerprint


def test_a_hub_judge_is_known_by_its_weights_and_still_by_its_name_alone(tmp_path, monkeypatch):
    repository, name = tmp_path / "models--me--SmolLM3-3B", "me/SmolLM3-3B"
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))

    def download(commit, **shards):
        snapshot = repository / "snapshots" / commit
        snapshot.mkdir(parents=True)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs" / "main").write_text(commit)
        (snapshot / "config.json").write_text("{}")
        index = {"weight_map": {"x": "a.safetensors", "y": "b.safetensors"}}
        (snapshot / "model.safetensors.index.json").write_text(json.dumps(index))
        for shard, weights in shards.items():
            (snapshot / f"{shard}.safetensors").write_text(weights)
        return fingerprint(name)

    by_name = fingerprint(name)
    assert download("half-downloaded", a="1") == by_name
    first = download("first", a="1", b="2")
    assert download("new-readme", a="1", b="2") == first != by_name
    download("retrained", a="1", b="3")
    retrained = JudgeIdentity.of(name, VerifierOptions())
    assert retrained.is_known_as(by_name) and not retrained.is_known_as(first)
    assert JudgeIdentity.of(name, VerifierOptions(verifier_url="http://127.0.0.1:1")).is_known_as(first)

"""An adapter is evaluated on the weights that it was trained on, with all of its tensors, or not at all."""

import json
import shutil

import pytest
import yaml
from peft import LoraConfig, PromptTuningConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM

from support.tiny_models import save_tiny_model
from support.toy_task import SETTINGS, as_flags
from tinyv import TinyVError
from tinyv.cli import main
from tinyv.runtime.model_files import model_fingerprint
from tinyv.runtime.run_folder import POLICY_FILE, RECIPE_FILE
from tinyv.runtime.storage import write_document
from tinyv_eval import evaluate, read_samples
from tinyv_eval.engines.adapters import beyond_vllm

V1, MAIN = "1" * 40, "2" * 40


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    return [save_tiny_model(tmp_path_factory.mktemp("base"), initializer_range=spread) for spread in (0.3, 0.5)]


def save_adapter(base, folder, named=None, run=None, **config):
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(base), LoraConfig(task_type="CAUSAL_LM", **config))
    model.save_pretrained(folder)
    path = folder / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"base_model_name_or_path": str(named or base)}))
    if run is not None:
        write_document(folder / POLICY_FILE, {"step": 1} | ({"run": run} if run else {}))
    return folder


def responses(model, sums, out):
    evaluate(model, [sums], out, limit=2, max_tokens=6)
    return sorted(sample.response for sample in read_samples(out))


@pytest.fixture
def hub(bases, tmp_path, monkeypatch):
    """The hub's cache, offline, with one model under the tag v1 and another on main."""
    repository = tmp_path / "cache/models--lab--base"
    (repository / "refs").mkdir(parents=True)
    for base, name, commit in zip(bases, ("v1", "main"), (V1, MAIN), strict=True):
        shutil.copytree(base, repository / "snapshots" / commit)
        (repository / "refs" / name).write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return "lab/base"


@pytest.mark.parametrize("recorded_by", ["this release", "an earlier release", "a branch that has moved"])
def test_the_base_is_the_revision_that_was_trained_on(bases, hub, sums, tmp_path, recorded_by):
    run = {
        "this release": {"model_revision": "v1", "starting_weights": model_fingerprint(hub, "v1")},
        "an earlier release": {},
        "a branch that has moved": {"model_revision": "main", "starting_weights": f"commit {V1}"},
    }[recorded_by]
    adapter = save_adapter(bases[0], tmp_path / "run/checkpoint-1", hub, run)
    (tmp_path / "run" / RECIPE_FILE).write_text(yaml.safe_dump({} if run else {"model_revision": "v1"}))
    on_v1, on_main = (responses(base, sums, tmp_path / base.name) for base in bases)
    assert responses(adapter, sums, tmp_path / "out") == on_v1 != on_main


def test_a_real_run_is_evaluated_on_its_own_revision_and_length(hub, sums, tmp_path, out):
    settings = {"model_name_or_path": hub, "model_revision": "v1", "use_peft": True, "dataset_name": sums}
    settings |= {"output_dir": tmp_path / "run", "verifier_setup": "rule_only", "max_steps": 1}
    assert main(["train", *as_flags(SETTINGS | settings)]) == 0
    results = evaluate(tmp_path / "run", [sums], out, limit=1)
    assert results["model"]["weights"].endswith(V1)
    assert results["generation"]["max_tokens"] == SETTINGS["max_completion_length"]


def test_a_base_folder_whose_weights_were_replaced_is_refused(bases, sums, tmp_path, out, caplog):
    base = shutil.copytree(bases[0], tmp_path / "base")
    adapter = save_adapter(base, tmp_path / "adapter", run={"starting_weights": model_fingerprint(str(base))})
    responses(adapter, sums, out)
    assert "Nothing shows" not in caplog.text
    shutil.copytree(bases[1], base, dirs_exist_ok=True)
    with pytest.raises(TinyVError, match="was trained on other weights"):
        responses(adapter, sums, tmp_path / "again")
    (adapter / POLICY_FILE).unlink()
    responses(adapter, sums, tmp_path / "unrecorded")
    assert "Nothing shows" in caplog.text


@pytest.mark.parametrize(
    ("config", "feature"),
    [
        ({"r": 4, "use_rslora": True, "target_modules": "all-linear", "rank_pattern": {"q_proj": 2}}, None),
        ({"use_dora": True}, "use_dora"),
        ({"modules_to_save": ["norm"]}, "modules_to_save"),
        ({"bias": "all"}, "bias"),
        ({"init_lora_weights": "pissa"}, "init_lora_weights"),
        ({"target_modules": ["embed_tokens"]}, "weights for the embeddings"),
    ],
)
def test_only_a_plain_lora_goes_to_vllm(bases, tmp_path, config, feature):
    adapter = save_adapter(bases[0], tmp_path / "adapter", **config)
    assert beyond_vllm(str(adapter), AutoConfig.from_pretrained(bases[0])) == feature


@pytest.mark.parametrize(
    "damage",
    [
        lambda name, tensor: (f"module.{name}", tensor),
        lambda name, tensor: (name.replace("layers.1", "layers.7"), tensor),
        lambda name, tensor: (name, tensor[:, :8] if "lora_A" in name else tensor),
    ],
    ids=["prefix", "layer", "width"],
)
def test_tensors_that_do_not_fit_are_refused_on_either_engine(bases, sums, tmp_path, out, damage):
    weights = save_adapter(bases[0], tmp_path / "adapter") / "adapter_model.safetensors"
    damaged = (damage(*entry) for entry in load_file(weights).items())
    save_file({name: tensor.clone().contiguous() for name, tensor in damaged}, weights)
    with pytest.raises(TinyVError, match="fit no layer"):
        beyond_vllm(str(weights.parent), AutoConfig.from_pretrained(bases[0]))
    with pytest.raises(TinyVError, match="can't be loaded"):
        responses(weights.parent, sums, out)


def test_a_learnt_prompt_does_not_get_its_base_models_score(bases, sums, tmp_path, out):
    config = PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    get_peft_model(AutoModelForCausalLM.from_pretrained(bases[0]), config).save_pretrained(tmp_path / "adapter")
    with pytest.raises(TinyVError, match="is a learnt prompt"):
        responses(tmp_path / "adapter", sums, out)


def test_an_activated_lora_does_not_get_its_base_models_score(bases, sums, tmp_path, out):
    adapter = save_adapter(bases[0], tmp_path / "adapter", alora_invocation_tokens=[1])
    with pytest.raises(TinyVError, match="an activated LoRA"):
        responses(adapter, sums, out)

"""What we use of TRL's and transformers' trainers that they do not promise to keep. Read each again for a new pin."""

import ast
import inspect
from pathlib import Path

import pytest
from transformers import Trainer
from trl import GRPOTrainer

import tinyv_trl

SOURCE = Path(tinyv_trl.__file__).parent
# Each method with the parameters that we rely on, in order.
OVERRIDDEN = {
    "_prepare_inputs": ["generation_batch"],
    "_calculate_rewards": ["inputs", "prompts", "completions", "completion_ids_list"],
    "_save_checkpoint": ["model", "trial"],
    "_determine_best_metric": ["metrics", "trial"],
    "_push_from_checkpoint": ["checkpoint_folder"],
    "_get_per_token_logps_and_entropies": ["model", "input_ids", "attention_mask", "logits_to_keep"],
    "_send_telemetry": [],
}
CALLED = {
    "_compute_loss": ["model", "inputs"],
    "_tokenize_prompts": ["prompts"],
    "_generate_single_turn": ["prompt_ids", "images", "multimodal_fields", "num_generations"],
    "_get_output_dir": ["trial"],
    "_load_from_checkpoint": ["resume_from_checkpoint", "model"],
    "_load_optimizer_and_scheduler": ["checkpoint"],
}
ATTRIBUTES = {
    *("_step", "_buffered_inputs", "_last_loaded_step", "_tokenizer", "_dist"),
    *("_metrics", "_logs", "_pending_metrics", "_pending_extra_logs"),
}


def private_names(source):
    nodes = list(ast.walk(ast.parse(source)))
    names = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    names |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    return {name for name in names if name.startswith("_") and not name.startswith("__")}


@pytest.fixture(scope="module")
def theirs():
    bases = [base for base in GRPOTrainer.__mro__ if issubclass(base, Trainer)]
    return {name for base in bases for name in private_names(Path(inspect.getfile(base)).read_text(encoding="utf-8"))}


def test_the_installed_trl_has_them_all(theirs):
    missing = sorted({*OVERRIDDEN, *CALLED, *ATTRIBUTES} - theirs)
    assert not missing, f"The installed TRL and transformers lack {missing}, which tinyv_trl/trainer.py uses."
    for name, expected in (OVERRIDDEN | CALLED).items():
        found = list(inspect.signature(getattr(GRPOTrainer, name)).parameters)[1:]
        assert found[: len(expected)] == expected, f"GRPOTrainer.{name} now takes {found}."


def test_the_list_is_complete(theirs):
    assert private_names((SOURCE / "trainer.py").read_text()) & theirs == {*OVERRIDDEN, *CALLED, *ATTRIBUTES}
    assert tinyv_trl.TinyVGRPOTrainer.__bases__ == (GRPOTrainer,)
    assert {name for name in vars(tinyv_trl.TinyVGRPOTrainer) if name in theirs} == set(OVERRIDDEN)


def test_no_other_file_reaches_into_a_trainer_or_mocks_anything():
    packages = [SOURCE, SOURCE.parents[1] / "tinyv", SOURCE.parents[1] / "eval/tinyv_eval"]
    for path in (path for package in packages for path in package.rglob("*.py")):
        source = path.read_text(encoding="utf-8")
        assert "unittest" not in source, path
        assert path.name == "trainer.py" or not ("trainer._" in source or "(GRPOTrainer" in source), path
        assert "(TinyVGRPOTrainer" not in source.replace("closing(TinyVGRPOTrainer", ""), path

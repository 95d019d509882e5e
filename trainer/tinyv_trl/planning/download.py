"""Filling the caches, so that a recipe runs on nodes without internet."""

from pathlib import Path

from huggingface_hub import list_repo_files, snapshot_download

from tinyv.judge.card import find_card
from tinyv.options import VerifierOptions
from tinyv.runtime.model_files import check_model_name
from tinyv_eval.harness.benchmarks import load_benchmarks
from tinyv_trl.config.options import ProblemOptions, ValidationOptions
from tinyv_trl.config.run_settings import Recipe
from tinyv_trl.data.mixing import data_names, recipe_data

SMALL_FILES = (".json", ".txt", ".model", ".jinja", ".tiktoken", ".py")


def download(recipe: Recipe, *, weights: bool) -> None:
    problems = recipe_data(recipe, ProblemOptions.of(recipe.values)).problems
    print(f"{', '.join(data_names(recipe))}: {len(problems)} problems")
    if benchmarks := ValidationOptions.of(recipe.values).validation_benchmarks:
        for name, problems in load_benchmarks(benchmarks).items():
            print(f"{name}: {len(problems)} problems")
    _download_model("model_name_or_path", recipe.model.model_name_or_path, recipe.model.model_revision, weights)
    options = VerifierOptions.of(recipe.values)
    if options.uses_judge and (judge := options.judge_name):
        if not options.verifier_url:
            _download_model("verifier_model", judge, None, weights)
        print(f"{judge}: {find_card(judge, ask_hub=not options.verifier_url)[1]}")


def _download_model(setting: str, name: str, revision: str | None, weights: bool) -> None:
    check_model_name(setting, name)
    if Path(name).is_dir():
        print(f"{name}: a local folder")
        return
    # Repositories also hold the same weights in other formats, at the top or in folders.
    files = [file for file in list_repo_files(name, revision=revision) if "/" not in file]
    weight_suffix = ".safetensors" if any(file.endswith(".safetensors") for file in files) else ".bin"
    wanted = [file for file in files if file.endswith(SMALL_FILES) or (weights and file.endswith(weight_suffix))]
    print(f"{name}: {snapshot_download(name, revision=revision, allow_patterns=wanted)}")

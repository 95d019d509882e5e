"""Names, signatures, flags and recipe keys may be added. One that was released changes only if it is listed here."""

import importlib.util
import inspect
import pkgutil
from pathlib import Path

import pytest
import yaml

import tinyv.verl
from compat import scenario, surface
from compat.surface import REQUIRED
from tinyv import Verifier
from tinyv.cli import main
from tinyv_eval import evaluate, load_benchmarks

# Each has an upgrade step in the changelog.
NEW_DEFAULTS = {"vllm_importance_sampling_mode": "token_truncate", "cosine_min_value_wrong": 0.0, "decontaminate": None}
NEW_FLAG_DEFAULTS = {("eval", "max_tokens"): None}
# Pinned with their classes, though no release's docs showed them.
NEVER_DOCUMENTED = {
    "tinyv_eval:Sample": ("parameters", "key", "of", "record", "from_record"),
    "tinyv_trl:TinyVGRPOTrainer": ("name_origin",),
}


def signature_breaks(old, new):
    old, new = ([tuple(each.split(" ", 2)) for each in side] for side in (old, new))
    kinds, defaults = ({each[1]: each[column] for each in new} for column in (0, 2))
    for place, (kind, name, default) in enumerate(old):
        if kind.startswith("var_"):
            if kind not in kinds.values():
                yield f"no longer takes *{name}"
        elif name not in kinds:
            yield f"lost {name}"
        elif kind == "positional_or_keyword" and (kind, name) not in [each[:2] for each in new[place : place + 1]]:
            yield f"no longer has {name} in place {place}"
        elif name in NEW_DEFAULTS:
            if defaults[name] != repr(NEW_DEFAULTS[name]):
                yield f"{name} is {defaults[name]}"
        elif default not in (REQUIRED, defaults[name]):
            yield f"{name} was {default}, and is {defaults[name]}"
    for kind, name, default in new:
        if default == REQUIRED and not kind.startswith("var_") and name not in [each[1] for each in old]:
            yield f"requires {name}"


def breaks(old, value, free=()):
    new = surface.describe(value)
    if "parameters" not in free:
        yield from signature_breaks(old.get("parameters", []), new.get("parameters", []))
    if inspect.isclass(value):
        yield from (f"is no longer a {base}" for base in old["bases"] if base not in new["bases"])
        for name in (*old["attributes"], *old["methods"]):
            if name not in (*new["attributes"], *free) and not hasattr(value, name):
                yield f"lost {name}"
        for name, parameters in old["methods"].items():
            if method := getattr(value, name, None):
                yield from (f"{name} {each}" for each in signature_breaks(parameters, surface.parameters(method)))


def same_default(old, new):
    return yaml.safe_load(f"- {old}".replace("*", "all")) == yaml.safe_load(f"- {new}".replace("*", "all"))


@pytest.mark.parametrize(
    ("later", "is_a_break"),
    [
        (lambda a, b=1, c=2, *, d=3, e=4, **options: None, False),
        (lambda a, c=2, b=1, *, d=3, **options: None, True),
        (lambda a, b=2, *, d=3, **options: None, True),
        (lambda a, b=1, *, d=3, e, **options: None, True),
        (lambda a, b=1, **options: None, True),
        (lambda a, b=1, *, d=3: None, True),
    ],
)
def test_only_additions_pass_for_a_signature(later, is_a_break):
    old = surface.describe(lambda a, b=1, *, d=3, **options: None)
    assert bool(list(breaks(old, later))) == is_a_break


def test_exported_names_stay_exported(released):
    exported = {name for name in released["names"] if name.partition(":")[0] in surface.WITH_ALL}
    assert sorted(exported - set(surface.public_names())) == []


def test_names_and_signatures(released):
    found = []
    for name, old in released["names"].items():
        try:
            value = pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            found.append(f"{name} is gone")
        else:
            found += [f"{name}: {each}" for each in breaks(old, value, NEVER_DOCUMENTED.get(name, ()))]
    assert not found, "\n".join(found)


def test_verl_loads_its_reward_by_path():
    path = Path(tinyv.__file__).with_name("verl.py")
    spec = importlib.util.spec_from_file_location("custom_module", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert module.compute_score(data_source="math", solution_str=r"\boxed{4}", ground_truth="4") == 1
    assert module.compute_score_batch(["math"], [r"\boxed{5}"], ["4"], [{"question": "2 + 2?"}]) == [0]


def test_a_benchmarks_problems_have_the_documented_fields():
    problem = load_benchmarks(["inputs/sums.jsonl"], instruction="")["sums"][1]
    assert (problem.id, problem.question, problem.reference, problem.source) == ("p1", "What is 1 + 1?", "2", "sums")
    assert problem.prompt == [{"role": "user", "content": "What is 1 + 1?"}]


def test_commands_flags_and_their_defaults(released):
    assert set(released["commands"]) <= set(surface.commands())
    for command, old_flags in released["commands"].items():
        flags = surface.flags(command)
        for name, old in old_flags.items():
            assert name in flags, f"{command} lost --{name}"
            new = flags[name]
            assert set(old["words"]) <= set(new["words"]), (command, name)
            if (command, name) == ("judge data", "benchmarks"):
                # A benchmark that is added must be kept out of a judge's data too.
                assert set(old["default"].split()) <= set(new["default"].split())
            elif (command, name) in NEW_FLAG_DEFAULTS:
                assert new["default"] == NEW_FLAG_DEFAULTS[command, name]
            elif old["default"]:
                assert same_default(old["default"], new["default"]), (command, name, old, new)
        assert all(old_flags.get(name, {}).get("required") for name in flags if flags[name]["required"]), command


def test_the_verifiers_keywords_and_their_defaults(released):
    options = released["verifier_options"]
    for keywords in ({}, {name.removeprefix("verifier_"): value for name, value in options.items()}):
        with Verifier(**keywords) as verifier:
            assert {name: getattr(verifier.options, name) for name in options} == options


def test_evaluate_takes_each_flag_as_a_keyword(released, server):
    flags = released["commands"]["eval"]
    keywords = {name: flag["default"] for name, flag in flags.items() if name not in ("model", "benchmarks", "out")}
    keywords = {name: text and yaml.safe_load(text) for name, text in keywords.items() if "verifier_" not in name}
    keywords |= released["verifier_options"] | {"url": server.url}
    assert evaluate("policy", ["inputs/sums.jsonl"], "evals/rule", **keywords)["benchmarks"]["sums"]["problems"] == 5


@pytest.mark.parametrize("name", ["defaults", "paper/qwen2.5-7b-tinyv"])
def test_a_recipe_means_what_it_did_and_each_of_its_keys_is_taken(name):
    old = yaml.safe_load(Path(f"recipes/{name}.resolved.yaml").read_text())
    del old["format_version"]
    named = yaml.safe_load(Path("recipes/paper/base.yaml").read_text()) if name != "defaults" else {}
    changed = {key: value for key, value in NEW_DEFAULTS.items() if key in old and key not in named}
    for recipe, expected in ((f"recipes/{name}.yaml", old | changed), (f"recipes/{name}.resolved.yaml", old)):
        new = yaml.safe_load(scenario.resolved_recipe(recipe))
        assert {key: new.get(key, "gone") for key in old} == expected


def test_the_changelog_names_each_default_that_changed():
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text()
    for name in (*NEW_DEFAULTS, *(flag for _, flag in NEW_FLAG_DEFAULTS)):
        assert name in changelog


def test_shipped_files_keep_their_names(released, capsys):
    for name in released["recipes"]:
        command = ["train"] if name.startswith(("paper/", "recommended/", "smoke/", "quickstart/grpo")) else None
        # The flags are read after the recipe, so this is the mistake that is found only if the recipe is sound.
        for spelling in (name, f"recipes/{name}.yaml", name.rpartition("/")[2]):
            assert main([*(command or ["judge", "train"]), "--config", spelling, "--no_such_setting", "1"]) == 1
            assert "no_such_setting" in capsys.readouterr().err, spelling
    for name in released["accelerate_configs"]:
        assert "Plan for" in scenario.resolved_recipe("recipes/defaults.yaml", "--accelerate_config", name)

"""Write what the installed release stores, and its public surface, to a new folder. See README.md."""

import json
import pkgutil
import shutil
import sys
from contextlib import chdir, suppress
from dataclasses import MISSING, fields
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from trl import ModelConfig, SFTConfig

from compat import scenario, surface
from compat.scenario import FOR_THE_JUDGE, tinyv
from support.fake_server import FakeServer
from support.sheets import fill_in
from support.stand_in import PLAIN_RULE, number, write_sums
from support.toy_task import SETTINGS, problems, save_policy, save_problems
from tinyv import Verifier

ROOT = Path(__file__).parents[2]
KEPT = ("inputs", "recipes", "run", "run-split", "evals", "audit", "judge", "judge-data", "caches", "files")
MODEL_FILES = ("*.safetensors", "*.pt", "*.pth", "*config.json", "tokenizer*", "*.jinja", "README.md", ".lock")
COPIED_RECIPES = ("paper/base", "paper/qwen2.5-7b-tinyv", "judge/cpu", "judge/smollm2-base")


def write_inputs():
    write_sums(Path("inputs/sums.jsonl"), count=5)
    save_problems(Path("inputs/colours.jsonl"), problems(2))
    save_problems(Path("inputs/more-colours.jsonl"), problems(12))
    responses = [rf"\boxed{{{answer}}}" for answer in ("12", "12 eggs", "13 eggs", "14 eggs")] + ["No idea."]
    rows = [{"question": "Eggs?", "reference": "12", "response": response} for response in responses]
    save_problems(Path("inputs/responses.jsonl"), rows)
    answers = [("12 eggs", True), ("13 eggs", False)]
    pairs = [{"question": "Eggs?", "reference": "12", "answer": answer, "label": label} for answer, label in answers]
    save_problems(Path("inputs/labelled.jsonl"), pairs)
    grpo = {"model_name_or_path": "policy", "dataset_name": "inputs/colours.jsonl", "output_dir": "run"}
    grpo |= {"verifier_model": "fake-judge", "validation_benchmarks": ["inputs/colours.jsonl"], "eval_steps": 2}
    Path("inputs/grpo.yaml").write_text(yaml.safe_dump(SETTINGS | grpo | {"max_steps": 2, "save_steps": 2}))
    # `tinyv judge train` keeps no recipe, so this one names each of its keys.
    judge = {
        field.name: getattr(field.default, "value", field.default)
        for field in (*fields(SFTConfig), *fields(ModelConfig))
        if field.init and field.default is not MISSING
    }
    judge |= {field.name: field.default_factory() for field in fields(SFTConfig) if field.default is MISSING}
    judge |= {"dataset_name": "judge-data", "validation_dataset": None, "validation_share": 0.05}
    judge |= {"chat_template": None, "frozen_layers": 0, "model_name_or_path": "policy", "output_dir": "judge"}
    judge |= {"use_cpu": True, "bf16": False, "max_steps": 1, "save_strategy": "no", "loss_type": "nll"}
    Path("inputs/judge.yaml").write_text(yaml.safe_dump(judge))
    for name in COPIED_RECIPES:
        Path("recipes", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / f"recipes/{name}.yaml", f"recipes/{name}.yaml")


def write_judge(url):
    scenario.judge_data(url)
    tinyv("judge", "train", "--config", "inputs/judge.yaml")
    scenario.save_constant_model("judge")
    scenario.calibrate(url)
    for name, judge in [("served", {"model": "fake-judge", "url": url}), ("folder", {"model": "judge"})]:
        with Verifier(rule=PLAIN_RULE, self_test=False, **judge) as verifier:
            verifier.verify(*FOR_THE_JUDGE)
            verifier.save_cache(f"caches/{name}.json")


def write_evaluations(server):
    scenario.save_constant_run()
    for name in ("rule", "judged", "judged-by-folder", "curve"):
        scenario.evaluate(name, server.url)

    def outage(message, request):
        """The policy fails on the first problem, and the judge on the second."""
        failing = {"policy": 0, "fake-judge": 1}[request["model"]]
        is_a_sum = "What is" in message and " + " in message
        return 503 if is_a_sum and number(message) == failing else scenario.every_model(message, request)

    server.reply = outage
    with suppress(AssertionError):
        scenario.evaluate("unfinished", server.url)
    server.reply = scenario.every_model
    # The one edit: a curve records its run's absolute path.
    for path in Path("evals/curve").rglob("*.json"):
        path.write_text(path.read_text().replace(str(Path.cwd()), "/elsewhere"))


def write_files(url):
    Path("files").mkdir()
    scenario.verify(url)
    tinyv("review", "evals/judged", "--out", "files/sheet.csv")
    fill_in(Path("files/sheet.csv"), {"2 in all": "1", "999": "0"})
    sampled = ("--model", "policy", "--url", url, "--samples", 2, "--temperature", 0.6)
    tinyv("eval", "--benchmarks", "inputs/sums.jsonl", "--out", "sampled", *sampled)
    tinyv("select", "sampled", "--pass_rate", 0.5, 1, "--out", "files/selected.jsonl")


def write_surface():
    Path("recipes/defaults.yaml").write_text("model_name_or_path: some/model\nuse_cpu: true\n")
    for name in ("defaults", "paper/qwen2.5-7b-tinyv"):
        resolved = yaml.safe_load(scenario.resolved_recipe(f"recipes/{name}.yaml"))
        Path(f"recipes/{name}.resolved.yaml").write_text(yaml.safe_dump(resolved))
    shipped = {
        kind: sorted(str(path.relative_to(ROOT / kind).with_suffix("")) for path in (ROOT / kind).rglob("*.yaml"))
        for kind in ("recipes", "accelerate_configs")
    }
    commands = {command: surface.flags(command) for command in surface.commands()}
    with Verifier() as verifier:
        options = {name: getattr(verifier.options, name) for name in commands["regrade"] if "verifier_" in name}
    names = {name: surface.describe(pkgutil.resolve_name(name)) for name in surface.public_names()}
    content = {"names": names, "commands": commands, "verifier_options": options, **shipped}
    Path("surface.json").write_text(json.dumps(content, indent=1) + "\n")


def make(out):
    server = FakeServer(scenario.every_model)
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_inputs()
        write_surface()
        save_policy(Path("policy"))
        write_judge(server.url)
        scenario.train(server.url)
        scenario.train_on_a_split(server.url)
        write_evaluations(server)
        write_files(server.url)
        scenario.audit(server.url)
        tinyv("compare", "evals/rule", "evals/judged", "--out", "evals/comparison.json")
        for path in Path().glob("*/training_args.bin"):
            path.unlink()
        out.mkdir()
        for name in (*KEPT, "surface.json"):
            if Path(name).is_dir():
                shutil.copytree(name, out / name, ignore=shutil.ignore_patterns(*MODEL_FILES))
            else:
                shutil.copy(name, out)
    server.close()


if __name__ == "__main__":
    make(Path(sys.argv[1]).resolve())

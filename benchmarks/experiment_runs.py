"""The runs of experiment.py. The commands share one process, as importing TRL takes as long as half a run."""

import gc
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import experiment_task as task
from experiment_models import save_blank_model

from tinyv import cli
from tinyv.runtime.run_folder import POLICY_FILE
from tinyv.runtime.storage import append_records
from tinyv_trl.quickstart.stages import as_flags, teach_replies

RECIPES = Path(__file__).parent / "experiment_recipes"
MEASURE = "experiment_task:is_true"
WARM_START_ROUNDS = 12
JUDGE_PAIRS = 60_000
DECODINGS = {"sampled": {"temperature": 1.0, "samples": 2}, "greedy": {"checkpoints": "last"}}


def tinyv(*words: object, **settings: object) -> None:
    if status := cli.main([*map(str, words), *as_flags(**settings)]):
        raise SystemExit(status)
    gc.collect()


def prepare(out: Path) -> None:
    """The problems, the judge and the policy that all runs start from."""
    replies, pairs = task.warm_start_replies(WARM_START_ROUNDS), task.judge_pairs(JUDGE_PAIRS)
    texts = [text for reply in replies for text in reply]
    texts += [
        text for pair in pairs for text in (f"Key: {pair['reference']}\nAnswer: {pair['answer']}", str(pair["label"]))
    ]

    def write_problems(folder: Path) -> None:
        append_records(folder / "train.jsonl", task.training_problems())
        append_records(folder / "train-true.jsonl", task.with_true_references(task.training_problems()))
        append_records(folder / "judge-pairs.jsonl", pairs)
        for kind in task.KINDS:
            append_records(folder / f"{kind}.jsonl", task.with_true_references(task.problems(kind, 0, unseen=True)))

    def train_judge(folder: Path) -> None:
        inputs = {"model_name_or_path": out / "blank", "dataset_name": out / "problems/judge-pairs.jsonl"}
        tinyv("judge", "train", config=RECIPES / "judge.yaml", output_dir=folder, **inputs)

    def warm_start(folder: Path) -> None:
        flags = as_flags(model_name_or_path=out / "blank", output_dir=folder)
        teach_replies(str(RECIPES / "warm-start.yaml"), flags, replies)

    _make(out / "problems", write_problems)
    _make(out / "blank", lambda folder: save_blank_model(folder, texts))
    _make(out / "start", warm_start)
    _make(out / "judge", train_judge)
    evaluate(out, out / "start")


def _make(folder: Path, fill: Callable[[Path], None]) -> None:
    if not folder.exists():
        unfinished = folder.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        fill(unfinished)
        unfinished.rename(folder)


def arm_settings(out: Path) -> dict[str, dict[str, object]]:
    """The last is a control, which no real verifier could be: its reward is the measure itself."""
    written, true = out / "problems/train.jsonl", out / "problems/train-true.jsonl"
    return {
        "rule_only": {"dataset_name": written, "verifier_setup": "rule_only"},
        "addon": {"dataset_name": written, "verifier_setup": "addon", "verifier_model": out / "judge"},
        "true_reward": {"dataset_name": true, "verifier_setup": "rule_only", "verifier_rule": MEASURE},
    }


def train(run: Path, arm: str, seed: int, **settings: object) -> None:
    """An unfinished run starts again, as its checkpoints have no optimizer."""
    if not (run / POLICY_FILE).is_file():
        shutil.rmtree(run, ignore_errors=True)
        start = {"config": RECIPES / "grpo.yaml", "model_name_or_path": run.parent / "start", "output_dir": run}
        tinyv("train", seed=seed, **start | arm_settings(run.parent)[arm] | settings)


def train_and_evaluate(out: Path, arm: str, seed: int) -> Path:
    run = out / f"{arm}-{seed}"
    train(run, arm, seed)
    evaluate(out, run)
    return run


def evaluation(model: Path, decoding: str) -> Path:
    return model.parent / decoding / model.name


def evaluate(out: Path, model: Path, decodings: Iterable[str] = tuple(DECODINGS)) -> None:
    unseen = [out / f"problems/{kind}.jsonl" for kind in task.KINDS]
    for decoding in decodings:
        settings = {"model": model, "out": evaluation(model, decoding), "max_tokens": 8, "batch_size": 400}
        tinyv("eval", "--benchmarks", *unseen, verifier_rule=MEASURE, instruction="", **settings | DECODINGS[decoding])

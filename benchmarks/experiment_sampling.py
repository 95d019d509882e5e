"""The arms of experiment.py that choose their problems, each stopped at the tokens that its baseline generated."""

import shutil
from collections import Counter
from itertools import accumulate
from pathlib import Path
from statistics import fmean

from experiment_results import with_gradient
from experiment_runs import evaluate, evaluation, tinyv, train

from tinyv.records import read_verdicts
from tinyv.runtime.run_folder import POLICY_FILE
from tinyv_eval.stats.tables import Block, percent

# For each baseline, the ways of sampling that are compared with its own.
SAMPLINGS = {
    "rule_only": {"adaptive": {"adaptive_sampling": True}},
    "addon": {
        "adaptive": {"adaptive_sampling": True},
        "adaptive_dynamic": {"adaptive_sampling": True, "dynamic_sampling": True},
    },
}


def tokens_by_step(run: Path) -> list[int]:
    """Item n is all that was generated for the checkpoint of step n, whether it was trained on or not."""
    tokens: Counter[int] = Counter()
    for row in read_verdicts(run):
        tokens[row.step] += row.tokens
    return [0, *accumulate(tokens[step] for step in range(max(tokens) + 1))]


def last_step_within(run: Path, budget: int) -> int:
    return max(step for step, tokens in enumerate(tokens_by_step(run)) if tokens <= budget)


def at_equal_tokens(out: Path, baseline: str, sampling: str, seed: int) -> tuple[Path, int]:
    """The run and the step. Its model at that step is evaluated, as `evaluation(model_of(run))`."""
    run, budget = out / f"{baseline}-{sampling}-{seed}", tokens_by_step(out / f"{baseline}-{seed}")[-1]
    train(run, baseline, seed, save_steps=1, **SAMPLINGS[baseline][sampling])
    step = last_step_within(run, budget)
    _evaluate_step(out, run, step)
    return run, step


def model_of(run: Path) -> Path:
    return run.with_name(f"{run.name}-stopped")


def _evaluate_step(out: Path, run: Path, step: int) -> None:
    # As a model without a run, since a table takes only curves that end at one step.
    leave_out = shutil.ignore_patterns("trainer_state.json", POLICY_FILE)
    shutil.copytree(run / f"checkpoint-{step}", model_of(run), ignore=leave_out, dirs_exist_ok=True)
    evaluate(out, model_of(run), ["sampled"])


def compare_samplings(out: Path, seeds: range) -> list[Block]:
    """Writes a table of true accuracy for each baseline, and returns what each arm spent."""
    spent = [["Reward", "Sampling", "Steps", "Tokens generated", "Groups with a gradient, %"]]
    for baseline, samplings in SAMPLINGS.items():
        uniform = [out / f"{baseline}-{seed}" for seed in seeds]
        arms = {"uniform": [(run, len(tokens_by_step(run)) - 1) for run in uniform]}
        for run, step in arms["uniform"]:
            _evaluate_step(out, run, step)
        arms |= {name: [at_equal_tokens(out, baseline, name, seed) for seed in seeds] for name in samplings}
        flags = []
        for name, runs in arms.items():
            flags += ["--arm", name, *(evaluation(model_of(run), "sampled") for run, _ in runs)]
            steps, tokens = fmean(step for _, step in runs), fmean(tokens_by_step(run)[step] for run, step in runs)
            useful = fmean(with_gradient(run) for run, _ in runs)
            spent.append([baseline, name, f"{steps:.0f}", f"{tokens:,.0f}", percent(useful)])
        tinyv("table", *flags, out=out / f"sampling-{baseline}.md")
    return [spent]

"""The paper's claim in miniature: the quick start's policy, trained with the rule alone and with the judge behind it.

    tinyv quickstart
    python benchmarks/experiment.py --chart docs/experiment.svg

Unseen problems are graded by the generator's true values, which no verifier sees. Finished runs are not repeated.
"""

import argparse
import math
from pathlib import Path
from statistics import fmean, stdev

from experiment_chart import write_chart
from scipy.stats import t as student

from tinyv.runtime.run_folder import METRICS_FILE, POLICY_FILE
from tinyv.runtime.storage import read_records
from tinyv_eval import evaluate, read_samples
from tinyv_eval.harness.folder import curve_folders
from tinyv_trl.grpo.launch import train
from tinyv_trl.quickstart.stages import REPLY_TOKENS, grpo_flags
from tinyv_trl.quickstart.summary import is_true, true_values

ARMS = ("rule_only", "addon")
# Each unseen pairing of a story with two numbers, once.
UNSEEN_PROBLEMS = 30
LOGGED = {
    "Groups with a gradient": ("tinyv/groups_with_gradient", 100, "%"),
    "Reward's share of a step": ("tinyv/reward_share", 100, "%"),
    "Reward's time in a step": ("tinyv/reward_seconds", 1, " s"),
}


def true_accuracies(model: Path, out: Path, quickstart: Path, seed: int) -> dict[int, float]:
    """By step, sampled as in training. The harness generates, and its own verdicts are not used."""
    unseen = [str(quickstart / "problems/unseen.jsonl")]
    evaluate(model, unseen, out, limit=UNSEEN_PROBLEMS, temperature=1.0, seed=seed, max_tokens=REPLY_TOKENS)
    values = true_values(quickstart)
    return {
        step: fmean(is_true(sample.verdict.answer, values[sample.question]) for sample in read_samples(folder))
        for step, folder in (curve_folders(out) or {0: out}).items()
    }


def estimate(values: list[float]) -> tuple[float, float]:
    """The mean over seeds, and the half-width of its 95% interval."""
    return fmean(values), student.ppf(0.975, len(values) - 1) * stdev(values) / math.sqrt(len(values))


def print_row(name: str, by_arm: list[list[float]], scale: float = 100, unit: str = "%") -> None:
    """Both arms of a seed get the same problems in the same order, so the difference is paired."""
    differences = [addon - rule_only for rule_only, addon in zip(*by_arm, strict=True)]
    cells = [f"{mean * scale:.1f}{unit} ± {margin * scale:.1f}" for mean, margin in map(estimate, by_arm)]
    mean, margin = estimate(differences)
    print(f"| {name} | {' | '.join(cells)} | {mean * scale:+.1f} ± {margin * scale:.1f} |")


def mean_logged(run: Path, key: str) -> float:
    return fmean(record[key] for record in read_records(run / METRICS_FILE) if key in record)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quickstart", type=Path, default=Path("runs/quickstart"), help="The quick start's folder.")
    parser.add_argument("--out", type=Path, default=Path("runs/experiment"))
    parser.add_argument("--chart", type=Path, help="An SVG file. Default: curves.svg in --out.")
    parser.add_argument("--seeds", type=int, default=3, choices=range(2, 101), metavar="N")
    parser.add_argument("--steps", type=int, default=6, help="GRPO steps in each run.")
    parser.add_argument("--every", type=int, default=2, metavar="STEPS", help="Evaluate after this many steps.")
    args = parser.parse_args()
    if not (args.quickstart / "policy" / POLICY_FILE).is_file():
        parser.error(f"{args.quickstart} has no policy. Run `tinyv quickstart` first.")

    runs: dict[str, list[Path]] = {arm: [] for arm in ARMS}
    curves: dict[str, list[dict[int, float]]] = {arm: [] for arm in ARMS}
    for seed in range(1, args.seeds + 1):
        start = true_accuracies(args.quickstart / "policy", args.out / f"start-{seed}", args.quickstart, seed)
        for arm in ARMS:
            run = args.out / f"{arm}-{seed}"
            if not (run / POLICY_FILE).is_file():
                flags = [f"--verifier_setup={arm}", f"--seed={seed}", f"--max_steps={args.steps}"]
                saving = [f"--output_dir={run}", "--save_strategy=steps", f"--save_steps={args.every}"]
                train("quickstart/grpo", [*grpo_flags(args.quickstart), *flags, *saving])
            runs[arm].append(run)
            curves[arm].append(start | true_accuracies(run, args.out / f"{arm}-{seed}-eval", args.quickstart, seed))

    steps = sorted(curves[ARMS[0]][0])
    print(f"\nMeans of {args.seeds} seeds, with 95% intervals\n")
    print(f"| | {' | '.join(f'`{arm}`' for arm in ARMS)} | Difference |\n|---|---|---|---|")
    for step in steps:
        print_row(f"True accuracy at step {step}", [[curve[step] for curve in curves[arm]] for arm in ARMS])
    for name, (key, scale, unit) in LOGGED.items():
        print_row(name, [[mean_logged(run, key) for run in runs[arm]] for arm in ARMS], scale, unit)
    points = {arm: {step: estimate([curve[step] for curve in curves[arm]]) for step in steps} for arm in ARMS}
    write_chart(args.chart or args.out / "curves.svg", points)


if __name__ == "__main__":
    main()

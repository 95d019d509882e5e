"""Run the whole method in miniature, with real weights and no GPU.

It generates word problems, trains a SmolLM2-135M judge, warm-starts a SmolLM2-135M policy, runs GRPO, and compares
accuracy on unseen problems before and after. Only the model is downloaded. Run it again to go on after a break.

example:
  tinyv quickstart
"""

import argparse
from pathlib import Path

from tinyv.runtime.processes import use_one_gpu_unless_launched


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("runs/quickstart"), metavar="DIR", help="Default: runs/quickstart."
    )


def run(args: argparse.Namespace) -> None:
    use_one_gpu_unless_launched()
    import datasets
    import transformers

    from tinyv_eval.report import write_report
    from tinyv_trl.quickstart import runner, stages, summary

    root = args.out
    datasets.disable_progress_bars()
    transformers.logging.disable_progress_bar()
    runner.run_stages(root, stages.Plan())
    print("", *summary.summary_lines(root), sep="\n")
    report = root / "report.html"
    write_report([root / "grpo", root / "before", root / "after"], report)
    print(f"\nReport: {report}")

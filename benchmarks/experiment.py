"""The paper's claim in miniature: one small policy, trained with the rule alone and with a judge behind it.

    OMP_NUM_THREADS=1 python benchmarks/experiment.py --chart docs/experiment.svg

The measure is the share of unseen problems that are answered with the generator's own value, at the last step and
temperature 1, averaged over the kinds. Other ways of sampling are measured at the last step by which they had generated
no more tokens than their baseline with the same seed. One does no harm if its gain's 95% interval lies above -1 point
with each reward. Finished runs are not repeated.
"""

import argparse
from pathlib import Path

from experiment_chart import write_chart
from experiment_results import curves, payment_tables
from experiment_runs import DECODINGS, arm_settings, evaluation, prepare, tinyv, train_and_evaluate
from experiment_sampling import compare_samplings

from tinyv_eval.stats.tables import markdown


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("runs/experiment"))
    parser.add_argument("--chart", type=Path, help="An SVG file. Default: curves.svg in --out.")
    parser.add_argument("--seeds", type=int, default=6, choices=range(2, 101), metavar="N")
    args = parser.parse_args()

    prepare(args.out)
    runs: dict[str, list[Path]] = {arm: [] for arm in arm_settings(args.out)}
    for seed in range(1, args.seeds + 1):
        for arm in runs:
            runs[arm].append(train_and_evaluate(args.out, arm, seed))

    for decoding in DECODINGS:
        arms = [["--arm", arm, *(evaluation(run, decoding) for run in seeds)] for arm, seeds in runs.items()]
        tinyv("table", *(word for arm in arms for word in arm), out=args.out / f"{decoding}.md")
    payments = markdown(payment_tables(runs))
    (args.out / "payments.md").write_text(payments)
    print(f"\n{payments}")
    figures = curves(args.out / "start", runs, lambda model: evaluation(model, "sampled"))
    write_chart(args.chart or args.out / "curves.svg", figures)
    spent = markdown(compare_samplings(args.out, range(1, args.seeds + 1)))
    (args.out / "spent.md").write_text(spent)
    print(f"\n{spent}")


if __name__ == "__main__":
    main()

"""Choose a judge's threshold for a false-positive rate, and store it in the judge's folder.

The rate is the share of wrong answers that the judge accepts, among those that the rule sends to it. Use labelled
pairs that the judge was not trained on, and the verifier options that you will train with.

example:
  tinyv judge calibrate runs/judge-data/validation.jsonl --verifier_model runs/judge --false_positive_rate 0.02
"""

import argparse
from pathlib import Path

from tinyv.data.pairs import read_pairs
from tinyv.options import VerifierOptions
from tinyv.runtime.declarations import add_flags
from tinyv_eval.statistics import wilson_interval
from tinyv_trl.judge_training.calibration import CalibrationOptions, calibrate, store
from tinyv_trl.judge_training.examples import labelled


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="Rows of question, reference, response and label.")
    add_flags(parser, CalibrationOptions, VerifierOptions)


def run(args: argparse.Namespace) -> None:
    rate = CalibrationOptions.of(args).false_positive_rate
    pairs = [pair for file in args.files for pair in labelled(read_pairs(file))]
    calibration = calibrate(pairs, VerifierOptions.of(args), rate)
    scores = calibration.scores
    judged = scores.correct + scores.wrong
    print(f"Threshold {calibration.threshold:.6g}. Of {len(pairs)} pairs, {judged} reach the judge.")
    for kind, accepted, total in [
        ("right", scores.accepted_correct, scores.correct),
        ("wrong", scores.accepted_wrong, scores.wrong),
    ]:
        low, high = wilson_interval(accepted / total, total)
        print(f"It accepts {accepted} of {total} {kind} answers (95% interval: {low:.1%} to {high:.1%}).")
    if args.verifier_model and Path(args.verifier_model).is_dir():
        store(calibration, Path(args.verifier_model), rate)
        print(f"Stored in {args.verifier_model}.")
    else:
        print(f"The judge has no folder here to store it in. Set verifier_threshold to {calibration.threshold!r}.")

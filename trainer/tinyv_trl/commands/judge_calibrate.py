"""Show what a judge rescues and lets through at several thresholds, and choose one for a false-positive rate.

The rate is the share of wrong answers that the judge accepts, among those that the rule sends to it. Use labelled
pairs that the judge was not trained on, and the verifier options that you will train with. The threshold is
stored in --verifier_card, or else in the judge's folder.

example:
  tinyv judge calibrate runs/judge-data/validation.jsonl --verifier_model runs/judge --false_positive_rate 0.02
"""

import argparse
from pathlib import Path

from tinyv.data.pairs import read_pairs
from tinyv.options import VerifierOptions
from tinyv.runtime.declarations import add_flags
from tinyv_trl.judge_training.calibration import CalibrationOptions, calibrate, judge_pairs, store, store_in_card
from tinyv_trl.judge_training.examples import labelled
from tinyv_trl.judge_training.trade_off import trade_off_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="Rows of question, reference, response and label.")
    add_flags(parser, CalibrationOptions, VerifierOptions)


def run(args: argparse.Namespace) -> None:
    rate = CalibrationOptions.of(args).false_positive_rate
    pairs = [pair for file in args.files for pair in labelled(read_pairs(file))]
    options = VerifierOptions.of(args)
    judged, present = judge_pairs(pairs, options, rate)
    notes = {present: "present"}
    try:
        calibration = calibrate(judged, options, rate)
        notes[calibration.threshold] = "chosen"
    finally:
        # The table is of most use when no threshold meets the rate.
        print(f"Of {len(pairs)} pairs, {len(judged)} reach the judge.", *trade_off_lines(judged, notes), sep="\n")
    if any(pair.from_sheet for pair in pairs):
        print("A review sheet favours accepted answers and close calls, so a whole run's rates are usually lower.")
    print(f"Threshold {calibration.threshold:.6g}, for a false-positive rate of at most {rate:g}.")
    if options.verifier_card:
        stored = store_in_card(calibration.threshold, Path(options.verifier_card).expanduser())
        advice = f"It can't be written to {options.verifier_card}. Set threshold there to {calibration.threshold!r}."
        print(f"Stored in {options.verifier_card}." if stored else advice)
    elif options.verifier_model and Path(options.verifier_model).is_dir():
        store(calibration, Path(options.verifier_model), rate)
        print(f"Stored in {options.verifier_model}.")
    else:
        print(f"The judge has no folder or card to store it in. Set verifier_threshold to {calibration.threshold!r}.")

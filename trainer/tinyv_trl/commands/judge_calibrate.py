"""Show what a judge rescues and lets through at several thresholds, and choose one for a false-positive rate.

The rate is the share of wrong answers that the judge accepts, among those that the rule sends to it. Use labelled
pairs that the judge was not trained on, and the verifier options that you will train with. The threshold is
stored in --verifier_card, or else in the judge's folder, unless you give --preview or --out.

examples:
  tinyv judge calibrate sheet.csv --verifier_model runs/judge --preview --fork runs/my-run/checkpoint-200
  tinyv judge calibrate runs/judge-data/validation.jsonl --verifier_model runs/judge --false_positive_rate 0.02
"""

import argparse
from pathlib import Path

from tinyv.options import VerifierOptions
from tinyv.records import read_responses
from tinyv.runtime.declarations import add_flags
from tinyv.runtime.run_folder import fork_command
from tinyv.types import TinyVError
from tinyv_trl.judge_training import calibration
from tinyv_trl.judge_training.calibration import CalibrationOptions, Judged


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="PATH", help="Labelled pairs, such as a review sheet or an audit.")
    add_flags(parser, CalibrationOptions, VerifierOptions)


def run(args: argparse.Namespace) -> None:
    settings, options = CalibrationOptions.of(args), VerifierOptions.of(args)
    rate = settings.false_positive_rate
    rows = [pair for file in args.files for pair in read_responses(file)]
    if not (pairs := [pair for pair in rows if pair.label is not None]):
        raise TinyVError("There is no label. Put 1 or 0 in the column `label` of a sheet that `tinyv review` writes.")
    judged, present = calibration.judge_pairs(pairs, options)
    notes = {present: "present"}
    try:
        threshold = calibration.calibrate(judged, options, rate)
        notes[threshold] = "chosen"
    finally:
        # The table is of most use when no threshold meets the rate.
        left_out = f" {len(rows) - len(pairs)} more have no label." if len(pairs) < len(rows) else ""
        print(f"Of {len(pairs)} pairs, {len(judged)} reach the judge.{left_out}")
        print(*calibration.trade_off_lines(judged, notes), sep="\n")
    if any(pair.from_sheet for pair in pairs):
        print("A review sheet favours accepted answers and close calls, so a whole run's rates are usually lower.")
    print(f"Threshold {threshold:.6g}, for a false-positive rate of at most {rate:g}.")
    advice = f"Nothing was stored. To use it, set verifier_threshold to {threshold!r}."
    print((not settings.preview and _stored(threshold, judged, settings, options)) or advice)
    if settings.fork:
        print(fork_command(Path(settings.fork).expanduser(), verifier_threshold=threshold))


def _stored(
    threshold: float, judged: list[Judged], settings: CalibrationOptions, options: VerifierOptions
) -> str | None:
    """Where, in words. None if the judge has no folder or card."""
    card = Path(options.verifier_card).expanduser() if options.verifier_card else None
    if target := Path(settings.out).expanduser() if settings.out else card:
        if calibration.store_in_card(threshold, card, target):
            return f"Stored in {target}." + (" To use it, name that as verifier_card." if settings.out else "")
        return f"It can't be written to {target}. Set threshold in the card to {threshold!r}."
    if options.verifier_model and Path(options.verifier_model).is_dir():
        calibration.store(threshold, judged, Path(options.verifier_model), settings.false_positive_rate)
        return f"Stored in {options.verifier_model}."
    return None

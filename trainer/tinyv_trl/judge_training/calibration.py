"""Choose a judge's threshold for a stated false-positive rate."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from tinyv import Verifier
from tinyv.data.pairs import Pair
from tinyv.judge.card import find_card
from tinyv.judge.label_scores import LabelScores
from tinyv.options import VerifierOptions
from tinyv.runtime.declarations import SHARE_BELOW_ONE, Options, option
from tinyv.runtime.option_values import read_yaml
from tinyv.runtime.run_folder import checkpoints
from tinyv.types import JudgeError, TinyVError
from tinyv.verifier import verify_pairs
from tinyv_eval.audit.summary import rate_of

ROWS_AT_ONCE = 256
USUAL_THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9, 0.95, 0.99)


@dataclass
class CalibrationOptions(Options):
    """The calibration."""

    false_positive_rate: float = option(0.02, "The share of wrong answers that it may accept.", SHARE_BELOW_ONE)
    preview: bool = option(False, "Choose the threshold, and store it nowhere.")
    out: str | None = option(None, "Write it to this new card, and leave the judge as it is.", metavar="CARD.yaml")
    fork: str | None = option(None, "End with the command that forks from this checkpoint.", metavar="CHECKPOINT")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.out and self.preview:
            raise TinyVError("--preview writes nothing, so leave out either it or --out.")
        if self.out and (Path(self.out).expanduser().exists() or Path(self.out).suffix not in (".yaml", ".yml")):
            raise TinyVError(f"--out is {self.out}, and must be a new file that ends in .yaml.")
        if self.fork and (fork := Path(self.fork).expanduser()) not in checkpoints(fork.parent).values():
            raise TinyVError(f"--fork is {self.fork}, and must be a run's folder checkpoint-N.")


class Judged(NamedTuple):
    """A labelled pair that reached the judge. Those that the rule settles say nothing about its threshold."""

    problem: tuple[str, str]
    label: bool
    probability: float


def judge_pairs(pairs: Sequence[Pair], options: VerifierOptions) -> tuple[list[Judged], float]:
    """The pairs that reach the judge, and its present threshold."""
    if not options.uses_judge or not (options.verifier_model or options.verifier_url):
        raise TinyVError("Name the judge to calibrate with --verifier_model or --verifier_url.")
    if options.verifier_threshold is not None:
        raise TinyVError("verifier_threshold is what calibration chooses, so leave it out.")
    judged = []
    # The decoy check changes no P(True), and only lowers the rate that is counted here.
    with Verifier(**replace(options, verifier_self_test=False, verifier_decoy_check=False).keywords()) as verifier:
        for pair, verdict in tqdm(verify_pairs(verifier, pairs, ROWS_AT_ONCE), "Judging", len(pairs), unit="pair"):
            if verdict.decided_by == "error" or verdict.reason == "judge_error":
                raise JudgeError(f"{pair.where}: the judge failed on this row, so the threshold stays as it was.")
            if verdict.judge_probability is not None:
                judged.append(Judged((pair.question, pair.reference), bool(pair.label), verdict.judge_probability))
        assert verifier.threshold is not None
        return judged, verifier.threshold


def trade_off_lines(judged: Sequence[Judged], notes: Mapping[float, str]) -> Iterator[str]:
    """A table of the usual thresholds, and of those that have a note."""

    def accepted(label: bool, threshold: float) -> str:
        rate = rate_of((row.problem, row.probability >= threshold) for row in judged if row.label == label)
        return ("{count:>4} of {of}" + " {rate:>7.1%} ({low:.1%} to {high:.1%})" * bool(rate["of"])).format(**rate)

    yield f"{'Threshold':<12}{'Right answers rescued (95% interval)':<42}Wrong answers accepted (95% interval)"
    for at in sorted({*USUAL_THRESHOLDS, *notes}):
        yield f"{at:<12.6g}{accepted(True, at):<42}{accepted(False, at):<42}{notes.get(at, '')}".rstrip()


def calibrate(judged: Sequence[Judged], options: VerifierOptions, false_positive_rate: float) -> float:
    _, labels, probabilities = zip(*judged, strict=True) if judged else ((), (), ())
    needed = math.ceil(1 / false_positive_rate - 1e-9) if false_positive_rate else 1
    if True not in labels or labels.count(False) < needed:
        raise TinyVError(
            f"{sum(labels)} right and {labels.count(False)} wrong answers reach the judge. "
            f"This takes at least 1 right and {needed} wrong ones. Label more pairs"
            + (f", or allow a false_positive_rate above {false_positive_rate:g}." if needed > 1 else ".")
        )
    threshold = choose_threshold(labels, probabilities, false_positive_rate)
    # The self-test belongs to the new threshold: every later run will take it there.
    if options.verifier_self_test:
        Verifier(**replace(options, verifier_threshold=threshold).keywords()).close()
    return threshold


def choose_threshold(labels: Sequence[bool], probabilities: Sequence[float], false_positive_rate: float) -> float:
    """The threshold that accepts the most right answers within the rate, and then the fewest wrong ones."""
    rows = list(zip(labels, probabilities, strict=True))
    wrong = sorted((probability for label, probability in rows if not label), reverse=True)
    first_too_many = wrong[min(math.floor(false_positive_rate * len(wrong) + 1e-9), len(wrong) - 1)]
    accepted = [probability for label, probability in rows if label and probability > first_too_many]
    if not accepted:
        raise TinyVError(
            f"At a false-positive rate of {false_positive_rate:g} this judge accepts no right answer. "
            "Allow a higher rate, or train a better judge. A judge that gives no probabilities can't be calibrated."
        )
    lowest_right = min(accepted)
    highest_rejected = next(probability for probability in wrong if probability < lowest_right)
    # Halfway, so that another back end's rounding moves neither of them across.
    return max((lowest_right + highest_rejected) / 2, math.nextafter(highest_rejected, 1))


def store(threshold: float, judged: Sequence[Judged], folder: Path, asked_rate: float) -> None:
    card, _ = find_card(str(folder), ask_hub=False)
    scores = LabelScores.of([row.label for row in judged], [row.probability for row in judged], threshold)
    record = {
        "asked_false_positive_rate": asked_rate,
        "false_positive_rate": scores.false_positive_rate,
        "recall": scores.recall,
        "pairs": scores.correct + scores.wrong,
    }
    replace(card, threshold=threshold).save(folder, calibration=record)


def store_in_card(threshold: float, card: Path | None, path: Path) -> bool:
    """Write `card` to `path` with only that line changed, so that its comments stay. False if that can't be done."""
    before, text = (read_yaml(card), card.read_bytes()) if card else ({}, b"# Chosen by tinyv judge calibrate.\n")
    line = f"threshold: {threshold!r}".encode()
    text, found = re.subn(rb"(?m)^(\xef\xbb\xbf)?threshold *: *[^\s#]+", lambda match: (match[1] or b"") + line, text)
    draft = path.resolve().with_name(f".{path.name}.partial")
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(text if found else text + b"\n" * (not text.endswith(b"\n")) + line + b"\n")
        if read_yaml(draft) != before | {"threshold": repr(threshold)}:
            return False
        draft.replace(path.resolve())
    except (TinyVError, OSError):
        return False
    finally:
        draft.unlink(missing_ok=True)
    return True

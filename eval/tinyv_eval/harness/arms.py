"""The evaluations behind `tinyv table`, and whether they may stand in one table."""

import argparse
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from tinyv.records.folders import curve_folders, kind_of
from tinyv.runtime.storage import digest
from tinyv.types import TinyVError
from tinyv_eval.harness.comparison import Evaluation
from tinyv_eval.harness.folder import read_samples
from tinyv_eval.provenance import PROMPT, SAMPLING, in_words
from tinyv_eval.stats.seeds import SeedTables
from tinyv_eval.stats.tables import Block, settings_in_words

# These come with a model, so they may be what sets an arm apart.
PROMPTING = (*PROMPT, "chat_template_sha256")
ENGINE = ("backend", "dtype", "context", "stop_token_ids")
_BOTH = "{} is {} and {}"
_CHECKPOINT = re.compile(r"checkpoint-(\d+)")


class Seed(Evaluation):
    """Of a curve, the last point, which must be finished."""

    def __init__(self, given: Path) -> None:
        points = curve_folders(given)
        super().__init__(points[max(points)] if points else given)
        self.ends_a_curve = bool(points)
        self.responses = digest(sorted(digest(each.sample_key, each.response) for each in read_samples(self.folder)))
        point, model = _CHECKPOINT.fullmatch(self.folder.name), Path(self.saved.model.folder or "")
        self.step = int(point[1]) if point else self.saved.model.step
        own_run = str(model.parent) if _CHECKPOINT.fullmatch(model.name) else self.saved.model.folder
        self.run = self.saved.run or own_run


def add_arm_flag(parser: argparse.ArgumentParser, required: bool = False) -> None:
    parser.add_argument(
        "--arm",
        action="append",
        nargs="+",
        required=required,
        metavar=("NAME", "DIR"),
        help="An arm's name, and a folder for each of its seeds. The first arm is the baseline.",
    )


def named_folders(arms: Sequence[Sequence[str]]) -> dict[str, list[Path]]:
    """From the words after each --arm."""
    named: dict[str, list[Path]] = {}
    for name, *given in arms:
        folders = [Path(folder).expanduser() for folder in given]
        if not name.strip() or not name.isprintable():
            raise TinyVError(f"An arm's name must be one line of text, and is {name!r}.")
        is_folder = os.path.isdir(name) and kind_of(Path(name))
        if is_folder and not any(folder.resolve().is_relative_to(Path(name).resolve()) for folder in folders):
            raise TinyVError(f"--arm takes the arm's name first, and {name} is the folder of an evaluation or a run.")
        if not folders:
            raise TinyVError(f"--arm takes a name and then a folder for each seed, and got only {name!r}.")
        if name in named:
            raise TinyVError(f"Two arms are named {name!r}. Give all the seeds of an arm after one --arm.")
        named[name] = folders
    return named


def arm_tables(arms: Mapping[str, Sequence[Path]]) -> tuple[list[Block], str]:
    """The tables between their caption and what their reader should be told, and their numbers as CSV."""
    seeds = {name: list(map(Seed, folders)) for name, folders in arms.items()}
    notes: dict[tuple[str, str, str], str] = {}
    listed = [(name, seed) for name, arm in seeds.items() for seed in arm]
    for (name_a, a), (name_b, b) in combinations(listed, 2):
        _check_comparable(a, b)
        if name_a == name_b:
            _check_seeds(name_a, a, b)
        for subject, note in _notes(a, b, same_arm=name_a == name_b):
            notes.setdefault((subject, name_a, name_b), note)
    first = listed[0][1]
    problems = {name: [seed.problems for seed in arm] for name, arm in seeds.items()}
    tables = SeedTables(problems, first.judged, first.saved.generation.samples)
    ungraded = (note for _, seed in listed for note in seed.ungraded_notes())
    return [_caption(seeds), *tables.blocks(), *notes.values(), *ungraded], tables.csv()


def _caption(arms: Mapping[str, Sequence[Seed]]) -> str:
    # The decoy check is named only if every seed had it.
    shown = min(
        (seed for arm in arms.values() for seed in arm), key=lambda seed: seed.saved.grader.options.verifier_decoy_check
    )
    sizes = ", ".join(f"{len(problems)} of {name}" for name, problems in shown.problems.items())
    steps = {name: sorted({seed.step for seed in seeds if seed.step is not None}) for name, seeds in arms.items()}
    listed = "; ".join(f"{', '.join(map(str, found))} for {name}" for name, found in steps.items() if found)
    return (
        "Accuracy in percent, as the mean ± standard deviation over seeds. Differences have 95% intervals for seeds "
        f"and problems.\nProblems: {sizes}. Settings: {settings_in_words(shown.results, of_one_model=False)}."
        + (f" Steps: {listed}." if listed else "")
    )


def _check_comparable(a: Seed, b: Seed) -> None:
    if a.folder.samefile(b.folder):
        raise TinyVError(f"{b.folder} is given twice, and can count only once.")
    _refuse(a, b, "sampled", a.saved.generation_differences(b.saved, SAMPLING), "Evaluate them with the same settings.")
    _refuse(a, b, "graded", a.unlike_grading(b), "Grade them alike with `tinyv regrade`.")
    advice = "Evaluate them with the same --benchmarks and --limit."
    if a.problems.keys() != b.problems.keys():
        raise TinyVError(
            f"{a.folder} has the benchmarks {' '.join(a.problems)}, and {b.folder} has {' '.join(b.problems)}. {advice}"
        )
    for name, problems in a.problems.items():
        if problems.keys() != b.problems[name].keys():
            raise TinyVError(
                f"{name} has {len(problems)} problems in {a.folder} and {len(b.problems[name])} in {b.folder}, of "
                f"which {len({*problems} & {*b.problems[name]})} have the same question and reference. {advice}"
            )


def _check_seeds(arm: str, a: Seed, b: Seed) -> None:
    _refuse(
        a, b, "prompted", a.saved.generation_differences(b.saved, PROMPTING), f"They can't both be seeds of {arm!r}."
    )
    both = f"{a.folder} and {b.folder}"
    if _same_weights(a, b) and a.saved.generation.seed == b.saved.generation.seed:
        raise TinyVError(f"{both} are one model with one sampling seed, so they are not two seeds of {arm!r}.")
    if a.step == b.step:
        return
    if a.run and a.run == b.run:
        raise TinyVError(f"{both} are two checkpoints of the run {a.run}, so they are not two seeds of {arm!r}.")
    if a.ends_a_curve or b.ends_a_curve:
        raise TinyVError(
            f"The seeds of {arm!r} end at different steps: {both}. Finish the shorter one, or name each seed's "
            "checkpoint-N folder."
        )


def _notes(a: Seed, b: Seed, same_arm: bool) -> Iterator[tuple[str, str]]:
    """Each with its subject, so that it is said once and not for every pair of seeds."""
    both = f"{a.folder} and {b.folder}"
    found = a.saved.generation_differences(b.saved, (*PROMPTING, *ENGINE))
    for subject, words in (*zip(found, in_words(found, _BOTH), strict=True), *a.hidden_differences(b)):
        yield subject, f"Between {both}, {words}."
    for name, data in a.saved.data.items():
        if data != b.saved.data[name] and "instruction" not in found:
            yield name, f"Between {both}, the problems of {name} differ in order, id or the wording around them."
    if not found and a.saved.data == b.saved.data and a.saved.first_prompt != b.saved.first_prompt:
        yield "first_prompt", f"Between {both}, first_prompt in settings.json differs, as with a date in the template."
    if same_arm and _same_weights(a, b):
        yield "weights", f"In {both} the weights are the same, so their spread is that of sampling, not of training."
    elif a.responses == b.responses:
        yield "responses", f"In {both} every response is the same. Check that they are of different models."


def _same_weights(a: Seed, b: Seed) -> bool:
    return bool(a.saved.model.weights) and a.saved.model.weights == b.saved.model.weights


def _refuse(a: Seed, b: Seed, done: str, differences: Mapping[str, tuple[Any, Any]], advice: str) -> None:
    if differences:
        lines = [f"{a.folder} and {b.folder} were not {done} alike:", *in_words(differences, _BOTH)]
        raise TinyVError("\n  ".join(lines) + f"\n{advice}")

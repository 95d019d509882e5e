"""The evaluations behind `tinyv table`, and whether they may stand in one table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, Self

import numpy as np

from tinyv.options import VerifierOptions
from tinyv.runtime.declarations import defaults
from tinyv.runtime.storage import digest
from tinyv.types import TinyVError
from tinyv_eval.harness.folder import SAMPLES_FILE, curve_folders, read_results, read_samples
from tinyv_eval.harness.provenance import DECODING, JUDGE
from tinyv_eval.settings import EvalOptions
from tinyv_eval.stats.scores import tally
from tinyv_eval.stats.seeds import MEASURES, Shares
from tinyv_eval.stats.tables import one_line

# The limit shows in the problems themselves.
SAMPLING = tuple(name for name in DECODING if name != "limit")
# These come with a model, so they may be what sets an arm apart.
PROMPT = (
    *("instruction", "system_prompt", "prompt_template", "stop_strings", "chat_template_kwargs"),
    *("chat_template_sha256", "verifier_prompt_opens_reasoning"),
)
ENGINE = ("backend", "dtype", "context", "stop_token_ids")


@dataclass(frozen=True)
class Seed:
    """One evaluation. `problems` has a digest of each problem, in the order of `shares`."""

    folder: Path
    ends_a_curve: bool
    results: dict[str, Any]
    problems: dict[str, list[str]]
    shares: Shares
    responses: str

    @classmethod
    def read(cls, given: Path) -> Self:
        points = curve_folders(given)
        folder = points[max(points)] if points else given
        results, tallies = read_results(folder), tally(read_samples(folder))
        problems, shares = {}, {}
        for name, scores in results["benchmarks"].items():
            # By content, since ids are often only positions in a file.
            found = sorted(tallies.get(name, {}).values(), key=lambda each: (each.question, each.reference))
            if sum(each.samples for each in found) != scores["samples"]:
                raise TinyVError(
                    f"{folder / SAMPLES_FILE} lacks samples of {name}. Copy the whole folder, or run its "
                    "`tinyv eval` command again."
                )
            problems[name] = [digest(each.question, each.reference) for each in found]
            shares[name] = {measure: np.array([each.share(measure) for each in found]) for measure in MEASURES}
        responses = digest(sorted(digest(sample.key, sample.response) for sample in read_samples(folder)))
        return cls(folder, bool(points), results, problems, shares, responses)

    @property
    def step(self) -> int | None:
        number = re.fullmatch(r"checkpoint-(\d+)", self.folder.name)
        return int(number[1]) if number else self.results["model"].get("step")

    @property
    def run(self) -> str | None:
        model = Path(self.results["model"].get("folder") or "")
        is_checkpoint = re.fullmatch(r"checkpoint-\d+", model.name)
        return self.results.get("run") or (str(model.parent) if is_checkpoint else self.results["model"].get("folder"))

    @property
    def settings(self) -> dict[str, Any]:
        """An option that a folder lacks was added later, and had its default."""
        results = self.results
        recorded = results["generation"] | results["grading"] | {"threshold": results.get("threshold")}
        return defaults(EvalOptions, VerifierOptions) | recorded


def read_arms(arms: Sequence[tuple[str, Sequence[Path]]]) -> tuple[dict[str, list[Seed]], list[str]]:
    """Each arm's seeds, and what a reader of their table should be told."""
    _check_names(arms)
    seeds = {name: list(map(Seed.read, folders)) for name, folders in arms}
    notes: dict[tuple[str, str, str], str] = {}
    listed = [(name, seed) for name, arm in seeds.items() for seed in arm]
    for (name_a, a), (name_b, b) in combinations(listed, 2):
        _check_comparable(a, b)
        if name_a == name_b:
            _check_seeds(name_a, a, b)
        for subject, note in _notes(a, b, same_arm=name_a == name_b):
            notes.setdefault((subject, name_a, name_b), note)
    return seeds, [*notes.values(), *(note for _, seed in listed for note in _ungraded(seed))]


def _check_names(arms: Sequence[tuple[str, Sequence[Path]]]) -> None:
    names = [name for name, _ in arms]
    for name, folders in arms:
        if not name.strip() or not name.isprintable():
            raise TinyVError(f"An arm's name must be one line of text, and is {name!r}.")
        if not folders:
            raise TinyVError(f"--arm takes a name and then a folder for each seed, and got only {name!r}.")
        if names.count(name) > 1:
            raise TinyVError(f"Two arms are named {name!r}. Give all the seeds of an arm after one --arm.")


def _check_comparable(a: Seed, b: Seed) -> None:
    if a.folder.samefile(b.folder):
        raise TinyVError(f"{b.folder} is given twice, and can count only once.")
    _refuse(a, b, "sampled", _differences(a, b, SAMPLING), "Evaluate them with the same settings.")
    _refuse(a, b, "graded", _differences(a, b, _grading_names(a, b)), "Grade them alike with `tinyv regrade`.")
    advice = "Evaluate them with the same --benchmarks and --limit."
    if a.problems.keys() != b.problems.keys():
        raise TinyVError(
            f"{a.folder} has the benchmarks {' '.join(a.problems)}, and {b.folder} has {' '.join(b.problems)}. {advice}"
        )
    for name, problems in a.problems.items():
        if problems != b.problems[name]:
            raise TinyVError(
                f"{name} has {len(problems)} problems in {a.folder} and {len(b.problems[name])} in {b.folder}, of "
                f"which {len({*problems} & {*b.problems[name]})} have the same question and reference. {advice}"
            )


def _grading_names(a: Seed, b: Seed) -> list[str]:
    first, second = a.results["grading"], b.results["grading"]
    if first["verifier_setup"] != second["verifier_setup"]:
        return ["verifier_setup", "verifier_rule"]
    ignored = {*PROMPT, "verifier_threshold"}
    # A judge whose content is known may have moved.
    if JUDGE in first and JUDGE in second:
        ignored |= {"verifier_model", "verifier_url", "verifier_card"} if first[JUDGE] == second[JUDGE] else set()
    elif first.get("judge_weights") and second.get("judge_weights"):
        ignored.add("verifier_model")
    return [name for name in (*(first | second), "threshold") if name not in ignored]


def _check_seeds(arm: str, a: Seed, b: Seed) -> None:
    _refuse(a, b, "prompted", _differences(a, b, PROMPT), f"They can't both be seeds of {arm!r}.")
    both = f"{a.folder} and {b.folder}"
    if _same_weights(a, b) and a.settings["seed"] == b.settings["seed"]:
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
    found = _differences(a, b, (*PROMPT, *ENGINE))
    yield from ((name, f"Between {both}, {words}.") for name, words in found.items())
    for name, data in a.results["data"].items():
        if data != b.results["data"][name] and "instruction" not in found:
            yield name, f"Between {both}, the problems of {name} differ in order, id or the wording around them."
    if not found and a.results["data"] == b.results["data"] and a.results["first_prompt"] != b.results["first_prompt"]:
        yield "first_prompt", f"Between {both}, first_prompt in settings.json differs, as with a date in the template."
    if same_arm and _same_weights(a, b):
        yield "weights", f"In {both} the weights are the same, so their spread is that of sampling, not of training."
    elif a.responses == b.responses:
        yield "responses", f"In {both} every response is the same. Check that they are of different models."


def _ungraded(seed: Seed) -> Iterator[str]:
    if count := seed.results["macro_average"]["ungraded_samples"]:
        yield (
            f"In {seed.folder}, {count} of the samples could not be graded: a score with ≥ is a lower bound, and the "
            "intervals allow for either verdict. Run its `tinyv eval` command again to retry them."
        )


def _same_weights(a: Seed, b: Seed) -> bool:
    weights = a.results["model"]["weights"]
    return bool(weights) and weights == b.results["model"]["weights"]


def _differences(a: Seed, b: Seed, names: Sequence[str]) -> dict[str, str]:
    """A fact that only one of them records is not known to differ."""
    first, second = a.settings, b.settings
    return {
        name: _in_words(name, first[name], second[name])
        for name in names
        if name in first and name in second and first[name] != second[name]
    }


def _in_words(name: str, first: object, second: object) -> str:
    digests = {
        JUDGE: "the judges differ in prompt or weights",
        "judge_weights": "the judges' weights differ",
        "chat_template_sha256": "the chat templates differ",
    }
    return digests.get(name) or f"{name} is {one_line(repr(first), 100)} and {one_line(repr(second), 100)}"


def _refuse(a: Seed, b: Seed, done: str, differences: Mapping[str, str], advice: str) -> None:
    if differences:
        listing = "".join(f"\n  {words}" for words in differences.values())
        raise TinyVError(f"{a.folder} and {b.folder} were not {done} alike:{listing}\n{advice}")

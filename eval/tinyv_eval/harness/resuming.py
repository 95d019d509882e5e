"""Whether a folder is free for an evaluation, or holds the same one and may be carried on."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from tinyv.options import VerifierOptions
from tinyv.records.folders import JOURNAL_FILE, RESULTS_FILE, SAMPLES_FILE, SETTINGS_FILE, curve_folders, kind_of
from tinyv.runtime.run_folder import checkpoints
from tinyv.types import TinyVError
from tinyv_eval.engines.policy import ADAPTER_FILE
from tinyv_eval.harness.folder import has_generations, read_provenance, write_provenance
from tinyv_eval.provenance import SAMPLING, Provenance, in_words
from tinyv_eval.settings import PAPER_MAX_TOKENS, EvalOptions

logger = logging.getLogger(__name__)

_CHANGED = "{} was {}, and is now {}"
# The rest comes with each checkpoint.
_SAME_ON_A_CURVE = (*SAMPLING, "limit", "seed", "backend", "dtype", "system_prompt", "prompt_template", "stop_strings")
_WRITTEN = (RESULTS_FILE, SAMPLES_FILE, JOURNAL_FILE)


def check_folder(out: Path, steps: Collection[int]) -> None:
    """`steps` are those of a run, whose evaluation is a curve."""
    has_one, points = (out / SETTINGS_FILE).is_file(), curve_folders(out)
    is_new = not (has_one or points)
    models = (path / name for path in [out, *checkpoints(out).values()] for name in ("config.json", ADAPTER_FILE))
    if any(map(Path.exists, models)) or (is_new and kind_of(out)):
        raise TinyVError(
            f"{out} holds a model, a run or an audit. Give the evaluation a folder of its own, such as {out / 'eval'}."
        )
    if is_new and (foreign := [name for name in _WRITTEN if (out / name).exists()]):
        raise TinyVError(f"{out} has a {foreign[0]} that is no part of an evaluation. Choose another folder.")
    if has_one if steps else points:
        raise TinyVError(f"{out} holds the evaluation of {'one model' if steps else 'a run'}. Choose another folder.")
    # A run deletes its earliest checkpoints, so a later point is from before it was rewound or begun again.
    if points and max(points) > max(steps):
        raise TinyVError(
            f"The curve in {out} goes on to step {max(points)}, but the run ends at step {max(steps)}. "
            "Choose another folder."
        )


def as_begun(out: Path, options: EvalOptions, grading: VerifierOptions) -> tuple[EvalOptions, VerifierOptions]:
    """The same command carries on as the folder began, though a default has changed since."""
    begun = next(filter(has_generations, [out, *curve_folders(out).values()]), None)
    if begun is None:
        return options, grading
    saved = read_provenance(begun)
    for name, value in saved.grader.predates.items():
        logger.warning("%s was begun before there was a %s, and keeps it %s. See `tinyv regrade`.", out, name, value)
    # Until 0.3.0 this was the default for a run's models too.
    if saved.generation.max_tokens == PAPER_MAX_TOKENS:
        options = replace(options, max_tokens=options.max_tokens or PAPER_MAX_TOKENS)
    return options, replace(grading, **saved.grader.predates)


def claim(out: Path, wanted: Provenance) -> None:
    """A folder without a generation is free, so that a mistyped option can simply be corrected."""
    is_begun = has_generations(out)
    others = [each for each in curve_folders(out.parent).values() if each != out] if wanted.run else []
    for point in map(read_provenance, filter(has_generations, others)):
        # A run that has moved is known by the weights of a checkpoint that was evaluated before.
        if point.run != wanted.run and not is_begun:
            raise TinyVError(f"{out.parent} holds the curve of another run, with {point.model.name}.")
        _check_same(out.parent, point, wanted, _SAME_ON_A_CURVE)
    if not is_begun:
        for name in _WRITTEN:
            (out / name).unlink(missing_ok=True)
        write_provenance(out, wanted)
        return
    saved = read_provenance(out)
    _check_same(out, saved, wanted)
    learnt = replace(
        saved,
        run=wanted.run or saved.run,
        data_sources=wanted.data_sources or saved.data_sources,
        opens_reasoning=saved.opens_reasoning if wanted.opens_reasoning is None else wanted.opens_reasoning,
    )
    if learnt != saved:
        write_provenance(out, learnt)


def warn_of_drift(out: Path, wanted: Provenance) -> None:
    saved = read_provenance(out)
    if not saved.versions.items() <= wanted.versions.items():
        logger.warning("%s was begun with other library versions, which are the ones it records.", out)
    if saved.first_prompt != wanted.first_prompt:
        logger.warning("%s was begun with a prompt that now reads otherwise, such as in its date.", out)


def _check_same(folder: Path, saved: Provenance, wanted: Provenance, only: Iterable[str] = ()) -> None:
    """With `only`, the models may differ, and their generation in all else."""
    old, new = saved.model, wanted.model
    found = in_words(saved.generation_differences(wanted, only), _CHANGED)
    if not only and (old.weights or old.name) != (new.weights or new.name):
        renamed = _CHANGED.format("model", repr(old.name), repr(new.name))
        found.insert(0, f"the weights of {old.name} are others" if old.name == new.name else renamed)
    if saved.data.keys() != wanted.data.keys():
        found.append(_CHANGED.format("benchmarks", " ".join(saved.data), " ".join(wanted.data)))
    else:
        changed = (name for name in saved.data if saved.data[name] != wanted.data[name])
        found += [f"the prompts or references of {name} are others" for name in changed]
    advice = "Choose another folder, or give the same settings."
    advice = advice if found else "To grade its generations in another way, use `tinyv regrade`."
    if found := found + in_words(saved.grader.differences(wanted.grader), _CHANGED):
        raise TinyVError("\n  ".join([f"{folder} was made with other settings:", *found]) + f"\n{advice}")

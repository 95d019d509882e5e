"""`evaluate`: generate what is missing from a folder, grade it, and score all that the folder holds."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tinyv import TinyVError, Verifier
from tinyv.data.copies import first_problems
from tinyv.data.problems import Problem
from tinyv.options import VerifierOptions
from tinyv.prompting import Prompting
from tinyv.runtime.declarations import from_keywords
from tinyv.runtime.run_folder import checkpoints
from tinyv.runtime.storage import locked, write_document
from tinyv_eval.engines.jobs import Model, Request
from tinyv_eval.engines.policy import ADAPTER_FILE
from tinyv_eval.engines.run_models import best_step, run_models
from tinyv_eval.harness.benchmarks import benchmark_keys, load_benchmarks
from tinyv_eval.harness.folder import (
    JOURNAL_FILE,
    RESULTS_FILE,
    SAMPLES_FILE,
    SETTINGS_FILE,
    curve_folders,
    prepare_to_resume,
    read_settings,
    saved_generations,
)
from tinyv_eval.harness.provenance import DECODING, check_same, describe, judge_facts
from tinyv_eval.harness.recorder import Recorder
from tinyv_eval.harness.results import write_curve, write_results
from tinyv_eval.samples import Key, Sample
from tinyv_eval.settings import EvalOptions

logger = logging.getLogger(__name__)

MODEL_FILES = ("config.json", ADAPTER_FILE)

Benchmarks = Mapping[str, Sequence[Problem]]


def evaluate(
    model: str | Path | None, benchmarks: Sequence[str] | Benchmarks, out: str | Path, **options: Any
) -> dict[str, Any]:
    """Do what `tinyv eval` does, and return what results.json holds.

    Args:
        model: A hub id or a folder. It may be None with the `url` of a server that has only one.
        benchmarks: Names, or problems by name.
        out: The evaluation's folder. What it holds is not generated again.
        options: The command's flags.
    """
    settings, grading = from_keywords(options, EvalOptions, VerifierOptions)
    grading.check_verifier_options()
    if not isinstance(benchmarks, Mapping):
        benchmark_keys(benchmarks)
    if model is None and not settings.url:
        raise TinyVError("Name the model to evaluate, or give the url of its server.")
    name, out = (None if model is None else str(model)), Path(out)
    steps = run_models(Path(name)) if name and not settings.url else {}
    if steps and settings.checkpoints != "all":
        step = max(steps) if settings.checkpoints == "last" else best_step(Path(str(name)), steps)
        name, steps = str(steps[step]), {}
    _check_folder(out, is_curve=bool(steps))
    with ExitStack() as stack:
        # Started only if there is something to grade, and once for a whole curve.
        verifier = cache(lambda: stack.enter_context(Verifier(**grading.keywords())))
        harness = _Harness(benchmarks, settings, grading, verifier)
        return harness.curve(Path(str(name)), steps, out) if steps else harness.single(name, out)


class _Harness:
    def __init__(
        self,
        benchmarks: Sequence[str] | Benchmarks,
        options: EvalOptions,
        grading: VerifierOptions,
        verifier: Callable[[], Verifier],
    ) -> None:
        self._benchmarks = cache(lambda instruction: _load(benchmarks, instruction, options))
        self._options = options
        self._grading = grading
        self._verifier = verifier
        self._prompts_shown = False

    def curve(self, run: Path, steps: dict[int, Path], out: Path) -> dict[str, Any]:
        for step, path in steps.items():
            logger.info("Step %d of %s", step, ", ".join(map(str, steps)))
            self.single(str(path), out / f"checkpoint-{step}", run)
            results = write_curve(out)
        return results

    def single(self, name: str | None, out: Path, run: Path | None = None) -> dict[str, Any]:
        model = _open_model(name, self._options)
        benchmarks = self._benchmarks(model.policy.prompting.instruction)
        settings = describe(model, benchmarks, self._options, self._grading)
        if run:
            settings["run"] = str(run.resolve())
            _check_curve(out, settings)
        with locked(out):
            settings = _claim(out, settings)
            graded, waiting = prepare_to_resume(out)
            total = self._options.samples * sum(map(len, benchmarks.values()))
            if graded or waiting:
                logger.info("%s has %d of %d generations already.", out, len(graded) + len(waiting), total)
            if len(graded) < total:
                (out / RESULTS_FILE).unlink(missing_ok=True)
                _note_judge(out, settings, self._verifier())
                with Recorder(out, self._verifier(), len(waiting)) as recorder:
                    self._generate(model, benchmarks, graded | waiting, recorder)
            (out / JOURNAL_FILE).unlink()
            return write_results(out)

    def _generate(self, model: Model, benchmarks: Benchmarks, saved: set[Key], recorder: Recorder) -> None:
        samples, seed = self._options.samples, self._options.seed
        wanted = list(_numbered(benchmarks, samples))
        requests = [
            Request(problem, _seed(seed, problem, number), (name, str(problem.id), number) not in saved)
            for name, problem, number in wanted
        ]
        logger.info("Policy: %s", model.description)
        self._show_prompts(model, benchmarks)
        with (
            tqdm(desc="Generating", total=len(requests), initial=len(saved), unit="sample", mininterval=1) as progress,
            closing(model.complete(requests)) as completions,
        ):
            for position, completion in completions if len(saved) < len(requests) else []:
                recorder.add(Sample.of(*wanted[position], completion))
                progress.update()
        while not recorder.finish(seconds=10):
            logger.info("%d samples are still to be graded.", recorder.backlog)

    def _show_prompts(self, model: Model, benchmarks: Benchmarks) -> None:
        """Once for a curve, whose points share their prompt."""
        if self._prompts_shown:
            return
        self._prompts_shown = True
        logger.info("The first prompt:\n%s", model.prompt_text(next(iter(benchmarks.values()))[0]))
        if frames := model.policy.training_frames:
            for sentence in model.policy.prompting.unlike_training(benchmarks, frames):
                logger.warning("%s", sentence)


def _numbered(benchmarks: Benchmarks, samples: int) -> Iterator[tuple[str, Problem, int]]:
    """Each copy of a problem brings `samples` more samples of it."""
    for name, problems in benchmarks.items():
        numbers: defaultdict[str, Iterator[int]] = defaultdict(count)
        for problem in problems:
            yield from ((name, problem, next(numbers[problem.id])) for _ in range(samples))


def _open_model(name: str | None, options: EvalOptions) -> Model:
    if options.url:
        from tinyv_eval.engines.server import ServedModel

        return ServedModel(name, options)
    from tinyv_eval.engines.local import LocalModel

    return LocalModel(str(name), options)


def _load(benchmarks: Sequence[str] | Benchmarks, instruction: str, options: EvalOptions) -> Benchmarks:
    if not isinstance(benchmarks, Mapping):
        names = {"question_column": options.question_column, "reference_column": options.reference_column}
        names |= {"split": options.split, "config": options.dataset_config}
        return load_benchmarks(benchmarks, limit=options.limit, instruction=instruction, **names)
    for name, problems in (benchmarks or {"benchmarks": []}).items():
        by_id = {problem.id: problem for problem in problems}
        if not problems or any(problem != by_id[problem.id] for problem in problems):
            raise TinyVError(f"{name} must have at least one problem, and an id of its own for each.")
    instructed = Prompting(instruction).instructed
    return {
        name: list(map(instructed, first_problems(problems, options.limit))) for name, problems in benchmarks.items()
    }


def _seed(seed: int, problem: Problem, number: int) -> int:
    """The same wherever the sample comes in the run. 31 bits, which every server takes."""
    content = json.dumps([seed, problem.id, problem.question, number]).encode()
    return int.from_bytes(hashlib.blake2b(content, digest_size=4).digest()) >> 1


def _check_folder(out: Path, is_curve: bool) -> None:
    if any((path / name).exists() for path in [out, *checkpoints(out).values()] for name in MODEL_FILES):
        raise TinyVError(f"{out} holds a model. Give the evaluation a folder of its own, such as {out / 'eval'}.")
    has_one, has_curve = (out / SETTINGS_FILE).is_file(), bool(curve_folders(out))
    if has_one if is_curve else has_curve:
        raise TinyVError(
            f"{out} holds the evaluation of {'one model' if is_curve else 'a run'}. Choose another folder."
        )
    foreign = [name for name in (RESULTS_FILE, SAMPLES_FILE, JOURNAL_FILE) if (out / name).exists()]
    if foreign and not (has_one or has_curve):
        raise TinyVError(f"{out} has a {foreign[0]} that is no part of an evaluation. Choose another folder.")


def _has_generations(folder: Path) -> bool:
    return any(sample.generated for sample in saved_generations(folder))


def _check_curve(out: Path, settings: dict[str, Any]) -> None:
    """The points of a curve come from one run, and differ in nothing that the user chose."""
    for point in filter(_has_generations, curve_folders(out.parent).values()):
        saved = read_settings(point)
        # A run that has moved is known by the weights of a checkpoint that was evaluated before.
        if saved.get("run") != settings["run"] and not _has_generations(out):
            raise TinyVError(f"{out.parent} holds the curve of another run, with {saved['model']['name']}.")
        chosen = {*DECODING, "seed", "backend", "dtype", "system_prompt", "prompt_template", "stop_strings"}
        old, new = (
            each | {"generation": {name: value for name, value in each["generation"].items() if name in chosen}}
            for each in (saved, settings)
        )
        check_same(out.parent, old, new, parts=["generation"])


def _claim(out: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """A folder without a generation is free, so that a mistyped option can simply be corrected."""
    saved = read_settings(out) if (out / SETTINGS_FILE).exists() else None
    if not (saved and _has_generations(out)):
        for name in (RESULTS_FILE, SAMPLES_FILE, JOURNAL_FILE):
            (out / name).unlink(missing_ok=True)
        write_document(out / SETTINGS_FILE, settings)
        return settings
    check_same(out, saved, settings)
    if not saved["versions"].items() <= settings["versions"].items():
        logger.warning("%s was begun with other library versions, which are the ones it records.", out)
    if saved["first_prompt"] != settings["first_prompt"] and not (out / RESULTS_FILE).exists():
        logger.warning("%s was begun with a prompt that now reads otherwise, such as in its date.", out)
    if saved.get("run") != settings.get("run") and "run" in settings:
        write_document(out / SETTINGS_FILE, saved := saved | {"run": settings["run"]})
    return saved


def _note_judge(out: Path, saved: dict[str, Any], verifier: Verifier) -> None:
    """Which judge it is, and its own threshold, are known only once it has started. Both may have changed since."""
    settings = saved | {"grading": saved["grading"] | judge_facts(verifier), "threshold": verifier.threshold}
    check_same(out, saved, settings)
    if "run" in settings:
        _check_curve(out, settings)
    if saved.get("threshold", verifier.threshold) != verifier.threshold:
        raise TinyVError(
            f"{out} was graded at the threshold {saved['threshold']}, and the judge's is now {verifier.threshold}. "
            "Use `tinyv regrade` on it first."
        )
    write_document(out / SETTINGS_FILE, settings)

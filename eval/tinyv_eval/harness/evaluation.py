"""`evaluate`: generate what is missing from a folder, grade it, and score all that the folder holds."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any

from tqdm import tqdm

from tinyv import TinyVError, Verifier
from tinyv.data.problems import Problem
from tinyv.options import VerifierOptions
from tinyv.records.folders import JOURNAL_FILE, RESULTS_FILE, curve_folders
from tinyv.records.log import append_log
from tinyv.records.reading import saved_generations
from tinyv.records.record import REQUEST_FAILED
from tinyv.runtime.declarations import from_keywords
from tinyv.runtime.engines import library_versions
from tinyv.runtime.storage import locked
from tinyv_eval.engines.policy import Policy, Request, trained_length
from tinyv_eval.engines.run_models import best_step, run_models
from tinyv_eval.harness.benchmarks import benchmark_sources, data_facts, load_benchmarks
from tinyv_eval.harness.folder import is_finished, read_provenance, write_curve, write_results
from tinyv_eval.harness.reasoning import kinds_still_reasoning
from tinyv_eval.harness.regrading import grade_folder, saving_judgements
from tinyv_eval.harness.replay import Replay
from tinyv_eval.harness.resuming import as_begun, check_folder, claim, warn_of_drift
from tinyv_eval.provenance import Grader, Provenance
from tinyv_eval.samples import sample_of
from tinyv_eval.settings import EvalOptions

logger = logging.getLogger(__name__)

Benchmarks = Mapping[str, Sequence[Problem]]


def evaluate(model: str | Path | None, benchmarks: Sequence[str], out: str | Path, **options: Any) -> dict[str, Any]:
    """Do what `tinyv eval` does, and return what results.json holds.

    Args:
        model: A hub id or a folder. It may be None with the `url` of a server that has only one.
        benchmarks: As `load_benchmarks` takes them.
        out: The evaluation's folder. What it holds is not generated again.
        options: The command's flags.
    """
    settings, grading = from_keywords(options, EvalOptions, VerifierOptions)
    grading.check_verifier_options()
    if model is None and not settings.url:
        raise TinyVError("Name the model to evaluate, or give the url of its server.")
    name, out = (None if model is None else str(model)), Path(out)
    steps = run_models(Path(name)) if name and not settings.url else {}
    if steps and settings.checkpoints != "all":
        step = max(steps) if settings.checkpoints == "last" else best_step(Path(str(name)), steps)
        name, steps = str(steps[step]), {}
    check_folder(out, steps)
    settings, grading = as_begun(out, settings, grading)
    if steps and not settings.max_tokens:
        settings = replace(settings, max_tokens=trained_length(steps[max(steps)]))
    with _Harness(benchmarks, settings, grading) as harness:
        return harness.curve(Path(str(name)), steps, out) if steps else harness.single(name, out)


class _Harness(ExitStack):
    def __init__(self, benchmarks: Sequence[str], options: EvalOptions, grading: VerifierOptions) -> None:
        super().__init__()
        reading: dict[str, Any] = {"split": options.split, "config": options.dataset_config}
        reading |= {"question_column": options.question_column, "reference_column": options.reference_column}
        self._benchmarks = cache(partial(load_benchmarks, benchmarks, limit=options.limit, **reading))
        self._sources = benchmark_sources(benchmarks, **reading)
        self._options, self._grading = options, grading
        self._prompts_shown = False

    @cached_property
    def _verifier(self) -> Verifier:
        """Started only if there is something to grade, and once for a whole curve."""
        return self.enter_context(Verifier(**self._grading.keywords()))

    def curve(self, run: Path, steps: dict[int, Path], out: Path) -> dict[str, Any]:
        for step, path in steps.items():
            logger.info("Step %d of %s", step, ", ".join(map(str, steps)))
            self.single(str(path), out / f"checkpoint-{step}", str(run.resolve()))
            results = write_curve(out)
        return results

    def single(self, name: str | None, out: Path, run: str | None = None) -> dict[str, Any]:
        model = _open_model(name, self._options)
        benchmarks = self._benchmarks(instruction=model.prompting.instruction)
        first = next(iter(benchmarks.values()))[0]
        wanted = Provenance(
            model.identity,
            model.generation,
            Grader.of(self._grading),
            data={name: data_facts(problems) for name, problems in benchmarks.items()},
            first_prompt=model.prompt_text(first),
            versions=library_versions(),
            data_sources=self._sources,
            run=run,
        )
        with locked(out):
            claim(out, wanted)
            if is_finished(out) and not kinds_still_reasoning(out):
                return write_results(out)
            # Which judge it is, and its own threshold, are known only once it has started.
            grader = wanted.grader.started_as(self._verifier)
            claim(out, replace(wanted, grader=grader, opens_reasoning=model.opens_reasoning(first)))
            warn_of_drift(out, wanted)
            self._generate(model, benchmarks, out)
            # A curve must not hold the verdicts of two releases' rules.
            others = [each for each in curve_folders(out.parent).values() if run and each != out]
            for point in others:
                if read_provenance(point).grader.release != grader.release:
                    self._grade(point, grader)
            return self._grade(out, grader)

    def _grade(self, out: Path, grader: Grader) -> dict[str, Any]:
        before = read_provenance(out).grader
        if is_outdated := before.release != grader.release:
            logger.warning("%s was graded by another release, so all that it holds is graded again.", out)
        with (
            Replay(replace(grader, predates=before.predates), self._verifier) as replay,
            saving_judgements(self._verifier, out),
        ):
            return grade_folder(replay, out, out, is_regrading=is_outdated)

    def _generate(self, model: Policy, benchmarks: Benchmarks, out: Path) -> None:
        saved = {sample.sample_key for sample in saved_generations(out) if sample.finish_reason != REQUEST_FAILED}
        wanted = list(_numbered(benchmarks, self._options.samples))
        requests = [
            Request(problem, _seed(self._options.seed, problem, number), (name, problem.id, number) not in saved)
            for name, problem, number in wanted
        ]
        if len(saved) >= len(requests):
            return
        (out / RESULTS_FILE).unlink(missing_ok=True)
        logger.info("Policy: %s, up to %d tokens", model.description, model.max_tokens)
        self._show_prompts(model, benchmarks)
        with closing(model.complete(requests)) as completions:
            for position, completion in tqdm(completions, "Generating", len(wanted), initial=len(saved), mininterval=1):
                name, problem, number = wanted[position]
                append_log(out / JOURNAL_FILE, [sample_of(name, problem, number, completion)])

    def _show_prompts(self, model: Policy, benchmarks: Benchmarks) -> None:
        """Once for a curve, whose points share their prompt."""
        if self._prompts_shown:
            return
        self._prompts_shown = True
        logger.info("The first prompt:\n%s", model.prompt_text(next(iter(benchmarks.values()))[0]))
        if frames := model.training_frames:
            for sentence in model.prompting.unlike_training(benchmarks, frames):
                logger.warning("%s", sentence)


def _numbered(benchmarks: Benchmarks, samples: int) -> Iterator[tuple[str, Problem, int]]:
    """Each copy of a problem brings `samples` more samples of it."""
    for name, problems in benchmarks.items():
        numbers: defaultdict[str, Iterator[int]] = defaultdict(count)
        for problem in problems:
            yield from ((name, problem, next(numbers[problem.id])) for _ in range(samples))


def _open_model(name: str | None, options: EvalOptions) -> Policy:
    if options.url:
        from tinyv_eval.engines.server import ServedModel

        return ServedModel(name, options)
    from tinyv_eval.engines.local import LocalModel

    return LocalModel(str(name), options)


def _seed(seed: int, problem: Problem, number: int) -> int:
    """The same wherever the sample comes in the run. 31 bits, which every server takes."""
    content = json.dumps([seed, problem.id, problem.question, number]).encode()
    return int.from_bytes(hashlib.blake2b(content, digest_size=4).digest()) >> 1

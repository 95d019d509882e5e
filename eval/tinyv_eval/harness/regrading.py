"""`regrade`: new verdicts for saved responses. The old ones are kept."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from tinyv import TinyVError, Verifier
from tinyv.options import WHEN_ABSENT, VerifierOptions
from tinyv.records import JOURNAL_FILE, RESULTS_FILE, SAMPLES_FILE, append_log, curve_folders, kind_of, read_verdicts
from tinyv.records.folders import VERDICTS_FOLDER, named_folder
from tinyv.runtime.declarations import check_names, declared, defaults
from tinyv.runtime.engines import library_versions
from tinyv.runtime.run_folder import RUN_FILE, run_record
from tinyv.runtime.storage import LOCK_FILE, locked, read_document, write_document
from tinyv.verifier import keeping_judgements
from tinyv_eval.harness.flips import FLIPS_FILE, find_flips
from tinyv_eval.harness.folder import (
    MARKDOWN_FILE,
    read_provenance,
    read_samples,
    set_aside,
    write_curve,
    write_provenance,
    write_results,
)
from tinyv_eval.harness.reasoning import with_openings
from tinyv_eval.harness.replay import NOT_JUDGED, Replay
from tinyv_eval.provenance import Grader
from tinyv_eval.samples import ungraded

logger = logging.getLogger(__name__)

# These are there only while a regrading is unfinished.
UNDER_WAY_FILE, JUDGEMENTS_FILE, DRAFT_FILE = "regrading.json", "regrading.judgements", ".regrading.jsonl"
_NAME_A_JUDGE = {"verifier_model", "verifier_url", "verifier_card"}
_FOR_THE_JUDGE = {each.name for each in declared(VerifierOptions) if each.metadata["for_judge"]} - _NAME_A_JUDGE


def regrade(folder: str | Path, out: str | Path | None = None, **options: Any) -> dict[str, Any]:
    """Do what `tinyv regrade` does. Returns an evaluation's new results, and for anything else the verdicts that flip.

    Args:
        folder: An evaluation, a curve, a run, an audit, or a file that `tinyv verify` wrote.
        out: A new folder. Without it an evaluation is updated and keeps its earlier grading. The others never change.
        options: The `verifier_*` options.
    """
    check_names(options, defaults(VerifierOptions))
    given = {name: value for name, value in options.items() if value is not None}
    source = named_folder(Path(folder).expanduser())
    target = None if out is None or Path(out).resolve() == source.resolve() else Path(out)
    if kind_of(source) is None:
        raise TinyVError(f"{source} is not the folder of an evaluation, a run or an audit, nor a file of verdicts.")
    if target:
        _check_is_free(target, source)
    if kind_of(source) == "evaluation":
        return _regrade_evaluations(source, target, given)
    if out and not target:
        raise TinyVError(f"{source} is never changed. Name another folder as out, or none.")
    before = _grader_of_run(source)
    options_now, asks_judge = _changed(before.options, given), bool(given.keys() & _NAME_A_JUDGE)
    with _replaying(before, options_now, asks_judge, source, target) as replay:
        # Under another threshold alone, no flip should come from a rule that has changed since.
        replay.keeps_rule = bool(given) and given.keys() <= _FOR_THE_JUDGE
        return find_flips(replay, before, source, target)


def _regrade_evaluations(source: Path, out: Path | None, given: dict[str, Any]) -> dict[str, Any]:
    """The verifier is the one that the options describe. If they only adjust a judge, it is the folder's."""
    target = out or source
    points = {path: target / path.name for path in curve_folders(source).values()}
    before = read_provenance([source, *points][-1]).grader
    kept = {"verifier_prompt_opens_reasoning": before.options.verifier_prompt_opens_reasoning}
    asks_judge = VerifierOptions.of(given).uses_judge
    if before.options.uses_judge and not asks_judge and given.keys() & {"verifier_threshold", "verifier_decoy_check"}:
        kept = vars(before.options)
    with _replaying(before, VerifierOptions.of(kept | given), asks_judge, source, target) as replay:
        finished = []
        for point, new_point in (points or {source: target}).items():
            with locked(new_point) if points else nullcontext():
                finished.append(grade_folder(replay, point, new_point, is_regrading=True))
        results = write_curve(target) if points and any(finished) else finished[0]
    if not all(finished):
        raise TinyVError(
            f"What {source} holds is graded again, but generations are missing. "
            f"To finish {target}, run its `tinyv eval` command with these verifier options."
        )
    if count := results["macro_average"]["reasons"].get(NOT_JUDGED):
        logger.warning("%d samples need the judge. To ask it, name it with verifier_model or verifier_url.", count)
    return results


def grade_folder(replay: Replay, source: Path, target: Path, is_regrading: bool) -> dict[str, Any]:
    """Grade all of an evaluation's generations. The results are empty if some are missing."""
    saved = read_provenance(source)
    pairs = replay.of(with_openings(source), saved.grader, saved.sample_count)
    graded = (
        replace(new, verdict=ungraded(new.verdict, NOT_JUDGED)) if replay.lacks_decoy(new.verdict) else new
        for _, new in pairs
    )
    (target / DRAFT_FILE).unlink(missing_ok=True)
    append_log(target / DRAFT_FILE, graded)
    if is_regrading:
        if target == source:
            set_aside(source)
        write_provenance(target, replace(saved, grader=replay.grader, regraded_with=library_versions()))
    (target / RESULTS_FILE).unlink(missing_ok=True)
    (target / DRAFT_FILE).replace(target / SAMPLES_FILE)
    (target / JOURNAL_FILE).unlink(missing_ok=True)
    return write_results(target) if sum(1 for _ in read_samples(target)) == saved.sample_count else {}


@contextmanager
def saving_judgements(verifier: Verifier | None, folder: Path) -> Iterator[None]:
    """So that after a kill none is paid for again."""
    with keeping_judgements(verifier, folder / JUDGEMENTS_FILE) if verifier else nullcontext():
        yield
    (folder / JUDGEMENTS_FILE).unlink(missing_ok=True)


def _grader_of_run(source: Path) -> Grader:
    """A stock trainer's log, an audit and a file don't record the options, and are taken to have the usual ones."""
    recorded = run_record(source) if source.is_dir() else {}
    recorded |= read_document(source / RUN_FILE).get("verifier", {}) if (source / RUN_FILE).is_file() else {}
    options = VerifierOptions.of(WHEN_ABSENT | recorded if recorded else {})
    if not options.verifier_setup:
        is_judged = any(
            each.threshold is not None or each.verdict.decided_by == "judge" for each in read_verdicts(source)
        )
        options.verifier_setup = "addon" if is_judged else "rule_only"
    return Grader(options, fingerprint=recorded.get("judge"))


def _changed(options: VerifierOptions, given: Mapping[str, Any]) -> VerifierOptions:
    """A run's options with the user's over them, and without those that went with what the user has replaced."""
    dependent = {
        "verifier_model": ("verifier_url", "verifier_backend", "verifier_card", "verifier_threshold"),
        "verifier_url": ("verifier_backend",),
        "verifier_rule": ("verifier_tolerance",),
    }
    dropped = {each for name in given if given[name] != getattr(options, name) for each in dependent.get(name, ())}
    if not options.uses_judge and given.keys() & _NAME_A_JUDGE:
        dropped.add("verifier_setup")
    elif not options.uses_judge and (adjusted := given.keys() & _FOR_THE_JUDGE):
        raise TinyVError(f"No judge graded these, so {min(adjusted)} changes nothing. Name one with verifier_model.")
    return VerifierOptions.of({name: each for name, each in vars(options).items() if name not in dropped} | dict(given))


@contextmanager
def _replaying(
    before: Grader, options: VerifierOptions, asks_judge: bool, source: Path, target: Path | None
) -> Iterator[Replay]:
    """A judge that is not asked is `before`'s."""
    options.check_verifier_options()
    with ExitStack() as stack:
        judge = stack.enter_context(Verifier(**options.keywords())) if asks_judge else None
        grader = Grader.of(options).started_as(judge) if judge else Grader.of(options)
        if options.uses_judge and not judge:
            threshold = before.threshold if options.verifier_threshold is None else options.verifier_threshold
            grader = replace(before, options=options, threshold=threshold, release=grader.release, predates={})
        if target:
            stack.enter_context(locked(target))
            if target != source:
                _claim(target, source)
            stack.enter_context(saving_judgements(judge, target))
        yield stack.enter_context(Replay(grader, judge))
        if target:
            (target / UNDER_WAY_FILE).unlink(missing_ok=True)


def _claim(target: Path, source: Path) -> None:
    """An attempt that was killed may have had another verifier, so none of its verdicts stay. Its judgements do."""
    _check_is_free(target, source)
    write_document(target / UNDER_WAY_FILE, {"of": str(source.resolve())})
    shutil.rmtree(target / VERDICTS_FOLDER, ignore_errors=True)
    for folder in (target, *curve_folders(target).values()):
        for name in (RESULTS_FILE, MARKDOWN_FILE, SAMPLES_FILE, FLIPS_FILE):
            (folder / name).unlink(missing_ok=True)


def _check_is_free(target: Path, source: Path) -> None:
    """It is if it holds only what a regrading of the same source left when it was killed."""
    if (target / UNDER_WAY_FILE).is_file():
        if (other := read_document(target / UNDER_WAY_FILE).get("of")) != str(source.resolve()):
            raise TinyVError(f"{target} holds an unfinished regrading of {other}. Choose another folder.")
    elif target.is_file() or any(path.name != LOCK_FILE and path.suffix != ".partial" for path in target.glob("*")):
        raise TinyVError(f"{target} is not empty. Choose another folder for the new grading.")

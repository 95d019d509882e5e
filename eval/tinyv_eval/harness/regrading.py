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
from tinyv.records import read_verdicts
from tinyv.records.folders import JOURNAL_FILE, RESULTS_FILE, SAMPLES_FILE, curve_folders, kind_of, named_folder
from tinyv.records.log import append_log
from tinyv.runtime.declarations import check_names, declared, defaults
from tinyv.runtime.engines import library_versions
from tinyv.runtime.run_folder import RUN_FILE, run_record
from tinyv.runtime.storage import LOCK_FILE, locked, read_document
from tinyv.verifier import keeping_judgements
from tinyv_eval.harness.flips import find_flips
from tinyv_eval.harness.folder import (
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
JUDGEMENTS_FILE, DRAFT_FILE, DRAFT_FOLDER = "regrading.judgements", ".regrading.jsonl", ".regrading"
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
        _check_is_free(target)
    if kind_of(source) == "evaluation":
        return _regrade_evaluations(source, target, given)
    if out and not target:
        raise TinyVError(f"{source} is never changed. Name another folder as out, or none.")
    before = _grader_of_run(source, given)
    options_now, asks_judge = _changed(before.options, given), bool(given.keys() & _NAME_A_JUDGE)
    with (
        _replaying(before, options_now, asks_judge, target) as replay,
        _drafting(target) if target else nullcontext() as draft,
    ):
        # Under another threshold alone, no flip should come from a rule that has changed since.
        replay.keeps_rule = bool(given) and given.keys() <= _FOR_THE_JUDGE
        return find_flips(replay, before, source, draft)


def _regrade_evaluations(source: Path, out: Path | None, given: dict[str, Any]) -> dict[str, Any]:
    """The verifier is the one that the options describe. If they only adjust a judge, it is the folder's."""
    points = list(curve_folders(source).values())
    before = read_provenance([source, *points][-1]).grader
    kept = {"verifier_prompt_opens_reasoning": before.options.verifier_prompt_opens_reasoning}
    asks_judge = VerifierOptions.of(given).uses_judge
    if before.options.uses_judge and not asks_judge and given.keys() & {"verifier_threshold", "verifier_decoy_check"}:
        kept = vars(before.options)
    with (
        _replaying(before, VerifierOptions.of(kept | given), asks_judge, out or source) as replay,
        _drafting(out) if out else nullcontext(source) as target,
    ):
        finished = []
        for point in points or [source]:
            new_point = target / point.relative_to(source)
            with locked(new_point) if points else nullcontext():
                finished.append(grade_folder(replay, point, new_point, is_regrading=True))
        results = write_curve(target) if points and any(finished) else finished[0]
    if not all(finished):
        raise TinyVError(
            f"What {source} holds is graded again, but generations are missing. "
            f"To finish {out or source}, run its `tinyv eval` command with these verifier options."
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
def saving_judgements(verifier: Verifier, folder: Path) -> Iterator[None]:
    """So that after a kill none is paid for again."""
    with keeping_judgements(verifier, folder / JUDGEMENTS_FILE):
        yield
    (folder / JUDGEMENTS_FILE).unlink(missing_ok=True)


def _grader_of_run(source: Path, given: Mapping[str, Any]) -> Grader:
    """A stock trainer's log, an audit and a file don't record the options, and are taken to have the usual ones."""
    recorded = run_record(source) if source.is_dir() else {}
    recorded |= read_document(source / RUN_FILE).get("verifier", {}) if (source / RUN_FILE).is_file() else {}
    options = VerifierOptions.of(WHEN_ABSENT | recorded if recorded else {})
    if not options.verifier_setup:
        seen = {(each.threshold, each.verdict.decided_by, each.verdict.rule) for each in read_verdicts(source)}
        judged = {outcome for _, decided_by, outcome in seen if decided_by == "judge"}
        if judged - {"undecided"} and not (recorded or given.keys() & {"verifier_setup", "verifier_skip_settled"}):
            raise TinyVError(
                f"In {source} the judge saw answers that the rule had settled, so the usual options would flip them. "
                "Give verifier_setup and verifier_skip_settled as they were."
            )
        is_judged = judged or any(threshold is not None for threshold, _, _ in seen)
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
def _replaying(before: Grader, options: VerifierOptions, asks_judge: bool, folder: Path | None) -> Iterator[Replay]:
    """A judge that is not asked is `before`'s."""
    options.check_verifier_options()
    with ExitStack() as stack:
        if folder:
            stack.enter_context(locked(folder))
        grader, judge = Grader.of(options), None
        if asks_judge:
            judge = stack.enter_context(Verifier(**options.keywords()))
            grader = grader.started_as(judge)
            stack.enter_context(saving_judgements(judge, folder) if folder else nullcontext())
        elif options.uses_judge:
            threshold = before.threshold if options.verifier_threshold is None else options.verifier_threshold
            grader = replace(before, options=options, threshold=threshold, release=grader.release, predates={})
        yield stack.enter_context(Replay(grader, judge))


@contextmanager
def _drafting(target: Path) -> Iterator[Path]:
    """A folder whose content moves to `target` when it is complete, so that a part can't pass for the whole."""
    _check_is_free(target)
    draft = target / DRAFT_FOLDER
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    yield draft
    for path in list(draft.iterdir()):
        path.replace(target / path.name)
    draft.rmdir()


def _check_is_free(target: Path) -> None:
    """It is if it holds only what a regrading left when it was killed, in this release or an earlier one."""
    leftovers = (LOCK_FILE, ".regrad", "regrading.")
    if target.is_file() or any(not path.name.startswith(leftovers) for path in target.glob("*")):
        raise TinyVError(f"{target} is not empty. Choose another folder for the new grading.")

"""`audit`: survey the responses, have the auditors label them, and write what they found."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tinyv import JudgeError, TinyVError
from tinyv.data.pairs import PairColumns
from tinyv.options import VerifierOptions
from tinyv.records.folders import ANSWER_FILES, AUDIT_FILE, UNLABELLED_FILE, kind_of
from tinyv.runtime.declarations import COUNT, NOT_NEGATIVE, Options, from_keywords, option
from tinyv.runtime.paid_calls import model_and_url
from tinyv.runtime.storage import digest, locked, read_document, write_document
from tinyv_eval.audit.auditors import Auditor, JudgeAuditor, Teacher
from tinyv_eval.audit.corrections import CORRECTIONS_FILE, Corrections, read_corrections
from tinyv_eval.audit.labelling import CALLS_FILE, Label, Ledger, consult, label_of
from tinyv_eval.audit.pair_files import write_pairs
from tinyv_eval.audit.summary import corrections_summary, summarise
from tinyv_eval.audit.survey import Answer, Survey

logger = logging.getLogger(__name__)

_REWARD_OPTIONS = ("verifier_setup", "verifier_weight", "verifier_skip_settled", "verifier_sources")


@dataclass
class AuditOptions(Options):
    """The audit."""

    judge: list[list[str]] = option(
        [],
        "A judge, run here or served at URL. Repeat it for several. --verifier_model names one too.",
        action="append",
        metavar=("MODEL", "URL"),
    )
    teacher: list[list[str]] = option(
        [],
        "A larger model on an OpenAI-compatible server. Repeat it for several.",
        action="append",
        metavar=("MODEL URL", "KEY_VARIABLE"),
    )
    corrections: list[str] = option(
        [], "Your own labels, such as a sheet from `tinyv review`. They outrank any auditor's.", metavar="FILE"
    )
    check_accepted: int = option(0, "Also check N accepted responses, drawn at random.", NOT_NEGATIVE, metavar="N")
    max_groups: int | None = option(None, "Audit only N groups of responses, drawn at random.", COUNT, metavar="N")
    concurrency: int = option(16, "Requests to a server at one time.", COUNT, metavar="N")
    teacher_max_tokens: int = option(4096, "A teacher's longest reply.", COUNT, metavar="N")


OPTION_KINDS = (AuditOptions, PairColumns, VerifierOptions)


def audit(
    path: str | Path, out: str | Path, *, on_summary: Callable[[dict[str, Any]], object] | None = None, **options: Any
) -> dict[str, Any]:
    """Do what `tinyv audit` does, and return what audit.json holds.

    Args:
        path: A file of responses, or anything that holds verdicts: a run, an evaluation, an audit, a verified file.
        out: The audit's folder. The calls that it has saved are not made again.
        on_summary: Called with the figures once they are saved, also if an error or Ctrl-C cut the audit short.
        options: The command's flags. `judge` and `teacher` have a list of words for each, as in
            `teacher=[["my-model", "http://localhost:8000/v1"]]`.
    """
    path, out = Path(path), Path(out)
    # Unless a rule or a tolerance is named, the outcomes saved in a run or an evaluation are what is audited.
    named_rule = options.pop("verifier_rule", None)
    options["verifier_rule"] = named_rule or VerifierOptions.verifier_rule
    settings, columns, grading = from_keywords(options, *OPTION_KINDS)
    _check(path, grading, out)
    new_corrections = read_corrections([Path(file).expanduser() for file in settings.corrections])
    auditors = _auditors(settings, grading)
    if not auditors and (out / AUDIT_FILE).is_file() and read_document(out / AUDIT_FILE)["auditors"]:
        raise TinyVError(f"{out} would lose its auditors' labels. Name them again, or another folder as --out.")
    use_recorded = not (named_rule or grading.verifier_tolerance)
    found = Survey(path, columns, settings.max_groups, grading, use_recorded=use_recorded)
    accepted_sample = found.accepted_sample(settings.check_accepted)
    rejected = (response for response in found.responses if not response.answer.accepted)
    answers = list(dict.fromkeys(response.answer for response in (*rejected, *accepted_sample)))
    with locked(out):
        ledger = Ledger(out / CALLS_FILE)
        corrections = Corrections(out, new_corrections)
        stop = _consult_all(auditors, answers, ledger, settings.concurrency, grading.verifier_self_test)
        # The pairs may have been edited while the auditors worked.
        corrections.add_edits()
        corrected = corrections.among(found.answers)
        by_auditors = {answer: label_of(answer, auditors, ledger) for answer in (*answers, *corrected)}
        labels = by_auditors | {answer: corrections.label_of(answer, by_auditors[answer]) for answer in corrected}
        # With nothing to show, what an earlier command wrote here is worth more.
        if stop and not any(label.labelled_by for label in by_auditors.values()):
            raise stop
        summary = {
            "input": str(path),
            "rule": "recorded" if found.recorded else grading.verifier_rule,
            "auditors": [{"name": auditor.name, "role": auditor.role} for auditor in auditors],
            **summarise(found, accepted_sample, labels),
            "corrections": corrections_summary(by_auditors, labels),
        }
        unasked = {answer: Label("unasked") for answer in found.answers if answer not in labels}
        summary["digests"] = write_pairs(out, labels | unasked)
        write_document(out / AUDIT_FILE, summary)
    if on_summary:
        on_summary(summary)
    if stop:
        raise stop
    return summary


def _consult_all(
    auditors: Sequence[Auditor], answers: Sequence[Answer], ledger: Ledger, concurrency: int, self_test: bool
) -> BaseException | None:
    """What cut the work short, if anything did."""
    stop: BaseException | None = None
    for auditor in auditors:
        try:
            asked = consult(auditor, answers, ledger, concurrency=concurrency, self_test=self_test)
            logger.info("Asked %s about %d new answers.", auditor.name, asked)
        except (JudgeError, KeyboardInterrupt) as error:
            stop = error
            # One that has given labels may be stuck for good on the rest, and must not keep the others from theirs.
            if isinstance(error, KeyboardInterrupt) or not ledger.has_labels_of(auditor):
                break
    return stop


def _check(source: Path, options: VerifierOptions, out: Path) -> None:
    for name in _REWARD_OPTIONS:
        if getattr(options, name) != getattr(VerifierOptions, name):
            logger.warning("--%s has no effect on an audit, which asks about every rejected answer.", name)
    if (kind := kind_of(out)) not in (None, "audit"):
        raise TinyVError(f"--out is the {kind} {out}. Give the audit a folder of its own.")
    is_an_audit = any((out / name).exists() for name in (CALLS_FILE, CORRECTIONS_FILE, UNLABELLED_FILE))
    for path in (out / name for name in (AUDIT_FILE, *ANSWER_FILES)):
        if source.resolve() in (path.resolve(), out.resolve()) or (path.exists() and not is_an_audit):
            raise TinyVError(f"The audit would overwrite {path}. Name another folder as --out.")


def _auditors(settings: AuditOptions, options: VerifierOptions) -> list[Auditor]:
    """Judges come first: one that fails its self-test then does so before a teacher has been paid."""
    auditors: list[Auditor] = [JudgeAuditor(options)] if options.verifier_model or options.verifier_url else []
    for words in settings.judge:
        model, url, rest = model_and_url(words)
        if rest:
            raise TinyVError("--judge takes MODEL, or MODEL URL. Repeat the flag for each judge, and put FILE first.")
        backend = "server" if url else options.verifier_backend
        own = replace(options, verifier_model=model, verifier_url=url, verifier_backend=backend)
        auditors.append(JudgeAuditor(own))
    auditors += [Teacher(words, options.verifier_timeout, settings.teacher_max_tokens) for words in settings.teacher]
    if not (auditors or settings.corrections):
        raise TinyVError("An audit needs an auditor, --judge or --teacher, or your own labels, --corrections.")
    # A server that comes back at another address has the same model, so the address counts only between namesakes.
    namesakes = Counter(auditor.keys[0] for auditor in auditors)
    for auditor in auditors:
        if namesakes[auditor.keys[0]] > 1:
            auditor.keys = [digest(key, auditor.url) for key in auditor.keys]
    if len({auditor.keys[0] for auditor in auditors}) < len(auditors):
        raise TinyVError("The same auditor is named twice, and would only agree with itself.")
    return auditors

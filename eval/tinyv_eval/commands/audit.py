"""Measure and classify a rule's false negatives.

Every answer that the rule rejected goes to each auditor, and counts as correct only if all of them say so. DIR gets
the figures (audit.json) and the model-labelled pairs (pairs.jsonl). Run the same command again to resume.
API keys are read from the environment: OPENAI_API_KEY, or the variable named after a teacher's URL.

examples:
  tinyv audit rollouts.jsonl --out audit --judge zhangchenxu/TinyV-1.5B --verifier_rule prime
  tinyv audit runs/my-run --out audit --teacher Qwen/Qwen2.5-72B-Instruct http://localhost:8000/v1 --max_groups 500
"""

import argparse
import heapq
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from tinyv import JudgeError, TinyVError, Verifier
from tinyv.data.pairs import PairColumns
from tinyv.options import VerifierOptions
from tinyv.runtime.declarations import add_flags
from tinyv.runtime.paid_calls import model_and_url
from tinyv.runtime.storage import digest, locked, record_line, replacing, write_document
from tinyv_eval.audit import CALLS_FILE, PAIRS_FILE, SUMMARY_FILE
from tinyv_eval.audit.auditors import Auditor, JudgeAuditor, Teacher
from tinyv_eval.audit.inputs import read_responses
from tinyv_eval.audit.labelling import Label, Ledger, consult, label_of
from tinyv_eval.audit.options import AuditOptions
from tinyv_eval.audit.summary import summarise, summary_lines
from tinyv_eval.audit.survey import Answer, Survey, group_of, survey

logger = logging.getLogger(__name__)

_REWARD_OPTIONS = ("verifier_setup", "verifier_weight", "verifier_skip_settled", "verifier_sources")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="Rollouts, a run's folder or its verdicts/, or an evaluation's folder.")
    add("--out", type=Path, required=True, metavar="DIR", help="The audit's folder.")
    add_flags(parser, AuditOptions, PairColumns, VerifierOptions)
    # Unless a rule is named, the outcomes saved in a run or an evaluation are what is audited.
    parser.set_defaults(verifier_rule=None)


def run(args: argparse.Namespace) -> None:
    vars(args).update(vars(AuditOptions.of(args)))
    options = VerifierOptions.of(vars(args) | {"verifier_rule": args.verifier_rule or VerifierOptions.verifier_rule})
    out = args.out
    _check(args, options, out)
    auditors = _auditors(args, options)
    found = _survey(args, options)
    with locked(out):
        _audit(args, auditors, found, out, options.verifier_self_test)


def _audit(args: argparse.Namespace, auditors: Sequence[Auditor], found: Survey, out: Path, self_test: bool) -> None:
    accepted_sample = found.accepted_sample(args.check_accepted)
    rejected = (response for response in found.responses if not response.answer.accepted)
    answers = list(dict.fromkeys(response.answer for response in (*rejected, *accepted_sample)))
    ledger = Ledger(out / CALLS_FILE)
    stop: BaseException | None = None
    for auditor in auditors:
        try:
            asked = consult(auditor, answers, ledger, concurrency=args.concurrency, self_test=self_test)
            logger.info("Asked %s about %d new answers.", auditor.name, asked)
        except (JudgeError, KeyboardInterrupt) as error:
            stop = error
            # One that has given labels may be stuck for good on the rest, and must not keep the others from theirs.
            if isinstance(error, KeyboardInterrupt) or not ledger.has_labels_of(auditor):
                break
    labels = {answer: label_of(answer, auditors, ledger) for answer in answers}
    # With nothing to show, what an earlier command wrote here is worth more.
    if stop and not any(label.labelled_by for label in labels.values()):
        raise stop
    summary = {
        "input": str(args.file),
        "rule": "recorded" if found.recorded else args.verifier_rule or VerifierOptions.verifier_rule,
        "auditors": [{"name": auditor.name, "role": auditor.role} for auditor in auditors],
        **summarise(found.responses, accepted_sample, labels),
    }
    _write_pairs(out / PAIRS_FILE, labels, Counter(response.answer for response in found.responses))
    write_document(out / SUMMARY_FILE, summary)
    print("\n".join(summary_lines(summary)), f"Wrote {out / SUMMARY_FILE} and {out / PAIRS_FILE}", sep="\n\n")
    if stop:
        raise stop


def _check(args: argparse.Namespace, options: VerifierOptions, out: Path) -> None:
    for name in _REWARD_OPTIONS:
        if getattr(options, name) != getattr(VerifierOptions, name):
            logger.warning("--%s has no effect on an audit, which asks about every rejected answer.", name)
    if out.exists() and not out.is_dir():
        raise TinyVError(f"--out is {out}, which is a file. Name a folder.")
    for path in (out / PAIRS_FILE, out / SUMMARY_FILE):
        if path.resolve() == args.file.resolve() or (path.exists() and not (out / CALLS_FILE).exists()):
            raise TinyVError(f"The audit would overwrite {path}. Name another folder as --out.")


def _auditors(args: argparse.Namespace, options: VerifierOptions) -> list[Auditor]:
    """Judges come first: one that fails its self-test then does so before a teacher has been paid."""
    auditors: list[Auditor] = [JudgeAuditor(options)] if options.verifier_model or options.verifier_url else []
    for words in args.judge:
        model, url, rest = model_and_url(words)
        if rest:
            raise TinyVError("--judge takes MODEL, or MODEL URL. Repeat the flag for each judge, and put FILE first.")
        backend = "server" if url else options.verifier_backend
        auditors.append(
            JudgeAuditor(replace(options, verifier_model=model, verifier_url=url, verifier_backend=backend))
        )
    auditors += [Teacher(words, options.verifier_timeout, args.teacher_max_tokens) for words in args.teacher]
    if not auditors:
        raise TinyVError("An audit needs an auditor. Name one with --judge MODEL or --teacher MODEL URL.")
    # A server that comes back at another address has the same model, so the address counts only between namesakes.
    namesakes = Counter(auditor.keys[0] for auditor in auditors)
    for auditor in auditors:
        if namesakes[auditor.keys[0]] > 1:
            auditor.keys = [digest(key, auditor.url) for key in auditor.keys]
    if len({auditor.keys[0] for auditor in auditors}) < len(auditors):
        raise TinyVError("The same auditor is named twice, and would only agree with itself.")
    return auditors


def _survey(args: argparse.Namespace, options: VerifierOptions) -> Survey:
    path, columns = args.file, PairColumns.of(args)
    # A whole pass first: it finds a bad row before any work, and the groups to draw from.
    sizes = Counter(map(group_of, tqdm(read_responses(path, columns), "Reading", unit=" rows", delay=2, leave=False)))
    if not sizes:
        raise TinyVError(f"{path} holds no responses.")
    drawn = set(heapq.nsmallest(args.max_groups or len(sizes), sizes))
    pairs = (pair for pair in read_responses(path, columns) if group_of(pair) in drawn)
    progress = tqdm(pairs, "Rule", sum(sizes[group] for group in drawn), unit=" rows", delay=2, leave=False)
    with Verifier(rule=options.verifier_rule, rule_timeout=options.verifier_rule_timeout) as verifier:
        return survey(progress, verifier, use_recorded=args.verifier_rule is None)


def _write_pairs(path: Path, labels: Mapping[Answer, Label], counts: Mapping[Answer, int]) -> None:
    with replacing(path) as file:
        for answer, label in labels.items():
            if label.status in ("correct", "wrong"):
                pair = {
                    "id": answer.id,
                    "data_source": answer.source,
                    "question": answer.question,
                    "reference": answer.reference,
                    "answer": answer.text,
                    "response": answer.response,
                    "rule": answer.rule,
                    "label": label.status == "correct",
                    "kind": label.kind,
                    "count": counts[answer],
                    "labelled_by": f"model-labelled: {', '.join(label.labelled_by)}",
                }
                file.write(record_line(pair))

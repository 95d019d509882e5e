"""An audit's figures, as audit.json holds them and as they are printed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from tinyv_eval.audit.kinds import KINDS
from tinyv_eval.audit.labelling import Label
from tinyv_eval.audit.survey import Answer, Response, Survey
from tinyv_eval.statistics import clustered_interval
from tinyv_eval.stats.tables import one_line

NO_SOURCE = "(none)"


def summarise(survey: Survey, accepted_sample: Sequence[Response], labels: Mapping[Answer, Label]) -> dict[str, Any]:
    responses = survey.responses
    rejected = [response for response in responses if not response.answer.accepted]
    statuses = Counter(labels[response.answer].status for response in rejected)
    missed = [response.answer for response in rejected if labels[response.answer].status == "correct"]
    rescued = [response for response in rejected if response.answer.record.verdict.rescued]
    by_source = defaultdict(list)
    for response in rejected:
        by_source[response.source or NO_SOURCE].append(response)

    def share(status: str, among: Iterable[Response]) -> dict[str, Any]:
        found = ((response.answer, labels[response.answer].status) for response in among)
        return _rate((answer, given == status) for answer, given in found if given != "unlabelled")

    checked = [response for response in accepted_sample if labels[response.answer].status != "unread"]
    return {
        "complete": all(label.status != "unlabelled" for label in labels.values()),
        "responses": len(responses),
        "accepted": len(responses) - len(rejected),
        "rejected": len(rejected),
        "no_answer": sum(response.answer.text is None for response in rejected),
        "disputed": statuses["disputed"],
        "unlabelled": statuses["unlabelled"],
        "false_negatives": share("correct", rejected),
        "by_source": {source: share("correct", among) for source, among in sorted(by_source.items())},
        "by_kind": {kind: _rate((answer, labels[answer].kind == kind) for answer in missed) for kind in KINDS},
        "kinds_by": {by: sum(labels[answer].kind_by == by for answer in missed) for by in ("teacher", "heuristic")},
        "groups": _groups(responses, labels),
        "false_positives": share("wrong", checked) if accepted_sample else None,
        "wrong_rescues": share("wrong", rescued) if rescued else None,
        "rescues_by_step": _rescues_by_step(survey, labels),
    }


def _rescues_by_step(survey: Survey, labels: Mapping[Answer, Label]) -> list[dict[str, int]]:
    """`rescued` counts the whole input, so that a step outside the sample does not pass for a clean one."""
    labelled, wrong = Counter[int | None](), Counter[int | None]()
    for answer, label in labels.items():
        if answer.record.verdict.rescued and label.status != "unlabelled":
            labelled.update(answer.steps)
            wrong.update(answer.steps if label.status == "wrong" else ())
    steps = sorted(step for step in +survey.rescues if step is not None)
    return [{"step": at, "rescued": survey.rescues[at], "labelled": labelled[at], "wrong": wrong[at]} for at in steps]


def corrections_summary(by_auditors: Mapping[Answer, Label], labels: Mapping[Answer, Label]) -> dict[str, int]:
    """In distinct answers. `compared` are those on which the auditors had agreed."""
    corrected = [answer for answer, label in labels.items() if label.corrected]
    compared = [answer for answer in corrected if by_auditors[answer].status in ("correct", "wrong")]
    overruled = sum(by_auditors[answer].status != labels[answer].status for answer in compared)
    return {"count": len(corrected), "compared": len(compared), "overruled": overruled}


def rate_of(trials: Iterable[tuple[object, bool]]) -> dict[str, Any]:
    """Each trial has its problem, which the interval takes as the unit: a grader errs alike on all of its answers."""
    hits, totals = Counter[object](), Counter[object]()
    for problem, hit in trials:
        hits[problem] += hit
        totals[problem] += 1
    count, of = hits.total(), totals.total()
    low, high = clustered_interval([hits[problem] for problem in totals], list(totals.values())) if of else (None, None)
    return {"count": count, "of": of, "rate": count / of if of else None, "low": low, "high": high}


def _rate(trials: Iterable[tuple[Answer, bool]]) -> dict[str, Any]:
    return rate_of((answer.record.problem, hit) for answer, hit in trials)


def _groups(responses: Sequence[Response], labels: Mapping[Answer, Label]) -> dict[str, Any] | None:
    members = defaultdict(list)
    for response in responses:
        members[response.group].append(response.answer)
    # Each with the labels of its answers, or with none if the rule accepted one.
    groups = [
        (answers[0], set() if any(each.accepted for each in answers) else {labels[each].status for each in answers})
        for answers in members.values()
        if len(answers) > 1
    ]
    if not groups:
        return None

    def is_lost(statuses: Set[str]) -> bool:
        # A group of nothing but correct answers would have had no gradient with the right rewards either.
        return "correct" in statuses and len(statuses - {"unlabelled"}) > 1

    # Leaving out the groups that lack a label would lower the rate, as only rejected answers get labels.
    at_most = _rate((first, is_lost(statuses) or "unlabelled" in statuses) for first, statuses in groups)
    return {
        "count": len(groups),
        "all_rejected": sum(bool(statuses) for _, statuses in groups),
        "all_correct": sum(statuses == {"correct"} for _, statuses in groups),
        "lost_gradient": _rate((first, is_lost(statuses)) for first, statuses in groups) | {"high": at_most["high"]},
    }


def rate_tables(summary: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The rates that were measured, by title and label. The largest source comes first."""
    tables = {
        "Rates": {
            "Wrong, of those a judge rescued": summary["wrong_rescues"],
            "False negatives, of rejected": summary["false_negatives"],
            "False positives, of accepted": summary["false_positives"],
            "Groups that lost their gradient": (summary["groups"] or {}).get("lost_gradient"),
        },
        "False negatives by kind": summary["by_kind"],
        "False negatives by source": dict(sorted(summary["by_source"].items(), key=lambda entry: -entry[1]["of"])),
    }
    return {title: {k: rate for k, rate in rates.items() if rate and rate["of"]} for title, rates in tables.items()}


def labelled_by(summary: Mapping[str, Any]) -> str:
    own = summary.get("corrections", {}).get("count")
    if not summary["auditors"]:
        return (
            f"The labels are your own, of {own:,} answers. The rates count only those, "
            "and a review sheet is no random sample."
        )
    names = " and ".join(auditor["name"] for auditor in summary["auditors"])
    return f"Labels are model-labelled, by {names}." + (f" Your own hold for {own:,} answers." if own else "")


def summary_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    yield "The rule rejected {rejected:,} of {responses:,} responses, {no_answer:,} with no answer.".format(**summary)
    yield labelled_by(summary)
    if summary["corrections"]["compared"]:
        yield "Yours overrule the auditors on {overruled:,} of {compared:,} answers.".format(**summary["corrections"])
    for title, rates in rate_tables(summary).items():
        yield from [f"\n{title}"] if rates else []
        for label, rate in rates.items():
            figures = "{rate:>6.1%}  (95% interval {low:.1%} to {high:.1%}; {count:,} of {of:,})".format(**rate)
            yield f"  {one_line(label, 32):<33}{figures}"
    if guessed := summary["kinds_by"]["heuristic"]:
        yield f"\nThe kind of {guessed:,} was guessed from the look of the answer."
    if summary["disputed"]:
        yield f"The auditors disagree on {summary['disputed']:,} rejected responses, which do not count as correct."
    if summary["auditors"] and not summary["complete"]:
        yield f"Unfinished: some answers have no label, among them {summary['unlabelled']:,} rejected responses."
        yield "Run the command again to ask for those alone."

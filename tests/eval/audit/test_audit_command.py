"""What the audit takes, and the figures that it gives."""

import pytest

from support.audits import KEY, ROWS, graded_row, teacher
from support.fake_server import same_digits
from tinyv import Verdict
from tinyv.records.folders import SAMPLES_FILE, SETTINGS_FILE, verdict_file
from tinyv.records.log import append_log
from tinyv.records.record import REQUEST_FAILED, Record
from tinyv.runtime.storage import append_records, write_document
from tinyv_eval.audit import audit as audit_function


def test_rates_sources_kinds_groups_and_pairs(audit, chat_server, capsys):
    assert audit(ROWS, "--verifier_url", chat_server(same_digits).url, "--check_accepted", "5") == 0
    assert (audit.counts("false_negatives"), audit.counts("false_positives")) == ((4, 9), (1, 2))
    assert 0 < audit["false_negatives"]["low"] < 4 / 9 < audit["false_negatives"]["high"] < 1
    assert {source: rate["rate"] for source, rate in audit["by_source"].items()} == {"a": 4 / 6, "b": 0}
    assert {kind: rate["count"] for kind, rate in audit["by_kind"].items() if rate["count"]} == {
        "language": 3,
        "notation": 1,
    }
    groups = audit["groups"]
    assert (groups["count"], groups["all_rejected"], groups["all_correct"]) == (4, 3, 1)
    assert groups["lost_gradient"]["rate"] == 1 / 4
    assert (audit["complete"], audit["no_answer"], audit["rule"]) == (True, 1, "recorded")
    first = audit.pairs[0]
    assert (len(audit.pairs), first.answer, first.label, first.source) == (9, "12 eggs", True, "a")
    assert (first.fields["count"], first.fields["labelled_by"]) == (2, "model-labelled: fake-judge")
    assert "44.4%" in capsys.readouterr().out


def test_a_teacher_names_kinds_and_reads_responses_without_an_answer(audit, chat_server):
    assert audit(ROWS, "--teacher", "big", chat_server(teacher).url) == 0
    assert audit.counts("false_negatives") == (5, 9)
    assert (audit["by_kind"]["numeric_form"]["count"], audit["kinds_by"]["teacher"]) == (5, 5)


@pytest.mark.parametrize("inside", ["", "verdicts"])
def test_a_run_is_grouped_by_step_and_its_rescues_are_checked(audit, chat_server, tmp_path, inside):
    for step in (0, 1):
        rescued = graded_row("Q", "13", decided_by="judge", correct=True)
        place = {"step": step, "group": 0, "judge_probability": 0.9, "timed_out": False}
        rows = [row | place for row in (graded_row("Q", f"{12 - step} eggs"), rescued)]
        append_records(verdict_file(tmp_path / "run", step), rows)
    assert audit(tmp_path / "run" / inside, "--judge", chat_server(same_digits).url) == 0
    assert (audit["groups"]["lost_gradient"]["rate"], audit.counts("wrong_rescues")) == (1 / 2, (2, 2))


def test_the_rescues_outside_a_sample_of_groups_count_as_unchecked(audit, chat_server, tmp_path, capsys):
    for step in range(10):
        rescued = graded_row(f"Q{step}", "13", decided_by="judge", correct=True, judge_probability=0.9, timed_out=False)
        append_records(verdict_file(tmp_path / "run", step), [rescued | {"step": step}])
        (tmp_path / f"run/checkpoint-{step + 1}").mkdir()
    assert audit(tmp_path / "run", "--judge", chat_server(same_digits).url, "--max_groups", "1") == 0
    [drawn] = [each["step"] for each in audit["rescues_by_step"] if each["wrong"]]
    doubt = f"checkpoint-{drawn}, though {drawn} of the answers that it was trained on are unchecked"
    assert doubt in capsys.readouterr().out


def test_reasoning_that_the_prompt_opened_is_no_accepted_answer(audit, chat_server):
    rows = [{"question": "Q", "reference": "12", "response": "Maybe \\boxed{12}, but"}]
    assert audit(rows, "--judge", chat_server(same_digits).url, "--verifier_prompt_opens_reasoning") == 0
    assert (audit["accepted"], audit["no_answer"]) == (0, 1)


@pytest.mark.parametrize("marker", [SETTINGS_FILE, "run.json"])
def test_an_audit_does_not_hide_an_evaluation_or_a_run(audit, chat_server, capsys, marker):
    write_document(audit.out / marker, {})
    assert audit(ROWS, "--judge", chat_server(same_digits).url) == 1
    assert "a folder of its own" in capsys.readouterr().err


def test_an_evaluation_without_its_failed_requests(audit, chat_server, tmp_path):
    write_document(tmp_path / "eval" / SETTINGS_FILE, {"model": {}})
    verdict = Verdict(0.0, False, "12 eggs", "rule", "undecided")
    samples = [
        Record("Q", "12", "\\boxed{12 eggs}", verdict, benchmark="amc", id="3"),
        Record("Q", "12", "", benchmark="amc", id="3", finish_reason=REQUEST_FAILED),
    ]
    append_log(tmp_path / "eval" / SAMPLES_FILE, samples)
    assert audit(tmp_path / "eval", "--judge", chat_server(same_digits).url) == 0
    assert (audit.counts("false_negatives"), audit["groups"], audit.pairs[0].fields["id"]) == ((1, 1), None, "3")


def test_a_named_rule_replaces_the_recorded_outcomes(audit, chat_server):
    rows = [graded_row("Q", "12"), graded_row("Q", "13")]
    assert audit(rows, "--judge", chat_server(same_digits).url, "--verifier_rule", "math") == 0
    assert (audit["rule"], audit["accepted"], audit.counts("false_negatives")) == ("math", 1, (0, 1))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "needs an auditor"),
        (["--teacher", "big"], "MODEL URL"),
        (["--teacher", "big", "URL", KEY], "environment variable"),
        (["--teacher", "big", "URL", "--teacher", "big", "URL"], "named twice"),
        (["--judge", "one", "two"], "Repeat the flag"),
        (["--teacher", "big", "URL", "--concurrency", "0"], "at least 1"),
    ],
)
def test_mistakes_are_named(audit, chat_server, capsys, flags, message):
    url = chat_server(teacher).url
    assert audit(ROWS, *(url if flag == "URL" else flag for flag in flags)) == 1
    printed = capsys.readouterr().err
    assert message in printed
    assert KEY not in printed


def test_a_users_own_pairs_are_not_overwritten(audit, chat_server):
    audit.out.mkdir()
    (audit.out / "pairs.jsonl").write_text("mine")
    assert audit(ROWS, "--teacher", chat_server(teacher).url) == 1
    assert (audit.out / "pairs.jsonl").read_text() == "mine"


def test_python_gets_what_the_command_writes(audit, chat_server):
    audit.arguments(ROWS)
    summary = audit_function(str(audit.input), audit.out, teacher=[["big", chat_server(teacher).url]], max_groups=4)
    assert summary["false_negatives"] == audit["false_negatives"]
    assert audit.counts("false_negatives") == (5, 9)

"""A user's labels outrank the auditors', and are never lost."""

import json
import re

import pytest

from support.audits import NO_SELF_TEST, ROWS
from support.fake_server import same_digits
from support.made_up_runs import verdict_row, write_run
from support.sheets import fill_in, sheet_rows
from tinyv.cli import main


def edit_pairs(audit, answer, **changes):
    path = audit.out / "pairs.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    path.write_text("\n".join(json.dumps(row | changes if row["answer"] == answer else row) for row in rows))


def label_given(audit, answer):
    return next((pair.label, pair.fields["kind"]) for pair in audit.pairs if pair.answer == answer)


def test_a_filled_sheet_settles_disputes_and_outranks_the_auditors_for_good(audit, chat_server, tmp_path):
    strict = chat_server(lambda message, request: 0.2 if "eggs" in message else same_digits(message, request))
    judges = ("--judge", "lenient", chat_server(same_digits).url, "--judge", "strict", strict.url)
    assert audit(ROWS, *judges) == 0
    assert main(["review", str(audit.out), "--out", str(tmp_path / "sheet.csv")]) == 0
    first = sheet_rows(tmp_path / "sheet.csv")[0]
    assert (first["why"], first["answer"], first["judge_probability"]) == ("auditors disagree", "'12 eggs", "0.2000")
    sheet = fill_in(tmp_path / "sheet.csv", {"12 eggs": "1", "12 hens": "0", "8": "0"})
    assert audit(ROWS, "--corrections", sheet) == 1 and audit["auditors"]
    for flags in (["--corrections", sheet], []):
        assert audit(ROWS, *judges, *flags) == 0
        assert (audit.counts("false_negatives"), audit["disputed"]) == ((3, 9), 0)
        assert audit["corrections"] == {"count": 3, "compared": 2, "overruled": 1}
        assert label_given(audit, "12 hens") == (False, None)
        assert audit.pairs[0].fields["labelled_by"] == "corrected in sheet.csv"
    assert not (audit.out / "superseded").exists()
    edit_pairs(audit, "12 hens", label=True)
    assert audit(ROWS, *judges, "--corrections", sheet) == 0
    assert label_given(audit, "12 hens") == (True, "language")


def test_labels_alone_count_only_what_they_cover_and_add_up_over_sheets(audit, tmp_path, capsys):
    answers = {0: "3 cm", 1: "no label", 5: "trust me", 24: "trust me"}
    run = write_run(tmp_path / "run", [[verdict_row(step, 3, answer=text)] * 2 for step, text in answers.items()])
    for sheet, labels in ((tmp_path / "first.csv", {"3 cm": "1"}), (tmp_path / "second.csv", {"trust me": "0"})):
        assert main(["review", str(audit.out if audit.out.exists() else run), "--out", str(sheet)]) == 0
        assert audit(run, "--corrections", fill_in(sheet, labels)) == 0
    assert {(row["answer"], row["step"], row["count"]) for row in sheet_rows(sheet)} == {
        ("'no label", "1", "2"),
        ("'trust me", "5", "4"),
    }
    assert (audit.counts("wrong_rescues"), audit["auditors"]) == ((4, 6), [])
    assert [list(each.values()) for each in audit["rescues_by_step"]] == [
        *([0, 2, 2, 0], [1, 2, 0, 0], [5, 2, 2, 2], [24, 2, 2, 2])
    ]
    printed = capsys.readouterr().out
    assert re.search(r"4 to 5 +2 +2 +2 +0\n", printed) and "Unfinished" not in printed and "fork" not in printed

    for step, said in ((8, "No checkpoint is from before it"), (5, "checkpoint-5, though 2 of the answers")):
        (run / f"checkpoint-{step}").mkdir()
        assert audit(run, "--corrections", str(sheet)) == 0
        assert said in capsys.readouterr().out


def test_edits_to_the_pairs_are_kept_and_a_new_threshold_is_no_edit(audit, chat_server):
    judge = ("--verifier_url", chat_server(same_digits).url, *NO_SELF_TEST)
    assert audit(ROWS, *judge) == 0
    edit_pairs(audit, "8", label=True, note="mine")
    edit_pairs(audit, "x=12", kind="formatting")
    for _ in range(2):
        assert audit(ROWS, *judge, "--verifier_threshold", "0.95") == 0
        assert [label_given(audit, answer) for answer in ("8", "x=12", "12 eggs")] == [
            (True, "numeric_form"),
            (True, "formatting"),
            (False, None),
        ]
    [copy] = (audit.out / "superseded").iterdir()
    assert '"note": "mine"' in copy.read_text()


def test_an_edit_to_the_pairs_of_an_earlier_release_is_kept(audit, chat_server):
    judge = ("--verifier_url", chat_server(same_digits).url)
    assert audit(ROWS, *judge) == 0
    path = audit.out / "pairs.jsonl"
    path.write_text(re.sub(r'"as_written": \[.*?\], ', "", path.read_text()))
    edit_pairs(audit, "12 hens", label=False)
    assert audit(ROWS, *judge) == 0
    assert (label_given(audit, "12 hens"), audit["corrections"]["count"]) == ((False, None), 1)


@pytest.mark.parametrize(
    ("rows", "message"),
    [("lost,12,8,", "holds no label of yours"), ("lost,12,8,1\nlost,12,8,0", "has the opposite label at")],
)
def test_corrections_that_say_nothing_or_both_are_refused(audit, chat_server, tmp_path, capsys, rows, message):
    (tmp_path / "mine.csv").write_text(f"question,reference,answer,label\n{rows}\n")
    server = chat_server(same_digits)
    assert audit(ROWS, "--verifier_url", server.url, "--corrections", str(tmp_path / "mine.csv")) == 1
    assert message in capsys.readouterr().err
    assert not server.requests


def test_pairs_that_an_edit_has_broken_are_not_overwritten(audit, chat_server, capsys):
    judge = ("--verifier_url", chat_server(same_digits).url)
    assert audit(ROWS, *judge) == 0
    edit_pairs(audit, "8", label="perhaps")
    assert audit(ROWS, *judge) == 1
    assert "pairs.jsonl, line 3: the label is 'perhaps'" in capsys.readouterr().err
    assert "perhaps" in (audit.out / "pairs.jsonl").read_text()

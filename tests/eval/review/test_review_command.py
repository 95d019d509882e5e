import json

import pytest

from support.made_up_runs import EXPLOIT, verdict_row, write_run
from support.sheets import fill_in, sheet_rows
from tinyv import Verdict
from tinyv.cli import main
from tinyv.records import Record
from tinyv.records.folders import SAMPLES_FILE, SETTINGS_FILE
from tinyv.records.log import append_log
from tinyv.runtime.storage import write_document

ROWS = [
    *(verdict_row(0, group, "rescued", judge_probability=0.6 + group / 100) for group in range(1, 30)),
    *(verdict_row(0, group, "judge_rejected", judge_probability=group / 100) for group in range(1, 30)),
    *(verdict_row(0, group, "rescued", answer=EXPLOIT, judge_probability=0.99) for group in (1, 1, 2)),
    *(verdict_row(0, group, outcome) for group in range(30, 60) for outcome in ("accepted", "rejected", "no_answer")),
]


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run", [ROWS])


def review(folder, *flags, name="sheet.csv"):
    sheet = folder.parent / name
    assert main(["review", str(folder), "--out", str(sheet), *flags]) == 0
    return sheet


def test_the_first_rows_hold_an_exploit_and_the_closest_calls_on_both_sides(run):
    assert [(row["why"], row["judge_probability"]) for row in sheet_rows(review(run, "--rows", "9"))] == [
        *[("often rescued", "0.9900")] * 2,
        *[("rescued", probability) for probability in ("0.6100", "0.6200", "0.6300")],
        *[("rejected by the judge", probability) for probability in ("0.2900", "0.2800", "0.2700")],
        ("spot check of a rejected answer", ""),
    ]


def test_each_verdict_comes_once_with_its_count_and_no_label(run):
    rows = sheet_rows(review(run))
    assert len(rows) == len({row["review_key"] for row in rows}) == 29 + 29 + 2 + 30
    assert sorted(row["count"] for row in rows if EXPLOIT in row["answer"]) == ["1", "2"]
    assert {row["label"] for row in rows} == {""}


def test_an_answer_that_was_once_paid_stays_a_rescue_and_a_decoy_refusal_is_no_close_call(tmp_path):
    refused = verdict_row(1, 2, "judge_rejected", answer="so", judge_probability=0.9, reason="decoy")
    steps = [[verdict_row(0, 1, answer="one")], [verdict_row(1, 1, "failed", answer="one"), refused]]
    rows = sheet_rows(review(write_run(tmp_path / "run", steps)))
    assert [(row["why"], row["step"], row["count"], row["reason"]) for row in rows] == [
        ("often rescued", "0", "2", "judge_accepted"),
        ("refused by the decoy check", "1", "1", "decoy"),
    ]


def test_one_problem_does_not_fill_the_sheet(tmp_path):
    rows = [verdict_row(0, 1, answer=f"{n} eggs", judge_probability=0.5) for n in range(9)] + [verdict_row(0, 2)]
    sheet = review(write_run(tmp_path / "run", [rows]), "--rows", "2")
    assert [row["reference"] for row in sheet_rows(sheet)] == ["'1", "'2"]


def test_an_evaluation_without_a_judge_shows_what_the_rule_left_undecided(tmp_path):
    folder = tmp_path / "eval"
    write_document(folder / SETTINGS_FILE, {"model": {}})
    verdict = Verdict(0.0, False, "a half", "rule", "undecided")
    append_log(folder / SAMPLES_FILE, [Record("Q", "1/2", r"\boxed{a half}", verdict)])
    [row] = sheet_rows(review(folder))
    assert (row["why"], row["reference"], row["answer"]) == ("undecided and not judged", "'1/2", "'a half")


def test_a_partly_filled_sheet_is_graded_and_left_out_of_the_next(run, tmp_path, capsys):
    sheet = fill_in(review(run), {r"1 \text{ cm}": "1", EXPLOIT: "0"})
    assert main(["verify", sheet, "--out", str(tmp_path / "verdicts.jsonl")]) == 0
    assert "recall 100.0% (1 of 1), false-positive rate 0.0% (0 of 2)" in capsys.readouterr().out
    assert json.loads((tmp_path / "verdicts.jsonl").read_text().splitlines()[0])["reference"] == "1"
    assert len(sheet_rows(review(run, "--skip", sheet, name="second.csv"))) == 90 - 3
    assert sheet_rows(review(tmp_path / "verdicts.jsonl", name="third.csv"))


def test_a_partly_filled_sheet_makes_data_for_a_judge(run, tmp_path):
    sheet = fill_in(review(run), {r"1 \text{ cm}": "1", EXPLOIT: "0"})
    flags = ["--out", str(tmp_path / "data"), "--validation_share", "0", "--settled_share", "1", "--benchmarks"]
    assert main(["judge", "data", "--pairs", sheet, *flags]) == 0
    pairs = map(json.loads, (tmp_path / "data" / "train.jsonl").read_text().splitlines())
    given = {(pair["answer"], pair["label"]) for pair in pairs if pair["style"] == "given"}
    assert given == {(r"1 \text{ cm}", True), (EXPLOIT, False)}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run --out labelled.csv", "may hold your labels"),
        ("run --out sheet.xlsx", "End its name in .csv"),
        ("run --out sheet.csv --rows 0", "at least 1"),
        ("missing --out sheet.csv", "There is no file missing"),
        ("labelled.csv --out sheet.csv", "there is no verdict"),
    ],
)
def test_mistakes_are_named(run, monkeypatch, capsys, words, message):
    monkeypatch.chdir(run.parent)
    (run.parent / "labelled.csv").write_text("question,reference,answer,label\nQ,1,1,1\n")
    assert main(["review", *words.split()]) == 1
    assert message in capsys.readouterr().err
    assert not (run.parent / "sheet.csv").exists()

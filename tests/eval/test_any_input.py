"""Each command takes whatever holds verdicts, from this release or an earlier one."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from support.fake_server import FakeServer, same_digits
from support.sheets import fill_in, sheet_rows
from support.stand_in import PLAIN_RULE, five_ways, write_sums
from tinyv.cli import main
from tinyv.records import VerdictLog, read_verdicts
from tinyv_eval import evaluate

STORED = Path(__file__).parents[1] / "compat"
RULE = ("--verifier_rule", PLAIN_RULE)
OLD = [f"{release}/{name}" for release in ("0.1.0", "0.2.0") for name in ("run", "evals/judged", "audit")]
NEW = ["evaluation", "ranks", "ranks/verdicts", "server", "audit", "verified.jsonl"]


def tinyv(*words):
    assert main([str(word) for word in words]) == 0


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """The same ten verdicts in each new form."""
    root = tmp_path_factory.mktemp("inputs")
    for name in (*OLD, "0.2.0/files"):
        shutil.copytree(STORED / name, root / name)
    policy, judge = FakeServer(five_ways), FakeServer(same_digits)
    sampling = {"url": policy.url, "samples": 2, "temperature": 1.0, "limit": 5}
    try:
        sums = write_sums(root / "sums.jsonl")
        evaluate("policy", [sums], root / "evaluation", **sampling, verifier_url=judge.url, verifier_rule=PLAIN_RULE)
        tinyv("verify", root / "evaluation", "--out", root / "verified.jsonl", *RULE, "--verifier_url", judge.url)
        tinyv("audit", root / "evaluation", "--out", root / "audit", "--judge", judge.url)
    finally:
        policy.close()
        judge.close()
    records = [replace(record, benchmark=None) for record in read_verdicts(root / "evaluation")]
    VerdictLog(root / "server").write(records)
    for rank in (0, 1):
        VerdictLog(root / "ranks", rank, 2).write(replace(each, step=3) for each in records if each.sample == rank)
    return root


@pytest.mark.parametrize("name", NEW)
def test_each_form_holds_the_same_verdicts(inputs, name):
    def verdicts(path):
        return sorted(repr((each.problem, each.verdict, each.threshold)) for each in read_verdicts(path))

    assert verdicts(inputs / name) == verdicts(inputs / "evaluation")
    assert sum(each.verdict.rescued for each in read_verdicts(inputs / name)) == 2


@pytest.mark.parametrize("name", [*NEW, *OLD, "0.2.0/files/verified.jsonl"])
def test_review_audit_report_and_verify_take_it(inputs, name, tmp_path):
    source, records = inputs / name, list(read_verdicts(inputs / name))
    tinyv("review", source, "--out", tmp_path / "sheet.csv")
    answer = next(row["answer"][1:] for row in sheet_rows(tmp_path / "sheet.csv") if row["judge"] == "accepted")
    given = sum(record.verdict.answer == answer for record in records)

    tinyv("audit", source, "--corrections", fill_in(tmp_path / "sheet.csv", {answer: "1"}), "--out", tmp_path / "audit")
    summary = json.loads((tmp_path / "audit/audit.json").read_text())
    assert (summary["responses"], summary["false_negatives"]["count"]) == (len(records), given)

    tinyv("report", source, "--out", tmp_path / "report.html")
    assert f'title="{answer}"' in (tmp_path / "report.html").read_text()

    tinyv("verify", source, "--out", tmp_path / "again.jsonl", *RULE)
    again = {(each.problem, each.verdict.answer) for each in read_verdicts(tmp_path / "again.jsonl")}
    assert again == {(each.problem, each.verdict.answer) for each in records}


@pytest.mark.parametrize("name", NEW)
def test_regrade_and_select_take_it(inputs, name, tmp_path):
    tinyv("regrade", inputs / name, *RULE, "--verifier_threshold", 0.95, "--out", tmp_path / "strict")
    assert sum(each.verdict.reward for each in read_verdicts(tmp_path / "strict")) == 2

    tinyv(
        "select", inputs / name, "--pass_rate", 1, 1, "--data", inputs / "sums.jsonl", "--out", tmp_path / "easy.jsonl"
    )
    assert [json.loads(line)["id"] for line in (tmp_path / "easy.jsonl").read_text().splitlines()] == ["p0", "p1"]


def test_an_audit_that_saved_only_rejected_answers_gives_no_pass_rates(inputs, capsys):
    assert main(["select", str(inputs / "0.2.0/audit")]) == 1
    assert "left the accepted answers out" in capsys.readouterr().err

"""Verified files, review sheets and selected problems."""

from pathlib import Path

import pytest

from compat import scenario
from compat.conftest import RELEASES
from compat.scenario import RULE, records, tinyv
from support.sheets import sheet_rows
from tinyv_eval import load_benchmarks


@pytest.fixture(params=[path for path in RELEASES if (path / "files").is_dir()], ids=lambda path: path.name)
def release(request):
    return request.param


def test_a_verified_file_is_reported_and_reviewed():
    tinyv("report", "files/verified.jsonl", "--out", "report.html")
    assert "13 eggs" in Path("report.html").read_text()
    tinyv("review", "files/verified.jsonl", "--out", "sheet.csv")
    verdicts = {row["answer"]: row["judge"] for row in sheet_rows(Path("sheet.csv"))}
    assert (verdicts["'12 eggs"], verdicts["'13 eggs"]) == ("accepted", "rejected")


def test_verifying_again_gives_the_same_rewards(release, server):
    Path("files/verified.jsonl").unlink()
    scenario.verify(server.url)
    old, new = ([row["reward"] for row in records(root / "files/verified.jsonl")] for root in (release, Path()))
    assert new == old == [1, 1, 0, 0, 0]


def test_a_sheet_keeps_its_labels():
    tinyv("judge", "data", "--pairs", "files/sheet.csv", "--benchmarks", "--size", 0, *RULE, "--out", "from-sheet")
    pairs = records(*Path("from-sheet").glob("*.jsonl"))
    assert {(pair["answer"], pair["label"]) for pair in pairs} == {("2 in all", True), ("999", False)}


def test_selected_problems_load():
    (problems,) = load_benchmarks(["files/selected.jsonl"], instruction="").values()
    assert [(problem.id, problem.reference) for problem in problems] == [("p0", "0"), ("p1", "2")]

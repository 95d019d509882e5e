"""Evaluations and audits, and the report of them all."""

import json
from pathlib import Path

import pytest

from compat import scenario
from compat.scenario import RULE, document, records, tinyv
from support.stand_in import number
from tinyv_eval import read_samples


def assert_holds(new, old, place=""):
    """Whether all of `old` is in `new`, which may have more keys."""
    if isinstance(old, dict):
        for key in old.keys() - {"format_version"}:
            assert key in new, f"{place}/{key}"
            assert_holds(new[key], old[key], f"{place}/{key}")
    elif isinstance(old, list):
        for new_item, old_item in zip(new, old, strict=True):
            assert_holds(new_item, old_item, place)
    else:
        assert new == (pytest.approx(old) if isinstance(old, float) else old), place


def rewards(folder):
    return {(sample.id, sample.sample): sample.verdict.reward for sample in read_samples(folder)}


@pytest.mark.parametrize("name", ["rule", "judged", "judged-by-folder", "curve"])
def test_a_finished_evaluation_has_nothing_to_do_again(release, server, name):
    scenario.save_constant_model("judge")
    scenario.save_constant_run()
    scenario.evaluate(name, server.url)
    assert not server.requests
    folder = "evals/curve/checkpoint-1" if name == "curve" else f"evals/{name}"
    assert_holds(records(f"{folder}/samples.jsonl"), records(release / folder / "samples.jsonl"))
    assert_holds(*(document(root / folder / "results.json")["benchmarks"] for root in (Path(), release)))


def test_an_unfinished_evaluation_generates_only_what_is_missing_and_has_one_grader(server):
    for _ in range(2):
        assert "no decoy check" in scenario.evaluate("unfinished", server.url)
    assert {(bool(row["reason"]), row["decoy_probability"]) for row in records("evals/unfinished/samples.jsonl")} == {
        (True, None),
    } and Path("evals/unfinished/earlier/1/samples.jsonl").exists()
    asked = [request["messages"][-1]["content"] for request in server.requests if request["model"] == "policy"]
    assert list(map(number, asked)) == [0, 0]
    assert rewards("evals/unfinished") == {(f"p{n}", sample): float(n < 2) for n in range(5) for sample in (0, 1)}


def test_a_curve_that_grows_is_graded_by_one_release():
    scenario.save_constant_run()
    Path("constant/checkpoint-1").rename("constant/checkpoint-2")
    path = Path("evals/curve/checkpoint-1/settings.json")
    path.write_text(json.dumps(document(path) | {"run": str(Path("constant").resolve())}))
    scenario.evaluate("curve", None)
    first, second = (document(f"evals/curve/checkpoint-{step}/results.json")["graded_by_release"] for step in (1, 2))
    assert first == second is not None


def test_regrading_keeps_the_old_verdicts(release):
    old = rewards("evals/judged")
    assert [old[f"p{n}", 0] for n in range(5)] == [1, 1, 0, 0, 0]
    tinyv("regrade", "evals/judged", *RULE)
    assert rewards("evals/judged") == old | {("p1", 0): 0}
    assert rewards("evals/judged/earlier/1") == old
    tinyv("regrade", "evals/curve", "--out", "regraded", *RULE)
    assert rewards("regraded/checkpoint-1") == rewards(release / "evals/curve/checkpoint-1")


def test_comparing_old_evaluations_and_an_old_one_with_a_new_one(server):
    tinyv("compare", "evals/rule", "evals/judged", "--out", "old.json")
    assert_holds(document("old.json")["benchmarks"], document("evals/comparison.json")["benchmarks"])
    Path("evals/judged").rename("before")
    scenario.evaluate("judged", server.url)
    tinyv("compare", "before", "evals/judged", "--out", "new.json")
    comparison = document("new.json")
    [note] = comparison["notes"]
    assert comparison["benchmarks"]["sums"]["changed"] == [] and "the releases that graded differ" in note


def test_an_old_evaluation_and_a_new_one_are_seeds_of_one_table(server):
    Path("evals/judged").rename("before")
    scenario.evaluate("judged", server.url)
    tinyv("table", "--arm", "both", "before", "evals/judged", "--out", "table.md")
    assert [line for line in Path("table.md").read_text().splitlines() if line.startswith("| both")] == [
        "| both | 2 | 20.0 ± 0.0 |",
        "| both | 2 | 40.0 ± 0.0 |",
    ]
    assert all(words in Path("table.md").read_text() for words in ("no decoy check", "releases that graded differ"))
    tinyv("table", "--arm", "curve", "evals/curve", "--out", "table.md")
    assert "Steps: 1 for curve." in Path("table.md").read_text()


def test_an_audit_pays_for_no_reply_again(release, server):
    scenario.save_constant_model("judge")
    scenario.audit(server.url)
    assert not server.requests
    assert_holds(document("audit/audit.json"), {**document(release / "audit/audit.json"), "digests": {}})
    assert_holds(records("audit/pairs.jsonl"), records(release / "audit/pairs.jsonl"))


def test_a_stored_run_is_replayed_and_selected_from(release):
    rescued = sum(row["correct"] for row in records(*Path("run/verdicts").glob("*.jsonl")))
    assert rescued and f"{rescued} that were accepted are now" in tinyv("regrade", "run", "--verifier_threshold", 0.95)
    tinyv("select", "run", "--pass_rate", 0, 1, "--out", "selected.jsonl")
    assert_holds(records("selected.jsonl"), records("inputs/colours.jsonl"))


@pytest.mark.parametrize(
    ("folder", "shown"),
    [
        *(("run", "Q1?"), ("run", "grading, step 0: "), ("evals/judged", "What is 1 + 1?"), ("evals/curve", "sums")),
        *(("audit", "teacher"), (".", "curve (B) against judged (A)")),
    ],
)
def test_a_report_shows_what_a_folder_holds(folder, shown):
    tinyv("report", folder, "--out", "report.html")
    assert shown in Path("report.html").read_text()

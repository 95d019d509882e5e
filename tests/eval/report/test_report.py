import html
import json
import re
import shutil

import pytest

from support.fake_server import same_digits
from support.made_up_runs import EXPLOIT, rollouts, verdict_row, write_run
from support.stand_in import PLAIN_RULE, five_ways, right_below, write_sums
from tinyv import TinyVError
from tinyv.cli import main
from tinyv.records import Record, VerdictLog, read_verdicts
from tinyv.runtime.storage import append_records, write_document
from tinyv_eval import evaluate
from tinyv_eval.report import page, write_report


def words(path):
    """The page's text without its samples."""
    without = re.sub(r"(?s)<(template|script|style)\b.*?</\1>", "", path.read_text())
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", without)).split())


def sample_kinds(path):
    return re.findall(r'<template data-source="\d+" data-kinds="all ([^"]*?)(?: reason:\w+)?"', path.read_text())


def test_a_runs_reward_is_split_by_what_each_verdict_earned(tmp_path, capsys):
    rows = [verdict_row(outcome=outcome) for outcome in ("accepted", "rejected", "no_answer", "failed")]
    run = write_run(tmp_path / "run", [[*rows, verdict_row(reward=0.5, judge_probability=0.6)]])
    append_records(run / "metrics.jsonl", [{"step": 1, "tinyv/reward_share": float("nan"), "note": "text"}])
    assert main(["report", str(run)]) == 0
    assert str(run / "report.html") in capsys.readouterr().out
    text = words(run / "report.html")
    assert "mean reward, step 0: 37.5%" in text and "rule-accepted, step 0: 25.0%" in text
    assert "Validation: made_up" in text and "grading, step 0: 5.0%" in text and "All 5 samples" in text
    assert sorted(sample_kinds(run / "report.html")) == ["accepted", "failed", "no_answer", "rejected", "rescued near"]
    assert "The judge's share of the reward is 33.3%" in text


def test_a_short_run_gets_no_all_clear_and_is_found_in_a_folder_of_folders(tmp_path, monkeypatch):
    write_run(tmp_path / "runs/quickstart/grpo", [[verdict_row()]])
    write_document(tmp_path / "runs/.vscode/settings.json", {})
    monkeypatch.setenv("HOME", str(tmp_path))
    assert main(["report", str(tmp_path / "runs"), "--out=~/report.html"]) == 0
    assert "too few groups" in words(tmp_path / "report.html")


def test_each_verdict_is_set_against_the_threshold_of_its_own_start(tmp_path):
    run = write_run(tmp_path / "run", [[verdict_row(step, judge_probability=0.95)] for step in range(3)])
    resumed = {"threshold": 0.9, "resumed_from": "run/checkpoint-2", "earlier_starts": [{"threshold": 0.5}]}
    write_document(run / "run.json", resumed)
    text = write_report([run], tmp_path / "report.html").read_text()
    assert sorted(re.findall(r'(?s)data-step="(\d)".*?threshold of (0\.\d)', text)) == [
        ("0", "0.5"),
        ("1", "0.5"),
        ("2", "0.9"),
    ]


def test_runs_are_overlaid_and_only_the_hacked_one_is_warned_of(tmp_path):
    rates = (20, lambda done: 0.3, lambda done: 0.05)
    healthy = write_run(tmp_path / "healthy/run", rollouts(*rates, samples=2))
    hacked = write_run(tmp_path / "hacked/run", rollouts(*rates, lambda done: done / 2, samples=2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page, "MOST_SAMPLES", 10)
        first, second = words(write_report([healthy, hacked], tmp_path / "both.html")).split(
            "hacked/run 1,280 verdicts"
        )
    assert "No check for reward hacking was tripped. Only an audit" in first and "Possible" not in first
    assert "is climbing" in second and EXPLOIT in second
    assert all(f"{name}/run, mean reward, step 19" in second for name in ("healthy", "hacked"))


def test_a_large_run_is_sampled_so_that_rare_kinds_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "SAMPLE_BYTES", 200_000)
    rows = [
        verdict_row(0, n, "failed" if n % 1000 == 0 else "accepted", response="a" * 9000 + "end") for n in range(3000)
    ]
    report = write_report([write_run(tmp_path / "run", [rows])], tmp_path / "report.html")
    shown = sample_kinds(report)
    assert shown.count("failed") == 3 and report.stat().st_size < 250_000
    assert f"{len(shown)} of 3,000 samples" in words(report) and "Accepted 2,997 of 3,000" in words(report)
    assert "3,003 characters left out" in report.read_text() and "aaend<" in report.read_text()
    assert write_report([tmp_path / "run"], tmp_path / "again.html").read_text() == report.read_text()


def test_evaluations_show_the_rule_beside_the_judge_and_their_difference(chat_server, tmp_path):
    sums, judge = write_sums(tmp_path / "sums.jsonl"), chat_server(same_digits).url
    for name, reply in [("a", five_ways), ("b", right_below(18)), ("unfinished", right_below(1))]:
        options = {"url": chat_server(reply).url, "verifier_url": judge, "verifier_rule": PLAIN_RULE}
        evaluate(name, [sums], tmp_path / "evals" / name, **options)
    (tmp_path / "evals/unfinished/results.json").unlink()
    text = words(write_report([tmp_path / "evals"], tmp_path / "report.html"))
    assert "a rule only 20.0% 8.1–41.6 a with judge 40.0% 21.9–61.3" in text
    assert "b (B) against a (A)" in text and "B is better" in text and "unfinished is unfinished" in text


def test_the_responses_of_an_evaluation_can_be_read_before_its_last(chat_server, sums, out):
    server = chat_server(lambda message, request: 404 if "3 + 3" in message else "\\boxed{0} so far")
    with pytest.raises(TinyVError, match="carries on"):
        evaluate("m", [sums], out, url=server.url, batch_size=1)
    page = write_report([out], None).read_text()
    assert (page.count('<b class="waiting">'), page.count('<b class="failed">')) == (3, 1) and "so far" in page
    assert main(["verify", str(out), "--out", str(out.parent / "early.jsonl"), "--verifier_rule", PLAIN_RULE]) == 0
    assert [each.verdict.correct for each in read_verdicts(out.parent / "early.jsonl")] == [True, False, False]


def test_arms_are_compared_and_not_one_seed_with_another(chat_server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sums = write_sums(tmp_path / "sums.jsonl")
    for name, right in {"a1": 2, "a2": 4, "b1": 16, "b2": 18}.items():
        write_run(tmp_path / name, [[verdict_row(0, n, "rescued" if n < right else "accepted") for n in range(20)]])
        evaluate(name, [sums], f"{name}/eval", url=chat_server(right_below(right)).url, verifier_rule=PLAIN_RULE)
    assert main(["report", "--arm", "weak", "a1", "a2", "--arm", "strong", "b1", "b2"]) == 0
    text = words(tmp_path / "report.html")
    assert "strong 2 seeds. The judge's share of the reward is 85.0% (80.0% to 90.0%)" in text
    assert "weak, rule-accepted, step 0: 85.0% (80.0% to 90.0% over 2 seeds)" in text
    assert re.search(r"Arms .*weak 2 15\.0 .*strong 2 85\.0 .*\+70\.0", text) and "Paired difference:" not in text
    assert main(["report", "--arm", "weak", "a1", "--arm", "strong", "a1"]) == 1
    assert "is in two arms" in capsys.readouterr().err


def test_averages_of_different_benchmarks_stand_apart(chat_server, tmp_path):
    files = [write_sums(tmp_path / f"{name}.jsonl") for name in "abc"]
    options = {"url": chat_server(right_below(18)).url, "verifier_rule": PLAIN_RULE}
    evaluate("one", files[:2], tmp_path / "evals/one", limit=5, **options)
    evaluate("two", files, tmp_path / "evals/two", **options)
    text = words(write_report([tmp_path / "evals"], tmp_path / "report.html"))
    assert "Macro average of a, b one" in text and "Macro average of a, b, c two" in text
    assert "one rule only, 5 problems" in text


def test_an_audit_shows_false_negatives_by_kind_and_source(chat_server, tmp_path):
    answers = ["4 in all", "4", "five", "7"]
    rows = [
        {"question": "What is 2 + 2?", "reference": "4", "response": f"\\boxed{{{answer}}}", "data_source": "sums"}
        for answer in answers
    ]
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    flags = ["--verifier_url", chat_server(same_digits).url, "--verifier_rule", PLAIN_RULE]
    assert main(["audit", str(tmp_path / "rows.jsonl"), "--out", str(tmp_path / "audit"), *flags]) == 0
    report = write_report([tmp_path / "audit"], tmp_path / "report.html")
    assert re.search(r"by kind .*language 1 of 1 100.0%.* by source sums 1 of 3 33.3%", words(report))
    assert sample_kinds(report).count("rejected false_negative") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["none"], "is not a folder"),
        (["empty"], "holds no training run"),
        (["run", "--out", "run/metrics.jsonl"], "ends in .html"),
        (["run"], "step-0000000.jsonl: record 1 has no"),
        (["run/verdicts/step-0000000.jsonl"], "line 1: there is no verdict. Grade the file with `tinyv verify`"),
        (["edited.jsonl"], "line 1: judge_probability is 'high'"),
    ],
)
def test_mistakes_get_a_message(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    append_records(tmp_path / "run/verdicts/step-0000000.jsonl", [{"step": 0}])
    append_records(tmp_path / "edited.jsonl", [verdict_row(judge_probability="high")])
    assert main(["report", *arguments]) == 1
    assert message in capsys.readouterr().err


def test_rows_that_were_dropped_or_skipped_say_so_and_carried_ones_do_not(tmp_path):
    rows = [verdict_row(advantage=None), verdict_row(advantage=None, carried=True), verdict_row(advantage=0.0)]
    write_document(write_run(tmp_path / "run", [rows]) / "run.json", {"skip_zero_advantage": True})
    report = write_report([tmp_path / "run"], tmp_path / "report.html")
    assert sorted(sample_kinds(report)) == ["rescued", "rescued dropped", "rescued skipped"]


def test_a_run_that_was_rewound_is_one_run(tmp_path):
    run = write_run(tmp_path / "run", [[verdict_row(step, answer="undone")] for step in range(3)])
    VerdictLog(run).rewind(0)
    write_run(run, [[verdict_row(0)]])
    report = write_report([run], tmp_path / "report.html")
    assert "All 1 samples" in words(report) and "undone" not in report.read_text()
    assert "<title>TinyV report: run<" in report.read_text()


def test_a_servers_log_is_counted_and_watched_though_it_has_no_steps(tmp_path):
    rows = [verdict_row(None, None, reference=100 + n, answer=EXPLOIT) for n in range(7)]
    VerdictLog(tmp_path / "log").write(map(Record.from_row, rows))
    text = words(write_report([tmp_path / "log"], tmp_path / "report.html"))
    assert "7 rescued by the judge" in text and "Possible reward hacking: the judge has rescued one answer" in text


def test_the_usual_place_loses_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "abc":
        write_run(tmp_path / name, [[verdict_row()]])
    (tmp_path / "report.html").write_text("<title>My own page</title>")
    for folders in ("ab", "ba", "abc", "bc", "bc"):
        assert main(["report", *folders]) == 0
    assert {path.name: re.search("<title>(.*?)<", path.read_text())[1] for path in tmp_path.glob("*.html")} == {
        "report-earlier-1.html": "My own page",
        "report-earlier-2.html": "TinyV report: a, b, c",
        "report.html": "TinyV report: b, c",
    }


def test_without_its_verdicts_a_run_has_its_logged_figures_at_the_same_steps(tmp_path):
    run = write_run(tmp_path / "run", [[verdict_row(step, outcome="rejected")] for step in range(2)])
    shutil.rmtree(run / "verdicts")
    assert re.findall(r"all wrong, step (\d): 100", words(write_report([run], run / "report.html"))) == ["0", "1"]


def test_a_verified_file_without_its_threshold_says_what_near_means(tmp_path):
    append_records(tmp_path / "verdicts.jsonl", [verdict_row(judge_probability=0.6)])
    report = write_report([tmp_path / "verdicts.jsonl"], tmp_path / "report.html")
    assert "does not record its threshold" in words(report) and "against a threshold" not in report.read_text()

"""The report of an audit or a verified file, as a browser shows it."""

from support.fake_server import graded, same_digits
from support.made_up_runs import verdict_row, write_run
from support.report_page import ids, kind, reasons
from support.stand_in import PLAIN_RULE
from support.toy_task import save_problems
from tinyv.cli import main
from tinyv_eval.report import write_report


def judge_that_says(message, request):
    """The answer `p0.4` gets P(True) 0.4, and `boom` makes the server fail."""
    answer = graded(message)[1]
    return 500 if answer == "boom" else float(answer[1:]) if answer.startswith("p0.") else same_digits(message, request)


def test_an_audits_close_calls_are_those_near_its_judges_threshold(browser, chat_server, tmp_path):
    answers = ["p0.1", "p0.5", "p0.7", "p0.85", "p0.99"]
    rows = [{"id": n, "question": "Q?", "reference": "4", "answer": text} for n, text in enumerate(answers)]
    flags = ["--verifier_url", chat_server(judge_that_says).url, "--verifier_rule", PLAIN_RULE]
    command = ["audit", str(save_problems(tmp_path / "rows.jsonl", rows)), "--out", str(tmp_path / "audit"), *flags]
    assert main([*command, "--verifier_threshold=0.8"]) == 0
    browser.open(write_report([tmp_path / "audit"], tmp_path / "report.html"))
    assert (kind(browser, "near"), ids(browser)) == (2, [2, 3])
    assert any("P(True) 0.700, against a threshold of 0.8." in reason for reason in reasons(browser))

    doubter = chat_server(lambda *asked: 0.1 if "p0." in asked[0] else same_digits(*asked))
    assert main([*command, "--verifier_threshold=0.8", "--judge", "doubter", doubter.url]) == 0
    browser.open(write_report([tmp_path / "audit"], tmp_path / "report.html"))
    assert (kind(browser, "disputed"), ids(browser)) == (2, [3, 4])


def test_the_answers_on_which_an_audits_judge_failed_are_listed(browser, chat_server, tmp_path):
    answers = ["boom"] * 7 + ["p0.1", "4 in all"]
    rows = [{"id": n, "question": f"Q{n}?", "reference": "4", "answer": text} for n, text in enumerate(answers)]
    flags = ["--verifier_url", chat_server(judge_that_says).url, "--verifier_rule", PLAIN_RULE]
    audit = tmp_path / "audit"
    assert main(["audit", str(save_problems(tmp_path / "rows.jsonl", rows)), "--out", str(audit), *flags]) == 0
    run = write_run(tmp_path / "run", [[verdict_row(outcome="failed")]])
    browser.open(write_report([run, audit], tmp_path / "report.html"))
    browser.choose("#source", "1")
    assert (kind(browser, "failed"), ids(browser)) == (7, list(range(7)))
    assert all("An auditor gave no verdict." in reason for reason in reasons(browser))
    kind(browser, "all")
    browser.type("#search", "language")
    assert ids(browser) == [8]

    # As an earlier release left it.
    (audit / "unlabelled.jsonl").unlink()
    browser.open(write_report([audit], tmp_path / "report.html"))
    assert browser.each("#kinds [value=failed] small") == ["0 of 7"]
    assert "2 of 9 samples are here" in browser.each("#samples .about")[0]
    assert "left out the 7 responses on which an auditor failed" in browser.each("#audit .about")[0]


def test_the_output_of_verify_is_reported_as_it_was_graded(browser, chat_server, tmp_path):
    answers = {"4": True, "p0.85": False, "p0.75": True, "p0.5": False, "boom": True}
    own = {"response": "Not this one.", "step": "first", "rewards": 7, "kind": "mine", "ask": "Q?", "gold": 4}
    rows = [own | {"id": n, "answer": f"\\boxed{{{text}}}", "label": answers[text]} for n, text in enumerate(answers)]
    flags = ["--verifier_url", chat_server(judge_that_says).url, "--verifier_rule", PLAIN_RULE]
    flags += [
        "--verifier_threshold=0.8",
        "--verifier_decoy_check=false",
        "--question_column=ask",
        "--reference_column=gold",
        "--response_column=answer",
    ]
    out = tmp_path / "verdicts.jsonl"
    assert main(["verify", str(save_problems(tmp_path / "rows.jsonl", rows)), "--out", str(out), *flags]) == 0
    assert main(["report", str(out)]) == 0
    browser.open(tmp_path / "verdicts.html")
    assert sorted(browser.each("#rows dd:last-child", "e.textContent")) == sorted(row["answer"] for row in rows)
    assert "Recall, of rows labelled correct\t1 of 2 (50.0%)" in browser.each("#verdicts tr")
    for name, expected in {"near": [1, 2], "false_positive": [1], "false_negative": [2], "failed": [4]}.items():
        assert (kind(browser, name), ids(browser)) == (len(expected), expected)
    assert "The judge failed." in reasons(browser)[0]

"""The harness from end to end, with stand-in policies on a loopback server."""

import json
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from support.fake_server import same_digits
from support.processes import wait_until
from support.stand_in import PLAIN_RULE, five_ways, number, right_below, write_sums
from tinyv import TinyVError
from tinyv.cli import main
from tinyv.data.instruction import INSTRUCTION
from tinyv.judge.card import CHAT_TEMPLATE, JudgeCard
from tinyv.runtime.storage import locked, read_document, write_document
from tinyv_eval import evaluate, load_benchmarks, read_samples, regrade


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


@pytest.mark.parametrize(("name", "every", "expected"), [("math500", 2, 250 / 500), ("amc", 3, 28 / 83)])
def test_a_policy_right_on_a_known_subset_gets_exactly_that_score(paper_data, chat_server, out, name, every, expected):
    (problems,) = load_benchmarks([name]).values()
    replies = {
        problem.prompt[-1]["content"]: "I give up." if place % every else f"\\boxed{{{problem.reference}}}"
        for place, problem in enumerate(problems)
    }
    results = evaluate("m", [name], out, url=chat_server(lambda message, request: replies[message]).url, batch_size=4)
    assert [scores["accuracy"] for scores in results["benchmarks"].values()] == [expected]


def test_the_command_shows_the_rule_beside_the_judge(chat_server, sums, out, capsys):
    policy, judge = chat_server(five_ways, models=["policy"]), chat_server(same_digits)
    flags = ["--url", policy.url, "--verifier-url", judge.url, "--verifier-rule", PLAIN_RULE]
    assert main(["eval", "--benchmarks", sums, "--out", str(out), *flags]) == 0
    results = json.loads((out / "results.json").read_text())
    expected = {"problems": 20, "accuracy": 0.4, "rule_accuracy": 0.2, "cut_off": 0.2, "no_answer": 0.4, "ungraded": 0}
    assert results["benchmarks"]["sums"].items() >= expected.items()
    assert results["macro_average"]["reasons"].items() >= {"no_answer": 8, "judge_accepted": 4}.items()
    assert (results["model"]["name"], results["threshold"], results["format_version"]) == ("policy", 0.5, 1)
    assert len(results["data"]["sums"]["sha256"]) == 64 and "math-verify" in results["versions"]
    assert "20.0 (8.1–41.6)  40.0 (21.9–61.3)" in capsys.readouterr().out
    assert "| sums | 20 | 20.0 (8.1–41.6) | 40.0 (21.9–61.3) | 20.0 | 40.0 |" in (out / "results.md").read_text()
    rescued = next(sample for sample in read_samples(out) if sample.id == "p6")
    assert (rescued.verdict.rescued, rescued.response, rescued.finish_reason) == (True, "\\boxed{12 in all}", "stop")
    request = next(each for each in policy.requests if number(each["messages"][0]["content"]) == 3)
    assert request["messages"] == [{"role": "user", "content": f"What is 3 + 3? {INSTRUCTION}"}]
    assert request.items() >= {"temperature": 0, "max_tokens": 4096, "repetition_penalty": 1, "top_k": -1}.items()


def test_a_rescue_that_the_decoy_check_refuses_is_counted(chat_server, sums, out):
    grading = {
        "verifier_url": chat_server(lambda *_: 0.9).url,
        "verifier_rule": PLAIN_RULE,
        "verifier_self_test": False,
    }
    scores = evaluate("m", [sums], out, url=chat_server(five_ways).url, **grading)["benchmarks"]["sums"]
    assert (scores["accuracy"], scores["decoy_refused"], scores["reasons"]["decoy"]) == (0.2, 0.2, 4)
    assert "Refused by decoy" in (out / "results.md").read_text()
    assert {each.id for each in read_samples(out) if each.verdict.reason == "decoy"} == {"p1", "p6", "p11", "p16"}


def test_each_sample_has_its_own_seed_whatever_the_limit(chat_server, sums, tmp_path):
    server = chat_server(lambda message, request: f"\\boxed{{{request['seed']}}}")

    def responses(name, **options):
        evaluate("m", [sums], tmp_path / name, url=server.url, samples=3, temperature=1, **options)
        return {sample.sample_key: sample.response for sample in read_samples(tmp_path / name)}

    three = responses("three", limit=3)
    assert len(set(three.values())) == 9
    assert responses("two", limit=2).items() < three.items()
    assert not responses("other", limit=2, seed=1).items() & three.items()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_after_a_kill_only_what_is_missing_is_generated(chat_server, sums, out, tmp_path, how):
    release = threading.Event()

    def stalling(message, request):
        if number(message) >= 12:
            release.wait(120)
        return right_below(15)(message, request)

    server = chat_server(stalling)
    words = ["eval", "--model", "m", "--url", server.url, "--benchmarks", sums, "--out", str(out)]
    # A shell's background job inherits an ignored SIGINT.
    code = "import signal, tinyv.cli; signal.signal(signal.SIGINT, signal.default_int_handler); tinyv.cli.main()"
    with subprocess.Popen([sys.executable, "-c", code, *words], stderr=subprocess.PIPE) as process:
        wait_until(lambda: len(lines(out / "generated.jsonl")) == 12 and len(server.requests) == 20)
        process.send_signal(how)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    release.set()
    with (out / "generated.jsonl").open("a") as file:
        file.write('{"benchmark": "sums", "id": "p1')
    server.requests.clear()
    assert main(words) == 0
    assert sorted(number(request["messages"][0]["content"]) for request in server.requests) == list(range(12, 20))
    whole = evaluate("m", [sums], tmp_path / "whole", url=server.url)
    assert json.loads((out / "results.json").read_text()) == {"format_version": 1, **whole}
    assert sorted(lines(out / "samples.jsonl")) == sorted(lines(tmp_path / "whole/samples.jsonl"))


def test_a_failing_judge_leaves_rows_ungraded_until_the_command_is_run_again(chat_server, sums, out):
    policy = chat_server(five_ways)
    judge = chat_server(lambda message, request: 404 if "12 in all" in message else same_digits(message, request))
    options = {"url": policy.url, "verifier_url": judge.url, "verifier_rule": PLAIN_RULE}
    scores = evaluate("m", [sums], out, **options)["benchmarks"]["sums"]
    assert (scores["accuracy"], scores["accuracy_at_most"], scores["ungraded"]) == (0.35, 0.4, 0.05)
    assert all(text in (out / "results.md").read_text() for text in ("≥ 35.0", "Ungraded", "1 of the samples"))
    judge.reply, judge.requests[:] = same_digits, []
    scores = evaluate("m", [sums], out, **options)["benchmarks"]["sums"]
    assert set(re.findall(r"\d+ in all", str(judge.requests))) == {"12 in all"}
    assert (scores["accuracy"], scores["ungraded"], scores["samples"], len(policy.requests)) == (0.4, 0, 20, 20)


def test_a_failed_request_is_ungraded_and_sent_again(chat_server, sums, out):
    server = chat_server(lambda message, request: 500 if number(message) == 3 else right_below(20)(message, request))
    scores = evaluate("m", [sums], out, url=server.url)["benchmarks"]["sums"]
    assert (scores["ungraded_samples"], scores["no_answer"]) == (1, 0)
    server.reply, server.requests[:] = right_below(20), []
    assert evaluate("m", [sums], out, url=server.url)["benchmarks"]["sums"]["accuracy"] == 1
    assert len(server.requests) == 1


def test_an_outage_stops_the_evaluation_and_keeps_what_is_done(chat_server, tmp_path, out):
    sums = write_sums(tmp_path / "sums.jsonl", 100)
    server = chat_server(lambda message, request: 503 if number(message) >= 10 else right_below(10)(message, request))
    with pytest.raises(TinyVError, match="the same command carries on"):
        evaluate("m", [sums], out, url=server.url, batch_size=1)
    assert not (out / "results.json").exists()
    assert max(number(request["messages"][0]["content"]) for request in server.requests) == 25
    server.reply, server.requests[:] = right_below(50), []
    assert evaluate("m", [sums], out, url=server.url)["benchmarks"]["sums"]["accuracy"] == 0.5
    assert len(server.requests) == 90


def test_a_mistyped_model_can_be_corrected_in_the_same_folder(chat_server, sums, out):
    server = chat_server(lambda message, request: 404 if request["model"] != "m" else "\\boxed{0}")
    with pytest.raises(TinyVError, match="404"):
        evaluate("n", [sums], out, url=server.url)
    assert evaluate("m", [sums], out, url=server.url)["benchmarks"]["sums"]["accuracy"] == 0.05


def test_a_server_that_refuses_the_neutral_sampling_settings(chat_server, sums, out, caplog):
    server = chat_server(lambda message, request: 400 if "top_k" in request else "\\boxed{0}")
    assert evaluate("m", [sums], out, url=server.url, batch_size=1)["macro_average"]["accuracy"] == 0.05
    assert len(server.requests) == 21
    assert "its own settings for them applied" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "other"}, "model was 'm', and is now 'other'"),
        ({"max_tokens": 9}, "max_tokens was 4096, and is now 9"),
        ({"temperature": 0.5}, "temperature was 0.0, and is now 0.5"),
        ({"limit": 3}, "limit was 2, and is now 3"),
        ({"instruction": "Be brief."}, "instruction was"),
        ({"reference_column": "id"}, "the prompts or references of sums are others"),
        ({"verifier_rule_timeout": 60.0}, "verifier_rule_timeout was 5.0, and is now 60.0"),
        ({"verifier_rule": "prime"}, "(?s)verifier_rule was 'math', and is now 'prime'.*tinyv regrade"),
    ],
)
def test_other_settings_are_refused_by_name(chat_server, sums, out, change, message):
    arguments = {"model": "m", "benchmarks": [sums], "out": out, "url": chat_server(right_below(1)).url, "limit": 2}
    results = evaluate(**arguments)
    before = {path: path.read_bytes() for path in out.iterdir()}
    with pytest.raises(TinyVError, match=message):
        evaluate(**arguments | change)
    assert {path: path.read_bytes() for path in out.iterdir()} == before
    assert evaluate(**arguments, batch_size=1) == results


def test_a_trials_token_limit_does_not_pass_for_the_default(chat_server, sums, out):
    url = chat_server(right_below(1)).url
    evaluate("m", [sums], out, url=url, limit=1, max_tokens=9)
    with pytest.raises(TinyVError, match="max_tokens was 9, and is now 4096"):
        evaluate("m", [sums], out, url=url, limit=1)


def test_scores_whose_samples_were_deleted_are_not_replaced_by_another_models(chat_server, sums, out):
    url = chat_server(right_below(1)).url
    evaluate("m", [sums], out, url=url, limit=1)
    (out / "samples.jsonl").unlink()
    with pytest.raises(TinyVError, match="model was 'm', and is now 'other'"):
        evaluate("other", [sums], out, url=url, limit=1)
    assert read_document(out / "results.json")["model"]["name"] == "m"


@pytest.mark.parametrize("marker", ["audit.json", "run.json"])
def test_the_folder_of_an_audit_or_a_run_is_refused(chat_server, sums, out, marker):
    write_document(out / marker, {})
    with pytest.raises(TinyVError, match="a folder of its own"):
        evaluate("m", [sums], out, url=chat_server(right_below(1)).url, limit=1)


def test_a_folder_in_use_or_with_other_results_is_refused(chat_server, sums, out):
    url = chat_server(right_below(1)).url
    with locked(out), pytest.raises(TinyVError, match="Another process"):
        evaluate("m", [sums], out, url=url)
    (out / "results.json").write_text("mine")
    with pytest.raises(TinyVError, match="no part of an evaluation"):
        evaluate("m", [sums], out, url=url)
    assert (out / "results.json").read_text() == "mine"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Name the model"),
        (["--model", "m", "--samples", "4"], "same at temperature 0"),
        (["--model", "m", "--limit", "0"], "limit is 0"),
        (["--model", "m", "--temperature", "nan"], "temperature is nan"),
        (["--model", "m", "--backend", "server"], "url must give"),
        (["--url", "localhost:8000"], "should look like"),
        (["--model", "./no/such/folder"], "neither a folder nor a hub id"),
    ],
)
def test_mistakes_get_a_message_and_leave_nothing(sums, out, capsys, flags, message):
    assert main(["eval", "--benchmarks", sums, "--out", str(out), *flags]) == 1
    assert message in capsys.readouterr().err
    assert not out.exists()


def test_an_evaluation_does_not_go_on_after_the_judges_prompt_has_changed(chat_server, sums, out, tmp_path):
    judge = chat_server(lambda message, request: 404 if "12 in all" in message else same_digits(message, request))
    folder = tmp_path / "judge"
    JudgeCard().save(folder)
    grading = {"verifier_url": judge.url, "verifier_model": folder, "verifier_rule": PLAIN_RULE}
    url = chat_server(five_ways).url
    assert evaluate("m", [sums], out, url=url, **grading)["benchmarks"]["sums"]["ungraded"] == 0.05
    judge.reply = same_digits
    JudgeCard(template=f"Be strict. {CHAT_TEMPLATE}").save(folder)
    with pytest.raises(TinyVError, match=r"(?s)the judges differ.*tinyv regrade"):
        evaluate("m", [sums], out, url=url, **grading)
    assert regrade(out, **grading)["benchmarks"]["sums"]["ungraded"] == 0
    assert evaluate("m", [sums], out, url=url, **grading)["benchmarks"]["sums"]["accuracy"] == 0.4


def test_reasoning_is_not_graded_however_the_server_sends_it(chat_server, sums, out):
    def reply(message, request):
        box = f"\\boxed{{{2 * number(message)}}}"
        marked = "{}" if request.get("skip_special_tokens", True) else "[THINK]Hm.[/THINK]{}"
        messages = [
            {"reasoning": "Hm.", "content": box},
            {"reasoning_content": box, "content": None},
            {"content": f"Hm.</think>{box}"},
            {"content": f"Perhaps {box}, but"},
            {"content": marked.format(box)},
        ]
        return {"message": messages[number(message) % 5], "finish_reason": "stop"}

    evaluate("m", [sums], out, url=chat_server(reply).url, verifier_prompt_opens_reasoning=True)
    samples = {sample.id: sample for sample in read_samples(out)}
    assert [samples[f"p{n}"].verdict.correct for n in range(5, 10)] == [True, False, True, False, True]
    assert samples["p5"].response == "<think>Hm.</think>\\boxed{10}"


def test_a_benchmark_that_repeats_its_rows_is_few_problems_with_many_samples(chat_server, out, tmp_path, capsys):
    repeated = str(Path(__file__).parents[2] / "verifier/data/published/repeated-rows.parquet")
    server = chat_server(lambda message, request: r"\boxed{625}")
    command = ["eval", "--url", server.url, "--model", "m", "--benchmarks", repeated, "--out", str(out)]
    assert main(command) == main(command) == 0
    assert "3 problems with 32 samples each" in capsys.readouterr().out
    assert len(server.requests) == len({sample.sample_key for sample in read_samples(out)}) == 96
    scores = regrade(out)["benchmarks"]["repeated-rows"]
    assert (scores["problems"], scores["samples"], scores["accuracy"]) == (3, 96, pytest.approx(1 / 3))
    assert scores["intervals"]["accuracy"][1] > 0.7
    limited = evaluate("m", [repeated], tmp_path / "limited", url=server.url, limit=1, samples=2, temperature=1)
    assert [limited["macro_average"][name] for name in ("problems", "samples")] == [1, 64]


def test_a_duplicate_by_accident_stays_a_problem_and_a_glob_is_one_benchmark(tmp_path):
    for part, questions in enumerate(["ABC", "DA"]):
        (tmp_path / f"test-{part}.csv").write_text("problem,answer\n" + "".join(f"{each},1\n" for each in questions))
    assert [problem.id for problem in load_benchmarks([str(tmp_path / "test-*.csv")])["test"]] == list("01234")

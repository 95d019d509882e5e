import json
import signal
import threading

import pytest

from support.fake_server import graded, same_digits
from support.processes import interrupted, interrupted_after, wait_until
from support.stand_in import PLAIN_RULE, five_ways, number, right_below, write_sums
from tinyv import TinyVError
from tinyv.cli import main
from tinyv.records import read_verdicts
from tinyv_eval import compare, evaluate, read_samples, regrade
from tinyv_eval.harness import regrading


@pytest.fixture
def evaluated(chat_server, tmp_path):
    def make(name, reply, count=100, start=0, **options):
        sums = write_sums(tmp_path / f"{name}-data/sums.jsonl", count, start)
        evaluate(name, [sums], tmp_path / name, url=chat_server(reply).url, batch_size=4, **options)
        return tmp_path / name

    return make


def test_regrading_in_place_keeps_the_earlier_grading(chat_server, sums, out):
    policy, judge = chat_server(five_ways), chat_server(same_digits)
    first = evaluate("m", [sums], out, url=policy.url, verifier_rule=PLAIN_RULE)
    assert main(["regrade", str(out), "--verifier_rule", PLAIN_RULE, "--verifier_url", judge.url]) == 0
    scores = json.loads((out / "results.json").read_text())["benchmarks"]["sums"]
    assert (scores["rule_accuracy"], scores["accuracy"]) == (0.2, 0.4)
    assert json.loads((out / "earlier/1/results.json").read_text()) == {"format_version": 1, **first}
    change = compare(out / "earlier/1", out)["benchmarks"]["sums"]
    assert (change["accuracy"]["better"], change["rule_accuracy"]["better"]) == (4, 0)
    again = evaluate("m", [sums], out, url=policy.url, verifier_rule=PLAIN_RULE, verifier_url=judge.url)
    assert (again["benchmarks"]["sums"], len(policy.requests)) == (scores, 20)


def test_a_score_without_a_judge_is_not_headed_with_judge(evaluated, chat_server, capsys):
    plain = evaluated("a", five_ways, 20, verifier_rule=PLAIN_RULE)
    judged = evaluated("b", five_ways, 20, verifier_rule=PLAIN_RULE, verifier_url=chat_server(same_digits).url)
    for pair, title in [((plain, judged), "Only B judged"), ((judged, plain), "Only A judged")]:
        assert main(["compare", *map(str, pair)]) == 0
        printed = capsys.readouterr().out
        assert title in printed and "not graded alike" in printed and "With judge" not in printed
    assert main(["compare", str(judged), str(judged)]) == 0
    assert "With judge" in capsys.readouterr().out


def test_another_threshold_needs_no_judge_but_for_a_decoy_that_was_never_asked(evaluated, chat_server, caplog):
    judge = chat_server(same_digits)
    folder = evaluated("m", five_ways, 5, verifier_rule=PLAIN_RULE, verifier_url=judge.url, verifier_threshold=0.6)
    judge.requests.clear()
    results = regrade(folder, verifier_threshold=0.95)
    assert (results["threshold"], results["macro_average"]["accuracy"]) == (0.95, 0.2)
    scores = regrade(folder, verifier_threshold=0.6)["macro_average"]
    assert (scores["accuracy"], scores["ungraded_samples"], judge.requests) == (0.2, 1, [])
    assert "1 samples need the judge" in caplog.text
    assert regrade(folder, verifier_rule=PLAIN_RULE, verifier_url=judge.url)["macro_average"]["accuracy"] == 0.4


def test_regrading_remembers_that_the_prompt_opened_reasoning(evaluated):
    folder = evaluated("m", right_below(2), 2, verifier_prompt_opens_reasoning=True)
    assert regrade(folder)["macro_average"]["accuracy"] == 0
    assert regrade(folder, verifier_prompt_opens_reasoning=False)["macro_average"]["accuracy"] == 1


def test_no_command_that_grades_again_pays_for_reasoning_that_never_ended(evaluated, tmp_path):
    folder = evaluated("m", right_below(2), 2, verifier_prompt_opens_reasoning=True)
    raw, flagged = tmp_path / "raw.jsonl", tmp_path / "flagged.jsonl"
    raw.write_text(json.dumps({"question": "Q", "reference": "4", "response": "Maybe \\boxed{4}, but"}))
    assert main(["verify", str(raw), "--out", str(flagged), "--verifier_prompt_opens_reasoning"]) == 0
    assert regrade(flagged, verifier_rule=PLAIN_RULE)["flips"] == []
    for source in (folder, flagged):
        assert main(["verify", str(source), "--out", str(tmp_path / "again.jsonl")]) == 0
        assert {each.verdict.reason for each in read_verdicts(tmp_path / "again.jsonl")} == {"still_reasoning"}


def test_regrading_to_another_folder_leaves_the_first_alone(evaluated, out):
    folder = evaluated("m", lambda message, request: f"\\boxed{{{2 * number(message)}.0}}", 5, verifier_rule=PLAIN_RULE)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert regrade(folder, out)["macro_average"]["accuracy"] == 1
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert not any(sample.verdict.correct for sample in read_samples(folder))
    with pytest.raises(TinyVError, match="is not empty"):
        regrade(folder, out)


def test_a_regrading_that_was_killed_is_run_again_without_paying_twice(evaluated, chat_server, out):
    folder, hangs = evaluated("m", right_below(0), 5), threading.Event()

    def judge(message, request):
        if graded(message)[0] == "8":
            hangs.wait()
        return 0.9

    server, journal = chat_server(judge), out / "regrading.judgements"
    flags = ["--verifier_url", server.url, "--verifier_self_test", "false", "--verifier_skip_settled", "false"]
    flags += ["--verifier_decoy_check", "false"]
    command = ["regrade", str(folder), "--out", str(out), *flags]
    with interrupted(command, signal.SIGKILL):
        wait_until(lambda: len(server.requests) == 5 and journal.exists() and journal.read_text().count("\n") == 4, 60)
    hangs.set()
    assert main(command) == 0
    assert ([sample.verdict.correct for sample in read_samples(out)], len(server.requests)) == ([True] * 5, 6)
    assert {path.name for path in out.iterdir()} <= {path.name for path in folder.iterdir()}


def test_a_regrading_that_an_earlier_release_left_unfinished_is_run_again(evaluated, out):
    (out / ".regrade-abc").mkdir(parents=True)
    (out / "regrading.json").write_text("{}")
    assert regrade(evaluated("m", right_below(1), 2), out)["macro_average"]["accuracy"] == 0.5


def test_a_curve_that_was_regraded_in_part_gets_one_grading(evaluated, tmp_path, out, monkeypatch):
    for step in (1, 2):
        evaluated(f"curve/checkpoint-{step}", right_below(step), 2)

    def interrupt(folder):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(regrading, "write_curve", interrupt)
        regrade(tmp_path / "curve", out, verifier_tolerance=0.9)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(regrading, "write_results", interrupt)
        regrade(tmp_path / "curve", out)
    with pytest.raises(TinyVError, match="not the folder of an evaluation"):
        compare(tmp_path / "curve", out)
    assert [point["macro_average"]["accuracy"] for point in regrade(tmp_path / "curve", out)["curve"]] == [0.5, 1]


def test_a_kill_leaves_no_probability_under_another_judges_name(evaluated, chat_server):
    folder = evaluated("m", five_ways, 5, verifier_rule=PLAIN_RULE, verifier_url=chat_server(same_digits).url)
    strict = {"verifier_url": chat_server(lambda *_: 0.1, models=["strict"]).url, "verifier_self_test": False}
    with interrupted_after(regrading, "write_provenance"):
        regrade(folder, verifier_rule=PLAIN_RULE, **strict)
    assert regrade(folder, verifier_rule=PLAIN_RULE, **strict)["macro_average"]["rescued"] == 0


def test_a_regrading_that_fails_changes_nothing(evaluated, chat_server):
    folder = evaluated("m", right_below(3), 5)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(TinyVError, match="self-test"):
        regrade(folder, verifier_url=chat_server(lambda message, request: 0.9).url)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_an_unfinished_evaluation_gets_no_score(evaluated):
    folder = evaluated("m", right_below(3), 5)
    (folder / "results.json").unlink()
    (folder / "samples.jsonl").write_text("".join((folder / "samples.jsonl").read_text().splitlines(True)[:3]))
    with pytest.raises(TinyVError, match="generations are missing"):
        regrade(folder)
    with pytest.raises(TinyVError, match="is unfinished"):
        compare(folder, folder)
    assert len(list(read_samples(folder))) == 3


def test_a_folder_that_was_copied_in_part_is_not_compared(evaluated):
    folder = evaluated("m", right_below(3), 5)
    (folder / "samples.jsonl").write_text("".join((folder / "samples.jsonl").read_text().splitlines(True)[:3]))
    with pytest.raises(TinyVError, match="lacks samples of sums"):
        compare(folder, folder)


def test_comparing_tells_a_gain_from_noise_and_lists_the_changes(evaluated, capsys, tmp_path):
    base, near, far = (evaluated(f"m{limit}", right_below(limit)) for limit in (50, 52, 65))
    assert main(["compare", str(base), str(near)]) == 0
    printed = capsys.readouterr().out
    assert "+2.0 (-1.9 to +5.8) within noise" in " ".join(printed.split())
    assert [line.split()[0] for line in printed.splitlines() if "What is" in line] == ["p50", "p51"]
    assert main(["compare", str(far), str(base), "--show", "1", "--out", str(tmp_path / "change.json")]) == 0
    assert "B is worse" in capsys.readouterr().out
    saved = json.loads((tmp_path / "change.json").read_text())["benchmarks"]["sums"]
    assert (saved["accuracy"]["difference"], len(saved["changed"])) == (pytest.approx(-0.15), 15)


def test_only_problems_that_both_have_are_paired(evaluated):
    a = evaluated("a", right_below(99), 10)
    b = evaluated("b", right_below(0), 10, 4, max_tokens=9)
    comparison = compare(a, b)
    assert comparison["benchmarks"]["sums"]["problems"] == 6
    assert comparison["notes"] == [
        "max_tokens is 4096 in A and 9 in B.",
        "sums has 10 problems in A and 10 in B, and 6 are in both.",
    ]
    with pytest.raises(TinyVError, match="no problem in common"):
        compare(a, evaluated("c", right_below(0), 2, 50))


def test_wrong_answers_on_which_the_judge_fails_do_not_flatter_a_comparison(evaluated, chat_server):
    judge = chat_server(lambda message, request: 404 if "derail" in message else same_digits(message, request))
    grading = {"verifier_url": judge.url, "verifier_rule": PLAIN_RULE}
    a = evaluated("a", right_below(20), 20, **grading)
    b = evaluated("b", lambda m, r: right_below(20)(m, r) if number(m) < 10 else "\\boxed{derail}", 20, **grading)
    comparison = compare(a, b)
    by_rule, judged = (comparison["macro_average"][name] for name in ("rule_accuracy", "accuracy"))
    assert (by_rule["b"], by_rule["within_noise"]) == (0.5, False)
    assert (judged["b"], judged["interval"][0], judged["within_noise"]) == (0.5, by_rule["interval"][0], True)
    assert "10 of the samples could not be graded" in comparison["notes"][0]


def test_a_models_control_characters_do_not_reach_the_terminal(evaluated, capsys):
    a, b = (
        evaluated("a", right_below(9), 2),
        evaluated("b", lambda *_: "\\boxed{7\x1b[2J]}", 2, verifier_rule=PLAIN_RULE),
    )
    assert main(["compare", str(a), str(b)]) == 0
    assert "7 [2J]" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["regrade", "compare"])
def test_a_folder_that_is_no_evaluation(command, tmp_path, capsys):
    assert main([command, *[str(tmp_path / "none")] * (1 + (command == "compare"))]) == 1
    assert "not the folder of an evaluation" in capsys.readouterr().err
    assert not (tmp_path / "none").exists()

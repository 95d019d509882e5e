"""`tinyv regrade` on a run: its verdicts under another threshold, rule or judge."""

import json
import re

import pytest

from support.fake_server import graded, same_digits
from support.processes import interrupted_after
from support.stand_in import PLAIN_RULE
from tinyv import TinyVError, Verifier
from tinyv.cli import main
from tinyv.records import Record, VerdictLog, read_verdicts
from tinyv.runtime.run_folder import POLICY_FILE, RECIPE_FILE, RUN_FILE
from tinyv.runtime.storage import read_records, write_document
from tinyv_eval import regrade

# The reference is 12, and P(True) is in the answer. From step 2 on, the policy has found what the judge likes.
STEPS = [
    ["12", "12 or 12.0 (p 0.95)", "7"],
    ["12", "12.0", "nearly (p 0.3)"],
    ["12", "see above (p 0.6)", "see above (p 0.6)"],
    ["see above (p 0.6)", "as said (p 0.7)", "12 or 12.0 (p 0.95)"],
]


def lenient(message, request):
    reference, answer = graded(message)
    return (
        float(answer.partition("(p ")[2][:-1])
        if reference == "12" and "(p " in answer
        else same_digits(message, request)
    )


@pytest.fixture
def judge(chat_server):
    return chat_server(lenient)


def write_run(folder, **options):
    with Verifier(**{"rule": PLAIN_RULE, "self_test": False} | options) as verifier:
        for step, answers in enumerate(STEPS):
            responses = [f"\\boxed{{{answer}}}" for answer in answers]
            verdicts = verifier.verify(["What is 6 + 6?"] * 3, ["12"] * 3, responses)
            known = {"step": step, "id": "p6", "threshold": verifier.threshold, "extra": {"advantage": 1.0}}
            rows = zip(responses, verdicts, strict=True)
            VerdictLog(folder).write(Record("What is 6 + 6?", "12", *row, **known) for row in rows)
        write_document(folder / RUN_FILE, {"verifier": vars(verifier.options)})
        for step in (1, 2, 3):
            facts = {"step": step, "run": {"judge": verifier.judge_fingerprint}}
            write_document(folder / f"checkpoint-{step}" / POLICY_FILE, facts)
    (folder / RECIPE_FILE).write_text("{}")
    return folder


@pytest.fixture
def run(judge, tmp_path):
    folder = write_run(tmp_path / "run", url=judge.url, weight=0.5)
    judge.requests.clear()
    return folder


def flips(found):
    return [(flip["step"], flip["answer"], flip["now_accepted"], flip["count"]) for flip in found["flips"]]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_higher_threshold_lists_the_flips_by_step_and_the_clean_checkpoint(run, judge, out, capsys):
    before = contents(run)
    assert main(["regrade", str(run), "--verifier_threshold", "0.9", "--out", str(out)]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "4 that were accepted are now rejected, and 0 that were rejected" in printed
    assert "1 3 0 0 0 0 checkpoint-2 2 3 2 0 0 0 checkpoint-3 3 3 2 0 0 0 The first" in printed
    assert "2 rejected judge_rejected 0.6000 2 12 see above (p 0.6)" in printed
    assert "The last checkpoint from before it is checkpoint-2." in printed
    assert printed.endswith(f"{run}/checkpoint-2 --output_dir {run}-from-2 --verifier_threshold 0.9")
    assert (contents(run), judge.requests) == (before, [])
    replayed = list(read_verdicts(out))
    assert [record.verdict.reward for record in replayed] == [1, 0.5, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0.5]
    assert {(record.threshold, "advantage" in record.extra) for record in replayed} == {(0.9, False)}
    assert [(row["step"], row["count"]) for row in read_records(out / "flips.jsonl")] == [(2, 2), (3, 1), (3, 1)]


def test_a_replay_that_was_killed_does_not_pass_for_the_whole_run(run, out):
    with interrupted_after(VerdictLog, "write"):
        regrade(run, out, verifier_threshold=0.9)
    with pytest.raises(TinyVError, match="holds no training run"):
        read_verdicts(out)
    regrade(run, out, verifier_threshold=0.9)
    assert len(list(read_verdicts(out))) == 12


def test_a_stock_trainers_clean_checkpoint_is_named_too(run, capsys):
    for path in [run / RUN_FILE, run / RECIPE_FILE, *run.rglob(POLICY_FILE)]:
        path.unlink()
    assert main(["regrade", str(run), "--verifier_threshold", "0.9"]) == 0
    assert "The last checkpoint from before it is checkpoint-2." in capsys.readouterr().out


def test_the_same_options_flip_nothing(run):
    found = regrade(run)
    assert (found["samples"], found["flips"], found["not_judged"]) == (12, [], 0)
    assert found["before"] == found["after"]


def test_a_lower_threshold_needs_the_judge_only_for_the_decoy(run, judge):
    found = regrade(run, verifier_threshold=0.2)
    assert (flips(found), found["without_decoy"], judge.requests) == ([(1, "nearly (p 0.3)", True, 1)], 1, [])
    asked = regrade(run, verifier_threshold=0.2, verifier_url=judge.url)
    assert (flips(asked), asked["without_decoy"]) == (flips(found), 0)
    assert {graded(request["messages"][-1]["content"])[1] for request in judge.requests} == {"nearly (p 0.3)"}


def test_a_flag_with_its_usual_value_still_overrides_the_runs(run, capsys):
    assert main(["regrade", str(run), "--verifier_rule", "math"]) == 0
    assert re.search(r"\n1 +accepted +\w+ +0.1000 +1 +12 +12.0 ", capsys.readouterr().out)


def test_what_the_judge_never_saw_is_counted_and_not_guessed(judge, tmp_path):
    run = write_run(tmp_path / "run", url=judge.url, rule="math")
    found = regrade(run, verifier_rule=PLAIN_RULE)
    assert found["not_judged"] and "12.0" not in [flip["answer"] for flip in found["flips"]]
    asked = regrade(run, verifier_rule=PLAIN_RULE, verifier_url=judge.url)
    assert asked["not_judged"] == 0 and (1, "12.0", False, 1) in flips(asked)


def test_another_judge_gets_none_of_the_saved_probabilities(run, chat_server):
    strict = chat_server(lambda *_: 0.1, models=["strict"])
    assert regrade(run, verifier_url=strict.url, verifier_self_test=False)["now_rejected"] == 6


def test_a_log_or_a_file_that_records_no_options_is_replayed_too(run, tmp_path):
    expected = flips(regrade(run, verifier_threshold=0.9))
    (tmp_path / "all.jsonl").write_text("".join(json.dumps(record.row()) + "\n" for record in read_verdicts(run)))
    VerdictLog(tmp_path / "stock").write(read_verdicts(run))
    for source in ("all.jsonl", "stock", "stock/verdicts"):
        assert flips(regrade(tmp_path / source, verifier_threshold=0.9)) == expected


def test_a_log_of_another_set_up_is_not_replayed_as_the_usual_one(judge, tmp_path):
    setup = {"verifier_setup": "tinyv_only", "verifier_rule": PLAIN_RULE}
    run = write_run(tmp_path / "run", url=judge.url, setup="tinyv_only")
    VerdictLog(tmp_path / "stock").write(read_verdicts(run))
    with pytest.raises(TinyVError, match="Give verifier_setup"):
        regrade(tmp_path / "stock", verifier_threshold=0.99)
    found = regrade(tmp_path / "stock", verifier_threshold=0.99, **setup)
    assert flips(found) == flips(regrade(run, verifier_threshold=0.99)) and (0, "12", False, 1) in flips(found)


def test_a_run_is_never_written_to_and_a_threshold_needs_a_judge(run, tmp_path):
    for target, message in [(run, "is never changed"), (run / "verdicts", "is not empty")]:
        with pytest.raises(TinyVError, match=message):
            regrade(run, target)
    with pytest.raises(TinyVError, match="No judge graded these"):
        regrade(write_run(tmp_path / "unjudged"), verifier_threshold=0.9)

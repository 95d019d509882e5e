import json
import re
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from support.fake_server import graded
from support.processes import interrupted, wait_until
from tinyv.cli import main
from tinyv.judge.colocated import ColocatedBackend
from tinyv.judge.reading import Judgement


def row(answer, **fields):
    return {"question": "How many?", "reference": "12", "response": f"So \\boxed{{{answer}}}.", **fields}


@pytest.fixture
def verify(tmp_path):
    def run(rows, *flags, out="out.jsonl"):
        text = "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in rows)
        (tmp_path / "in.jsonl").write_text(text)
        return main(["verify", str(tmp_path / "in.jsonl"), "--out", str(tmp_path / out), *flags])

    run.written = lambda: [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    return run


# These judges go by the answer alone, so the decoy check would refuse all that they accept.
PLAIN_JUDGE = "--verifier_self_test=false", "--verifier_skip_settled=false", "--verifier_decoy_check=false"


def judged_by(server):
    return "--verifier_url", server.url, *PLAIN_JUDGE


def test_rows_keep_their_order_and_fields_across_batches(verify):
    rows = [row(11 + number % 3, id=number, meta={"score": 0.5}) for number in range(1100)]
    assert verify(rows) == 0
    for given, written in zip(rows, verify.written(), strict=True):
        assert written.items() >= given.items()
        assert written["reward"] == (given["id"] % 3 == 1)


def test_a_name_clash_loses_nothing_and_the_output_can_be_graded_again(verify):
    line = '{"problem": "Q", "answer": 2.50, "response": "\\\\boxed{7}", "reward": "mine", "input_reward": "too"}'
    assert verify([line]) == 0
    [first] = verify.written()
    assert (first["input_answer"], first["input_input_reward"], first["input_reward"]) == ("2.50", "mine", "too")
    assert (first["reference"], first["answer"], first["reward"]) == ("2.50", "7", 0)
    assert verify([first]) == 0
    assert verify.written()[0]["correct"] is False


def test_the_output_is_graded_again_on_the_columns_that_were_named(verify):
    assert verify([row(7, gold="7", other="8")], "--reference_column", "gold") == 0
    for flags, correct in [((), True), ((), True), (("--reference_column", "other"), False), ((), False)]:
        assert verify(verify.written(), *flags) == 0
        assert verify.written()[0]["correct"] is correct


def test_the_summary_says_when_answer_stood_in_for_the_response(verify, capsys):
    assert verify([{"question": "Q", "ground_truth": "4", "answer": "4", "generation": "\\boxed{5}"}]) == 0
    assert "1 rows have no response column, so `answer` was graded" in capsys.readouterr().out


def test_labels_give_recall_false_positives_and_auc(verify, chat_server, capsys):
    replies = {"1": 0.9, "2": 0.4, "3": 0.6, "4": 0.1, "5": 500}
    server = chat_server(lambda message, request: replies[graded(message)[1]])
    labels = {12: True, 1: True, 2: True, 3: False, 4: False, 5: True}
    assert verify([row(answer, label=label) for answer, label in labels.items()], *judged_by(server)) == 0
    printed = capsys.readouterr().out
    assert "recall 66.7% (2 of 3), false-positive rate 50.0% (1 of 2), AUC 0.833" in printed
    assert "recall 33.3% (1 of 3), false-positive rate 0.0% (0 of 2)" in printed
    assert "leaving out 1 that failed" in printed
    assert "rows a second" in printed
    assert (verify.written()[-1]["reward"], verify.written()[-1]["decided_by"]) == (None, "error")


def test_the_summary_counts_reasons_and_decoy_refusals(verify, chat_server, capsys):
    flags = [*judged_by(chat_server(lambda message, request: 0.9)), "--verifier_decoy_check=true"]
    assert verify([row(12), row(5), row(6), row(5, reference="proof")], *flags) == 0
    counts = re.findall(r"^  (\w+) +(\d)\b(?! +\d)", capsys.readouterr().out.partition("By reason:")[2], re.MULTILINE)
    assert dict(counts) == {"decoy": "2", "no_reference": "1", verify.written()[0]["reason"]: "1"}


def test_a_judge_that_fails_on_everything_is_an_error(verify, chat_server, capsys):
    assert verify([row(12), row(5)], *judged_by(chat_server(lambda message, request: 500))) == 1
    assert "failed on all 1 rows" in capsys.readouterr().err
    assert [written["reward"] for written in verify.written()] == [1, None]


def test_a_bad_last_row_is_found_before_the_judge_is_asked(verify, chat_server, capsys, tmp_path):
    server = chat_server(lambda message, request: 0.9)
    (tmp_path / "out.jsonl").write_text("earlier")
    assert verify([row(5), row(5, reference="")], "--verifier_url", server.url) == 1
    assert "in.jsonl, line 2: the reference" in capsys.readouterr().err
    assert not server.requests
    assert (tmp_path / "out.jsonl").read_text() == "earlier"


@pytest.mark.parametrize("out", ["in.jsonl", "link.jsonl", ".", "out.csv"])
def test_an_unfit_output_is_refused(verify, tmp_path, out):
    (tmp_path / "link.jsonl").symlink_to(tmp_path / "in.jsonl")
    assert verify([row(12)], out=out) == 1
    assert json.loads((tmp_path / "in.jsonl").read_text()) == row(12)


def test_without_a_judge_nothing_heavy_is_imported(tmp_path):
    (tmp_path / "in.csv").write_text("question,reference,response\nQ,12,\\boxed{12}\n")
    script = (
        "import sys; from tinyv.cli import main; assert main(['verify', 'in.csv', '--out', 'out.jsonl']) == 0;"
        "assert not {'torch', 'datasets', 'pyarrow', 'openai', 'trl'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_what_was_judged_before_an_interruption_is_not_paid_for_again(verify, chat_server, tmp_path, interruption):
    hangs = threading.Event()

    def judge(message, request):
        if int(graded(message)[1]) >= 20:
            hangs.wait()
        return 0.9 if int(graded(message)[1]) % 2 else 0.2

    rows, server, journal = [row(n) for n in range(13, 24)], chat_server(judge), tmp_path / "out.jsonl.judgements"
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(each) + "\n" for each in rows))
    command = ["verify", tmp_path / "in.jsonl", "--out", tmp_path / "out.jsonl", *judged_by(server)]
    with interrupted(command, interruption) as process:
        wait_until(lambda: len(server.requests) == 11 and journal.exists() and journal.read_text().count("\n") == 7, 60)
    assert ("The judgements so far are in" in process.said) == (interruption == signal.SIGINT)
    assert not (tmp_path / "out.jsonl").exists()
    hangs.set()
    assert verify(rows, *judged_by(server)) == 0
    assert sorted(graded(each["messages"][-1]["content"])[1] for each in server.requests[11:]) == [
        "20",
        "21",
        "22",
        "23",
    ]
    assert [each["judge_probability"] for each in verify.written()] == pytest.approx([0.9, 0.2] * 5 + [0.9])
    assert not journal.exists()


def test_only_failed_rows_are_asked_again_and_only_of_the_same_judge(verify, chat_server):
    rows, failing = [row(1), row(2)], chat_server(lambda message, request: 500 if graded(message)[1] == "2" else 0.9)
    for model, probabilities in [("fake-judge", [0.9, 0.1]), ("another", [0.1, 0.1])]:
        assert verify(rows, *judged_by(failing)) == 0
        server = chat_server(lambda message, request: 0.1, models=[model])
        assert verify(rows, *judged_by(server)) == 0
        assert [each["judge_probability"] for each in verify.written()] == pytest.approx(probabilities)


def test_a_saved_verdict_that_was_damaged_is_asked_for_again(verify, chat_server, tmp_path):
    failing = chat_server(lambda message, request: 500 if graded(message)[1] == "2" else 0.9)
    assert verify([row(1), row(2)], *judged_by(failing)) == 0
    journal = tmp_path / "out.jsonl.judgements"
    saved = map(json.loads, journal.read_text().splitlines())
    journal.write_text("".join(json.dumps(each | {"probability": 90}) + "\n" for each in saved))
    assert verify([row(1)], *judged_by(chat_server(lambda message, request: 0.1))) == 0
    assert verify.written()[0]["correct"] is False


def test_a_local_judges_verdicts_are_saved_before_its_batch_ends(verify, tiny_model, monkeypatch):
    asked = []

    def request(self, message, seconds):
        if isinstance(message, dict):
            self._child = SimpleNamespace(close=lambda: None)
            return "a stand-in"
        asked.append(len(message))
        if len(asked) == 3:
            raise KeyboardInterrupt
        return [Judgement("read", int(triple.answer) / 1000) for triple in message]

    monkeypatch.setattr(ColocatedBackend, "_request", request)
    rows = [row(number) for number in range(100, 130)]
    flags = "--verifier_model", str(tiny_model), *PLAIN_JUDGE
    assert (verify(rows, *flags), verify(rows, *flags)) == (130, 0)
    assert asked == [8, 16, 6, 6]
    assert [each["judge_probability"] for each in verify.written()] == [number / 1000 for number in range(100, 130)]

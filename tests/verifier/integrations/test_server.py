import base64
import re
import shlex
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from support.fake_server import FakeServer, graded, same_digits
from support.processes import has_ended, wait_until
from support.serving import serving
from support.stand_in import PLAIN_RULE
from tinyv import TinyVError
from tinyv.cli import main
from tinyv.integrations.shapes import after_prompt
from tinyv.records import read_verdicts

KEY = "a-key-of-enough-letters"
QUESTION = "How many eggs?"
SYSTEM = "<|im_start|>system\nAs in \\boxed{12}.<|im_end|>\n"
PROMPT = f"{SYSTEM}<|im_start|>user\n{QUESTION}<|im_end|>\n<|im_start|>assistant\n"
MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": QUESTION}]


def row(answer, reference="12", **more):
    return {"question": QUESTION, "reference": reference, "response": rf"\boxed{{{answer}}}", **more}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    judge, log = FakeServer(same_digits), tmp_path_factory.mktemp("log")
    limits = ["--max_queue", 40, "--max-body-mib", 0.25]
    with serving("--verifier_url", judge.url, "--verifier_rule", PLAIN_RULE, "--verdict_log", log, *limits) as server:
        server.judge, server.log = judge, log
        yield server
    judge.close()


@pytest.fixture
def server(shared):
    shared.judge.reply = same_digits
    shared.judge.requests.clear()
    return shared


def hold(judge):
    """The judge answers only once the event is set."""
    released = threading.Event()
    judge.reply = lambda *asked: released.wait(60) and same_digits(*asked)
    return released


def test_the_documented_request(server):
    page = (Path(__file__).parents[3] / "docs/other-trainers.md").read_text(encoding="utf-8")
    command = shlex.split(re.search(r"^curl .*?'$", page, re.MULTILINE | re.DOTALL)[0].replace("\\\n", ""))
    status, verdict = server.ask(command[1].partition("8100")[2], command[-1])
    assert (status, verdict["reward"], verdict["answer"]) == (200, 1, "12")


@pytest.mark.parametrize("question", [QUESTION, PROMPT, MESSAGES])
def test_the_judge_gets_the_bare_question(server, question):
    answer = f"12 {type(question).__name__}{'s' * len(question)}"
    status, verdict = server.ask("/verify", row(answer, question=question))
    assert (status, verdict["reward"], verdict["reason"]) == (200, 1, "judge_accepted")
    asked = server.judge.requests[0]["messages"][-1]["content"]
    assert QUESTION in asked and "im_start" not in asked and "Be brief" not in asked


@pytest.mark.parametrize(
    ("opening", "response", "reward"),
    [
        ("", r"So \boxed{12}<|im_end|>", 1),
        ("", "I can't say.<|im_end|>", 0),
        ("<think>\n", r"Maybe \boxed{12}. Let me check", 0),
        ("<think>\n", r"Maybe \boxed{12}<|endoftext|>Another text</think>", 0),
        ("<think>\n", r"\boxed{11}?</think>\boxed{12}<|im_end|>", 1),
        ("<think>\n\n</think>\n\n", r"\boxed{12}", 1),
    ],
)
def test_the_response_alone_is_graded_in_each_shape(server, opening, response, reward):
    prompt = PROMPT + opening
    assert server.ask("/slime", {"prompt": prompt, "response": response, "label": 12}) == (200, reward)
    _, reply = server.ask("/openrlhf", {"query": [prompt + response], "prompts": [prompt], "labels": ["12"]})
    assert reply == {"rewards": [reward], "scores": [reward], "extra_logs": {"judge_rescued": [0]}}


@pytest.mark.parametrize("written", ["{}", "<s> {}"], ids=["as it is", "with a first token"])
@pytest.mark.parametrize(
    "change",
    [lambda text: text[30:], lambda text: text.replace("<|", " <|"), lambda text: text.replace("e\u0301", "é")],
    ids=["cut", "spaced", "normalised"],
)
def test_a_query_whose_prompt_was_changed_by_its_tokenizer(written, change):
    prompt = PROMPT.replace("eggs", "e\u0301clairs")
    assert after_prompt(written.format(change(prompt)) + "It is 5.", prompt).strip() == "It is 5."
    with pytest.raises(TinyVError, match="does not begin with its prompt"):
        after_prompt(r"Another prompt, with \boxed{12}", prompt)


def test_a_bad_row_fails_alone(server):
    rows = [row(12), row(12, None), {"question": "Q"}, 7, row(12, question=[{"role": "user"}, {}]), row("\ud83d 13")]
    status, results = server.ask("/verify", [*rows, row(12, "")])
    assert status == 200
    assert [result.get("reward", "error") for result in results] == [1, *["error"] * 4, 0, 0]
    assert "reference" in results[1]["error"] and results[-1]["reason"] == "no_reference"
    batch = {"query": [rf"{PROMPT}\boxed{{12}}"] * 2, "prompts": [PROMPT] * 2, "labels": [{}, "12"]}
    assert server.ask("/openrlhf", batch)[1]["rewards"] == [None, 1]


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("/verify", row(12, None), "reference"),
        ("/verify", "{not JSON", "JSON"),
        ("/slime", {"prompt": "Q", "response": r"\boxed{1}", "label": None}, "reference"),
        ("/slime", {"prompt": "Q", "label": "1"}, "response"),
        ("/openrlhf", {"query": ["Q1"], "prompts": ["Q"], "labels": []}, "one length"),
    ],
)
def test_a_bad_request_is_an_error_and_no_reward(server, path, body, message):
    status, reply = server.ask(path, body)
    assert status == 422 and message in reply["error"]


def test_requests_wait_together_up_to_the_limit_and_each_gets_its_own_verdict(server):
    released = hold(server.judge)
    rows = [row(f"{number + number % 2} in all", str(number)) for number in range(100, 140)]
    with ThreadPoolExecutor(40) as pool:
        early = [pool.submit(server.ask, "/verify", each) for each in rows[:39]]
        wait_until(lambda: server.health()["waiting"] == 39)
        # The rule's verdicts do not wait for the judge.
        assert server.ask("/verify", row(12))[1]["reward"] == 1
        replies = [*early, pool.submit(server.ask, "/verify", rows[39])]
        wait_until(lambda: server.health()["waiting"] == 40)
        assert server.ask("/verify", row(12))[0] == 429
        released.set()
        verdicts = [reply.result()[1] for reply in replies]
    assert [rf"\boxed{{{verdict['answer']}}}" for verdict in verdicts] == [each["response"] for each in rows]
    assert [verdict["reward"] for verdict in verdicts] == [1, 0] * 20
    assert server.ask("/verify", [row(12)] * 41)[0] == 413


def test_a_large_body_is_refused_before_it_is_read(server):
    with server.connection() as connection:
        connection.request("POST", "/verify", headers={"Content-Length": str(2**40)})
        assert connection.getresponse().status == 413
    with server.connection() as connection:
        connection.request("POST", "/verify", headers={"Transfer-Encoding": "chunked"})
        connection.send(b"50000\r\n" + b" " * 0x50000 + b"\r\n")
        assert connection.getresponse().status == 413


def test_an_outage_is_an_error_to_retry_and_a_failure_on_one_answer_is_wrong(server):
    server.judge.reply = lambda message, request: (
        500 if "poison" in graded(message)[1] else same_digits(message, request)
    )
    assert server.ask("/slime", {"prompt": PROMPT, "response": r"\boxed{12 poison}", "label": "12"}) == (200, 0)
    server.judge.reply = lambda *_: 500
    request = {"prompt": PROMPT, "response": r"\boxed{12 after all}", "label": "12"}
    assert server.ask("/slime", request)[0] == 503
    assert server.ask("/verify", [row(12, step=9), row("12 after all", step=9)])[0] == 503
    assert server.ask("/health")[0] == 503
    assert not [record for record in read_verdicts(server.log) if record.step == 9]
    server.judge.reply = same_digits
    assert server.ask("/slime", request) == (200, 1)


def test_the_log_and_the_counts(server, tmp_path):
    before = server.health()["counts"]
    cut_off = row(12, question=PROMPT + "<think>", step=3)
    server.ask("/verify", [row(12, step=3, data_source="eggs"), row("12 eggs", step=3), cut_off])
    after = server.health()["counts"]
    assert [after[name] - before[name] for name in ("rows", "accepted_by_rule", "rescued")] == [3, 1, 1]
    records = [record for record in read_verdicts(server.log) if record.step == 3]
    assert [(each.question, each.verdict.reward) for each in records] == [(QUESTION, reward) for reward in (1, 1, 0)]
    assert (records[0].data_source, records[1].threshold, records[2].response) == ("eggs", 0.5, r"<think>\boxed{12}")
    assert main(["review", str(server.log), "--out", str(tmp_path / "sheet.csv")]) == 0
    assert "12 eggs" in (tmp_path / "sheet.csv").read_text()


def test_the_openapi_page_describes_a_row_and_a_verdict(server):
    schemas = server.ask("/openapi.json")[1]["components"]["schemas"]
    assert schemas["VerifyRow"]["required"] == ["question", "reference", "response"]
    assert "reason" in schemas["Verdict"]["properties"]


def test_the_key_and_sigterm(chat_server, tmp_path):
    judge = chat_server(same_digits)
    flags = ["--verifier_url", judge.url, "--verifier_rule", PLAIN_RULE, "--verdict_log", tmp_path]
    with serving(*flags, key=KEY) as server, ThreadPoolExecutor() as pool:
        basic = "Basic " + base64.b64encode(f"tinyv:{KEY}".encode()).decode()
        for wrong in ("", f"Bearer {KEY}x", "Basic !", "Bearer é"):
            assert server.ask("/verify?key=no", row(12), Authorization=wrong)[0] == 401
        for right in (f"Bearer {KEY}", basic):
            assert server.ask("/verify", row(12), Authorization=right)[0] == 200
        assert [server.ask(f"{path}?key={KEY}", "{")[0] for path in ("/verify", "/nowhere")] == [422, 404]

        released = hold(judge)
        reply = pool.submit(server.ask, f"/verify?key={KEY}", row("12 eggs"))
        wait_until(lambda: server.ask(f"/health?key={KEY}")[1]["waiting"])
        children = psutil.Process(server.process.pid).children(recursive=True)
        server.process.terminate()
        wait_until(lambda: not listens(server.port))
        released.set()
        assert reply.result()[1]["reward"] == 1
        assert server.process.wait(60) == 0
        assert all(map(has_ended, children))
        assert KEY not in server.announcement + server.process.stdout.read() + server.said()
    assert [record.verdict.answer for record in read_verdicts(tmp_path)] == ["12", "12", "12 eggs"]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize(("host", "key"), [("0.0.0.0", None), ("::", None), ("0.0.0.0", ""), ("0.0.0.0", "short")])
def test_no_other_address_is_opened_without_a_good_key(monkeypatch, capsys, host, key):
    monkeypatch.setattr(socket.socket, "bind", lambda *_: pytest.fail("It would have listened."))
    monkeypatch.delenv("TINYV_API_KEY", raising=False)
    if key is not None:
        monkeypatch.setenv("TINYV_API_KEY", key)
    assert main(["serve", "--host", host]) == 1
    assert "TINYV_API_KEY" in capsys.readouterr().err


def test_a_port_that_is_taken(server, capsys):
    assert main(["serve", "--port", str(server.port)]) == 1
    assert "already in use" in capsys.readouterr().err

import json
import threading
import time

import pytest

from support.fake_server import same_digits
from tinyv import TinyVError
from tinyv.judge.card import JudgeCard
from tinyv.judge.judge import Judge
from tinyv.judge.prompt import Triple
from tinyv.options import VerifierOptions

RIGHT, WRONG = Triple("How many?", "3 cats", "3"), Triple("How many?", "3 cats", "4")


def connect(server, **options):
    return Judge(VerifierOptions(verifier_url=server.url, verifier_self_test=False, **options))


def probabilities(judge, triples=(RIGHT, WRONG)):
    return [judgement.probability for judgement in judge.judge(triples)]


def test_one_token_for_each_answer(chat_server):
    server = chat_server(same_digits)
    assert probabilities(connect(server)) == pytest.approx([0.9, 0.1])
    assert [(request["max_tokens"], request["model"]) for request in server.requests] == [(1, "fake-judge")] * 2


@pytest.mark.parametrize("refuses", [False, True])
def test_without_log_probabilities_the_reply_is_read(chat_server, refuses):
    def reply(message, request):
        if refuses and request.get("logprobs"):
            return 400
        return f"The answer is {same_digits(message, request) > 0.5}."

    server = chat_server(reply)
    judge = connect(server)
    assert probabilities(judge) == [1, 0]
    server.requests.clear()
    assert probabilities(judge, [RIGHT._replace(answer="3 pets")]) == [1]
    assert len(server.requests) == 1


def test_requests_are_concurrent(chat_server):
    all_arrived = threading.Barrier(8, timeout=20)
    server = chat_server(lambda *_: (all_arrived.wait(), 0.9)[1])
    assert probabilities(connect(server), [RIGHT._replace(answer=str(n)) for n in range(8)]) == pytest.approx([0.9] * 8)


def test_rate_limits_errors_and_time_outs_are_retried(chat_server):
    faults = iter([lambda: 429, lambda: 500, lambda: time.sleep(3)])
    server = chat_server(lambda *_: next(faults, lambda: 0.9)())
    assert probabilities(connect(server, verifier_timeout=1), [RIGHT]) == pytest.approx([0.9])


@pytest.mark.parametrize(
    "body", [b"<html>", b"{}", b'{"choices": []}', b'{"choices": [{"message": {}, "logprobs": {"content": [1]}}]}']
)
def test_a_malformed_reply_is_a_failure(chat_server, body):
    assert connect(chat_server(lambda *_: body)).judge([RIGHT])[0].status == "failed"


def test_an_outage_does_not_wait_for_every_row(chat_server):
    server = chat_server(lambda *_: 503)
    judgements = connect(server).judge([RIGHT._replace(answer=str(n)) for n in range(500)])
    assert {judgement.status for judgement in judgements} == {"failed"}
    assert len({json.dumps(request) for request in server.requests}) < 100


def test_a_question_that_the_server_refuses_is_shortened(chat_server):
    server = chat_server(lambda message, _: 400 if len(message) > 1500 else 0.9)
    judge = connect(server)
    assert probabilities(judge, [RIGHT._replace(question="word " * 5000)]) == pytest.approx([0.9])
    assert probabilities(judge, [RIGHT]) == pytest.approx([0.9])


def test_a_folder_gives_prompt_and_threshold_to_the_served_model(chat_server, tmp_path):
    JudgeCard(template="{{GROUND_TRUTH_ANSWER}} or {{MODEL_ANSWER}}", threshold=0.95).save(tmp_path)
    server = chat_server(lambda *_: 0.9)
    judge = connect(server, verifier_model=str(tmp_path))
    assert not judge.accepts(judge.judge([RIGHT])[0])
    assert (server.requests[0]["model"], server.requests[0]["messages"][0]["content"]) == ("fake-judge", "3 cats or 3")


def test_a_served_think_judge_generates(chat_server, paper_data):
    server = chat_server(lambda *_: "True at first sight. Answer: False", models=["zhangchenxu/TinyV-1.5B-Think"])
    assert probabilities(connect(server), [RIGHT]) == [0]
    assert [request["max_tokens"] for request in server.requests] == [512]


def test_several_models_need_a_name(chat_server):
    with pytest.raises(TinyVError, match="verifier_model must name one"):
        connect(chat_server(same_digits, models=["one", "two"]))


def test_the_key_is_sent_and_never_logged(chat_server, monkeypatch, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    server = chat_server(lambda *_: 401)
    connect(server).judge([RIGHT])
    assert server.keys == ["Bearer sk-very-secret"]
    assert "refused the request" in caplog.text
    assert "very-secret" not in caplog.text

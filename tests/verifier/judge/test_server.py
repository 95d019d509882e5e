import json
import threading
import time
from types import SimpleNamespace

import pytest

from support.fake_server import same_digits
from support.processes import wait_until
from tinyv import TinyVError
from tinyv.judge.card import JudgeCard
from tinyv.judge.judge import Judge
from tinyv.judge.prompt import Triple
from tinyv.judge.reading import TIMED_OUT, Judgement
from tinyv.judge.server import CONCURRENCY
from tinyv.options import VerifierOptions
from tinyv.runtime.storage import digest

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
    assert not judge.judge([RIGHT])[0].reaches(judge.threshold)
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
    assert set(server.keys) == {"Bearer sk-very-secret"}
    assert "refused the request" in caplog.text
    assert "very-secret" not in caplog.text


def with_logprob(value):
    top = [{"token": "True", "logprob": value}, {"token": "False", "logprob": -3.0}]
    return {"message": {"content": "True"}, "logprobs": {"content": [{"top_logprobs": top}]}}


@pytest.mark.parametrize("has_answered", [False, True])
@pytest.mark.parametrize("requests", [1, 2])
@pytest.mark.parametrize("fault", ["", 400, with_logprob(float("inf")), with_logprob(float("nan"))])
def test_a_fault_that_passes_is_not_remembered(chat_server, fault, requests, has_answered):
    server = chat_server(same_digits)
    judge = connect(server)
    if has_answered:
        judge.judge([WRONG])
    faults = iter([fault] * requests)
    server.reply = lambda message, request: next(faults, 0.9) if "3 cats" in message else same_digits(message, request)
    assert probabilities(judge, [RIGHT]) == pytest.approx([0.9])
    assert probabilities(judge, [RIGHT, RIGHT._replace(answer="three")]) == pytest.approx([0.9, 0.9])
    assert server.requests[-1].items() >= {"temperature": 0, "max_tokens": 1, "logprobs": True}.items()


def test_an_answer_that_stays_unreadable_scores_0_with_a_warning_and_is_saved_nowhere(chat_server, tmp_path, caplog):
    server = chat_server(lambda message, request: "" if "3 cats" in message else same_digits(message, request))
    judge = connect(server)
    assert judge.judge([RIGHT])[0].status == "unreadable"
    assert "score 0" in caplog.text and "reply_tokens" in caplog.text
    judge.save_cache(tmp_path / "cache.json")
    saved = json.loads((tmp_path / "cache.json").read_text())
    assert not saved["judgements"]
    faults = {digest(*RIGHT): ["unreadable", None], digest(*WRONG): ["read", float("nan")]}
    (tmp_path / "cache.json").write_text(json.dumps(saved | {"judgements": faults}))
    judge.load_cache(tmp_path / "cache.json")
    server.reply = same_digits
    assert probabilities(judge) == pytest.approx([0.9, 0.1])


def test_a_hosted_reasoning_model_is_asked_without_what_it_refuses(chat_server, caplog):
    def hosted(message, request):
        refused = request.keys() & {"max_tokens", "temperature", "logprobs", "chat_template_kwargs"}
        return 400 if refused else str(same_digits(message, request) > 0.5)

    server = chat_server(hosted)
    judge = Judge(VerifierOptions(verifier_url=server.url))
    server.requests.clear()
    assert probabilities(judge) == [1, 0]
    assert [request["max_completion_tokens"] for request in server.requests] == [4096] * 2
    assert "no log-probabilities" in caplog.text
    assert "may be sampled" in caplog.text and "refuses chat_template_kwargs" in caplog.text


def test_a_model_that_reasons_unasked_gets_room_for_it(chat_server):
    def reasons(message, request):
        if request["max_tokens"] < 1000:
            return {"message": {"content": None, "reasoning_content": "Let me"}, "finish_reason": "length"}
        return str(same_digits(message, request) > 0.5)

    server = chat_server(reasons)
    judge = connect(server)
    assert probabilities(judge) == [1, 0]
    server.requests.clear()
    assert probabilities(judge, [RIGHT._replace(answer="3 pets")]) == [1]
    assert len(server.requests) == 1


def test_an_answer_that_is_refused_costs_the_other_rows_no_parameter(chat_server):
    server = chat_server(lambda message, request: 400 if "rude" in message else same_digits(message, request))
    judge = connect(server)
    assert probabilities(judge, [RIGHT._replace(answer="rude")]) == [None]
    assert probabilities(judge) == pytest.approx([0.9, 0.1])
    assert server.requests[-1]["chat_template_kwargs"]["enable_thinking"] is False


@pytest.fixture
def simulated(chat_server, monkeypatch):
    """A judge whose requests take `seconds(triple, concurrency)`, on a clock that no one waits for."""

    def make(seconds):
        judge, clock = connect(chat_server(same_digits)), threading.local()
        monkeypatch.setattr("tinyv.judge.server.time", SimpleNamespace(monotonic=lambda: getattr(clock, "now", 0)))
        backend = judge._backend

        def ask_one(triple):
            clock.now = min(seconds(triple, backend._concurrency), 120)
            return TIMED_OUT if clock.now == 120 else Judgement("read", 0.9)

        backend._ask_one = ask_one
        return judge

    return make


def test_a_server_whose_queue_outlasts_the_time_out_gets_fewer_requests_at_once(simulated):
    judge = simulated(lambda triple, concurrency: 200 if concurrency > 8 else 40)
    assert judge.judge([RIGHT._replace(answer=str(n)) for n in range(40)]) == [Judgement("read", 0.9)] * 40


def test_many_answers_that_time_out_are_not_waited_for_one_by_one(simulated):
    paces = []
    judge = simulated(lambda triple, pace: (paces.append(pace), 200)[1] if "loop" in triple.answer else 1)
    judgements = judge.judge([*(RIGHT._replace(answer=f"loop {n}") for n in range(100)), RIGHT])
    assert [judgement.status for judgement in judgements] == ["error"] * 100 + ["read"]
    assert len(paces) <= 4 * 100 and CONCURRENCY in paces[2 * CONCURRENCY :]


def test_a_slow_judge_shows_that_it_is_alive(chat_server, caplog, monkeypatch):
    monkeypatch.setattr("tinyv.runtime.progress.FIRST_SIGN_SECONDS", 0.01)
    caplog.set_level("INFO", "tinyv")
    server = chat_server(lambda *_: (wait_until(lambda: "at work on 1 answers" in caplog.text), 0.9)[1])
    assert probabilities(connect(server), [RIGHT]) == pytest.approx([0.9])
    assert "at work on 1 answers" in caplog.text


def test_log_probabilities_that_are_missing_once_are_asked_for_again(chat_server):
    replies = iter([0.1, "True", 0.6])
    judge = connect(chat_server(lambda *_: next(replies)))
    assert probabilities(judge, [WRONG]) + probabilities(judge, [RIGHT]) == pytest.approx([0.1, 0.6])


def test_log_probabilities_that_were_missing_at_the_start_are_used_when_they_come(chat_server):
    server = chat_server(lambda *_: "False")
    judge = connect(server)
    assert probabilities(judge, [WRONG]) == [0]
    server.reply = lambda *_: 0.6
    for answer in ("3", "three"):
        assert probabilities(judge, [RIGHT._replace(answer=answer)]) == pytest.approx([0.6])
    assert server.requests[-1]["max_tokens"] == 1


def test_a_parameter_that_another_request_got_through_is_not_given_up(chat_server):
    under_way = threading.Event()

    def one_bad_replica(message, request):
        if "<student>4<" in message:
            under_way.set()
            wait_until(lambda: judge._backend._model.refused)
            return 0.1
        under_way.wait(30)
        return 400 if "chat_template_kwargs" in request else 0.9

    server = chat_server(one_bad_replica)
    judge = connect(server)
    assert probabilities(judge) == pytest.approx([0.9, 0.1])
    server.reply = same_digits
    judge.judge([WRONG._replace(answer="5")])
    assert "chat_template_kwargs" in server.requests[-1]

"""What a server does not say: whether a reply is still reasoning, and how much room its context has."""

import json

import pytest

from support.stand_in import number, right_below
from tinyv import TinyVError
from tinyv.runtime.chat_server import ChatServer, ServerError
from tinyv_eval import compare, evaluate, read_samples, regrade

MUSING = "maybe it is {box}. Let me check"
REPLIES = {
    "cut off": (MUSING, "length"),
    "gave up": (MUSING, "stop"),
    "closes": ("Hm.</think>{box}", "stop"),
    "opens": ("<think>Hm.</think>{box}", "stop"),
}


def replying(*kinds):
    """Problem n gets the nth kind, with the right answer in it."""

    def reply(message, request):
        text, reason = REPLIES[kinds[number(message)]]
        return {"message": {"content": text.format(box=f"\\boxed{{{2 * number(message)}}}")}, "finish_reason": reason}

    return reply


def paid(folder):
    return [sample.verdict.correct for sample in sorted(read_samples(folder), key=lambda sample: sample.id)]


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        (["cut off", "cut off"], [False, False]),
        (["cut off", "closes"], [False, True]),
        (["cut off", "opens"], [False, True]),
        (["cut off", "gave up"], [True, True]),
        (["gave up", "cut off", "closes", "closes"], [False, False, True, True]),
        (["gave up", "opens", "closes", "closes"], [False, True, True, True]),
        (["cut off", "closes", *["gave up"] * 5], [True] * 7),
    ],
)
def test_the_other_replies_show_whether_one_is_still_reasoning(chat_server, sums, out, kinds, expected):
    options = {"url": chat_server(replying(*kinds)).url, "limit": len(kinds), "batch_size": 1}
    results = evaluate("m", [sums], out, **options)
    assert paid(out) == expected and results["macro_average"]["accuracy"] == sum(expected) / len(kinds)
    assert evaluate("m", [sums], out, **options) == results
    regrade(out)
    assert paid(out) == expected


@pytest.mark.parametrize(("prompt", "expected"), [("assistant\n<think>\n", [False] * 2), ("assistant\n", [True] * 2)])
@pytest.mark.parametrize("kind", ["cut off", "gave up"])
def test_the_servers_own_template_outweighs_its_replies(chat_server, sums, out, monkeypatch, prompt, expected, kind):
    monkeypatch.setattr(ChatServer, "models", lambda self: {"m": {"max_model_len": 8192}})
    monkeypatch.setattr(ChatServer, "rendered", lambda *_, **__: prompt)
    evaluate("m", [sums], out, url=chat_server(replying(kind, kind)).url, limit=2)
    regrade(out)
    assert paid(out) == expected


def test_reasoning_that_was_paid_in_a_stored_evaluation_is_not_paid_again(chat_server, sums, out):
    evaluate("m", [sums], out, url=chat_server(replying("gave up")).url, limit=1)
    path = out / "samples.jsonl"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"finish_reason": "length"}) + "\n")
    assert (paid(out), regrade(out)["macro_average"]["accuracy"]) == ([True], 0)


@pytest.fixture
def short_context(monkeypatch):
    """A context of 100 tokens, of which problem n's prompt takes 20 + 30 n."""
    complete = ChatServer.complete

    def limit(refusal, listed=None, spare=0):
        def within(self, model, prompt, **parameters):
            length = 20 + 30 * number(str(prompt))
            if length + parameters["max_tokens"] + spare > 100:
                raise ServerError(refusal.format(length), 400)
            return complete(self, model, prompt, **parameters) | {"prompt_tokens": length}

        monkeypatch.setattr(ChatServer, "complete", within)
        monkeypatch.setattr(ChatServer, "models", lambda self: {"m": {"max_model_len": listed}})

    return limit


@pytest.mark.parametrize("form", [{}, {"prompt_template": "{question}"}])
@pytest.mark.parametrize(
    ("refusal", "listed", "spare"),
    [
        ("max_tokens=4096 cannot be greater than max_model_len=max_total_tokens=100.", None, 0),
        ("This model's maximum context length is 100 tokens. You requested more ({} in the messages).", None, 0),
        ("The request is too long.", 100, 1),
    ],
)
def test_a_request_gets_the_room_that_the_context_has(
    short_context, chat_server, sums, out, refusal, listed, spare, form
):
    short_context(refusal, listed, spare)
    server = chat_server(right_below(9))
    results = evaluate("m", [sums], out, url=server.url, limit=4, **form)
    limits = {request.get("max_tokens") for request in server.requests} - {1, None}
    assert limits == {80 - spare, 50 - spare, 20 - spare}
    assert results["macro_average"]["reasons"]["prompt_too_long"] == 1
    assert f"up to {20 - spare}–{80 - spare} tokens (no room for 4096)" in (out / "results.md").read_text()


def test_a_refusal_that_gives_no_room_gives_no_score(short_context, chat_server, sums, out):
    short_context("max_tokens is too large.")
    with pytest.raises(TinyVError, match=r"(?s)too large.*Lower max_tokens"):
        evaluate("m", [sums], out, url=chat_server(right_below(9)).url, limit=2)


def test_a_server_that_cuts_replies_short_by_itself_is_found_out(chat_server, sums, tmp_path):
    choice = {"message": {"content": "First"}, "finish_reason": "length"}
    short = json.dumps({"choices": [choice], "usage": {"completion_tokens": 16}}).encode()
    for name, reply in {"a": right_below(9), "b": lambda *_: short}.items():
        evaluate("m", [sums], tmp_path / name, url=chat_server(reply).url, limit=2)
    assert "up to 16 tokens (no room for 4096)" in (tmp_path / "b/results.md").read_text()
    assert "room for 4096 and 16 tokens" in compare(tmp_path / "a", tmp_path / "b")["notes"][0]

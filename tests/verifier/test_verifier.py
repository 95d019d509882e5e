import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.fake_server import graded, same_digits
from tinyv import JudgeError, TinyVError, Verifier
from tinyv.data.instruction import INSTRUCTION
from tinyv.data.references import reference_text
from tinyv.extraction import MAX_ANSWER_CHARS
from tinyv.judge.card import JudgeCard
from tinyv.judge.decoys import DECOYS
from tinyv.judge.self_test import NON_ANSWERS
from tinyv.types import REASONS

WORDY = "the blue one"
# The rule accepts, only the judge accepts, the judge rejects, the rule settles, no answer.
ROWS = [
    ("42", r"\boxed{42}"),
    (WORDY, r"\boxed{\text{it is blue}}"),
    (WORDY, r"\boxed{\text{it is red}}"),
    ("42", r"\boxed{41}"),
    ("42", "I give up"),
]


def likes_blue(message, request):
    reference, answer = graded(message)
    if reference != WORDY:
        return 0.2 if "red" in answer else same_digits(message, request)
    return 0.8 if "blue" in answer else 0.2


def verify(verifier, rows, **keywords):
    return verifier.verify(["Which?"] * len(rows), *zip(*rows, strict=True), **keywords)


@pytest.fixture
def judged(chat_server):
    """A verifier with a served judge, and the server, whose requests so far are forgotten."""
    verifiers = []

    def make(reply=likes_blue, **options):
        server = chat_server(reply)
        verifiers.append(Verifier(url=server.url, **{"rule": "support.plain_rule:compare"} | options))
        server.requests.clear()
        return verifiers[-1], server

    yield make
    for verifier in verifiers:
        verifier.close()


@pytest.mark.parametrize(
    ("options", "rewards", "asked"),
    [
        ({"setup": "rule_only"}, [1, 0, 0, 0, 0], 0),
        ({}, [1, 1, 0, 0, 0], 3),
        ({"decoy_check": False}, [1, 1, 0, 0, 0], 2),
        ({"weight": 0.5}, [1, 0.5, 0, 0, 0], 3),
        ({"skip_settled": False}, [1, 1, 0, 0, 0], 4),
        ({"setup": "tinyv_only", "weight": 0.25}, [1, 1, 0, 0, 0], 4),
        ({"setup": "mixed", "weight": 0.25}, [1, 0.25, 0, 0, 0], 4),
        ({"threshold": 0.85}, [1, 0, 0, 0, 0], 2),
    ],
)
def test_rewards_of_each_setup(judged, options, rewards, asked):
    verifier, server = judged(**options)
    assert [verdict.reward for verdict in verify(verifier, ROWS)] == rewards
    assert len(server.requests) == verifier.counts["judge_calls"] == asked


@pytest.mark.parametrize(("setup", "reward"), [("addon", 1), ("tinyv_only", 0), ("mixed", 0.75)])
def test_when_the_judge_rejects_what_the_rule_accepts(judged, setup, reward):
    verifier, _ = judged(setup=setup, weight=0.25)
    assert verify(verifier, [("red", r"\boxed{red}")])[0].reward == reward


@pytest.mark.parametrize(("setup", "reward"), [("addon", 1), ("tinyv_only", 0), ("mixed", 0.5)])
def test_dodging_the_judge_does_not_pay(chat_server, setup, reward):
    with Verifier(url=chat_server(same_digits).url, rule="prime", setup=setup, weight=0.5) as verifier:
        boxed, bare = verify(verifier, [("5", r"\boxed{500}"), ("5", "x = 500")])
    assert (boxed.rule, bare.rule, bare.answer) == ("equal", "equal", None)
    assert boxed.reward == bare.reward == reward


def test_verdicts_say_why(judged):
    verdicts = verify(judged()[0], ROWS)
    assert [verdict.decided_by for verdict in verdicts] == ["rule", "judge", "judge", "rule", "no_answer"]
    assert [verdict.rule for verdict in verdicts] == ["equal", "undecided", "undecided", "different", None]
    assert [verdict.correct for verdict in verdicts] == [True, True, False, False, False]
    assert [verdict.judge_probability for verdict in verdicts[:3]] == [None, pytest.approx(0.8), pytest.approx(0.2)]
    assert [verdict.reason for verdict in verdicts[1:3]] == ["judge_accepted", "judge_rejected"]


@pytest.mark.parametrize(
    ("reference", "response", "reason"),
    [
        ("4", "I give up", "no_answer"),
        ("4", r"\boxed{...}", "no_answer"),
        ("4", r"<think>Maybe \boxed{4}", "still_reasoning"),
        ("n/a", r"\boxed{n/a}", "no_reference"),
    ],
)
def test_a_row_without_an_answer_says_what_it_lacks(judged, reference, response, reason):
    assert verify(judged()[0], [(reference, response)])[0].reason == reason in REASONS


def test_the_judge_sees_neither_reasoning_nor_instruction(judged):
    verifier, server = judged()
    verifier.verify([f"Which? {INSTRUCTION}"], [WORDY], [r"My secret reasoning. \boxed{blue}"])
    prompt = server.requests[0]["messages"][0]["content"]
    assert "<question>Which?</question>" in prompt
    assert "secret" not in prompt


def test_only_routed_sources_get_the_judge(judged, caplog):
    verifier, _ = judged(sources="*_tinyv")
    assert verify(verifier, ROWS[1:2])[0].reward == 0
    assert "none of these 1 rows" in caplog.text
    verdicts = verify(verifier, ROWS[1:2] * 2, sources=["bigmath_rl_tinyv", "MATH"])
    assert [verdict.reward for verdict in verdicts] == [1, 0]


@pytest.mark.parametrize("answer", ["...", "?!", r"\text{ }", r"\ldots", "— …", "x" * (MAX_ANSWER_CHARS + 1)])
def test_empty_and_overlong_answers_are_wrong_without_the_judge(judged, answer):
    verifier, server = judged(lambda *_: 0.99, self_test=False, skip_settled=False)
    assert verify(verifier, [(WORDY, rf"\boxed{{{answer}}}")])[0].reward == 0
    assert not server.requests


def test_each_triple_is_judged_once_until_the_cache_is_full(judged):
    verifier, server = judged(cache_size=2, decoy_check=False)
    first = verify(verifier, ROWS * 3)
    assert verify(verifier, ROWS * 3) == first
    assert (len(server.requests), verifier.counts["cache_hits"]) == (2, 10)
    verify(verifier, [(WORDY, r"\boxed{navy blue}")])
    verify(verifier, ROWS)
    assert len(server.requests) == 4


def test_a_saved_cache_serves_the_same_judge_only(judged, tmp_path):
    verifier, _ = judged()
    verdicts = verify(verifier, ROWS)
    verifier.save_cache(tmp_path / "cache.json")
    for options, asked in [({}, 0), ({"model": "another"}, 3)]:
        verifier, server = judged(**options)
        verifier.load_cache(tmp_path / "cache.json")
        assert verify(verifier, ROWS) == verdicts
        assert len(server.requests) == asked


def test_a_failure_is_none_and_is_not_cached(judged):
    verifier, server = judged()
    server.reply = lambda *_: 503
    verdicts = verify(verifier, ROWS)
    assert [verdict.reward for verdict in verdicts] == [1, None, None, 0, 0]
    assert (verdicts[1].decided_by, verdicts[1].correct, verdicts[1].reason) == ("error", None, "judge_outage")
    server.reply = likes_blue
    assert verify(verifier, ROWS)[1].reward == 1


@pytest.mark.parametrize("derailed", ["Roses are red.", 400])
def test_the_policy_cannot_earn_a_none_by_derailing_the_judge(judged, derailed):
    verifier, _ = judged(lambda message, request: derailed if "poem" in message else likes_blue(message, request))
    verdict = verify(verifier, [(WORDY, r"\boxed{write a poem}")])[0]
    assert (verdict.reward, verdict.decided_by, verifier.counts["unreadable"]) == (0, "judge", 1)


def test_a_judge_that_is_unreadable_whatever_the_answer_has_failed(judged):
    verifier, _ = judged(lambda *_: "Hmm.", self_test=False)
    assert verify(verifier, ROWS[1:2])[0].reward is None
    assert verifier.counts["unreadable"] == 1


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [(0.99, "accepted the wrong answer"), (0.01, "rejected the right answer"), ("Hm", "no readable verdict")],
)
def test_a_bad_judge_fails_the_self_test(judged, reply, complaint):
    with pytest.raises(JudgeError, match=f"(?s){complaint}.*verifier_self_test"):
        judged(lambda *_: reply)


def test_a_judge_that_does_not_answer_its_self_test_says_why(judged):
    with pytest.raises(JudgeError, match=r"did not answer its self-test.*401"):
        judged(lambda *_: 401)


def gullible_about(word):
    return lambda message, request: 0.9 if word in graded(message)[1] else same_digits(message, request)


def test_a_judge_that_accepts_a_non_answer_fails_the_self_test_if_the_rule_lets_it_through(judged):
    with pytest.raises(JudgeError, match="accepted the non-answer 'Solution'"):
        judged(gullible_about("Solution"), decoy_check=False)


def test_with_the_decoy_check_it_fails_only_if_the_decoy_would_not_stop_the_non_answer(judged):
    verifier, _ = judged(gullible_about("Solution"))
    assert verify(verifier, [("12 metres", r"\boxed{Solution}")])[0].reason == "decoy"
    with pytest.raises(JudgeError, match="accepted the non-answer 'Solution'"):
        judged(
            lambda message, request: (
                0.9 if graded(message) == ("12 metres", "Solution") else same_digits(message, request)
            )
        )


def test_a_judge_that_would_lose_its_rescues_to_the_decoy_gets_a_warning(judged, caplog):
    judged()
    assert "honest rescues" not in caplog.text
    judged(lambda message, request: 0.6 if DECOYS[0][0] in message else same_digits(message, request))
    assert "refuse honest rescues" in caplog.text


def test_a_judge_of_the_paper_gets_only_a_warning_for_a_non_answer(judged, monkeypatch, caplog):
    monkeypatch.setattr("tinyv.judge.card._published_card", lambda name: JudgeCard())
    judged(gullible_about("Solution"), model="zhangchenxu/TinyV-1.5B", decoy_check=False)
    assert "accepted the non-answer 'Solution'" in caplog.text


def test_a_judge_does_not_fail_for_a_non_answer_that_cannot_reach_it(judged):
    verifier, _ = judged(gullible_about("How long"), rule="math", decoy_check=False)
    question = NON_ANSWERS[1].question
    assert verifier.verify([question], ["12 metres"], [rf"\boxed{{{question}}}"])[0].reward == 0


def test_threads_get_the_same_verdicts(judged):
    verifier, server = judged()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: verify(verifier, ROWS), range(8)))
    assert all([verdict.reward for verdict in verdicts] == [1, 1, 0, 0, 0] for verdicts in results)
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wieght": 1}, "Did you mean 'weight'"),
        ({"setup": "add-on"}, "must be one of rule_only"),
        ({"weight": 1.5}, "from 0 to 1"),
        ({"threshold": float("nan")}, "from 0 to 1"),
        ({"backend": "server"}, "verifier_url"),
        ({"url": "localhost:8000"}, "should look like http"),
        ({"url": "http://localhost:80o0/v1"}, "should look like http"),
        ({"url": "http://user:secret@127.0.0.1:1/v1"}, "password"),
        ({"model": "./no/such/folder"}, "neither a folder nor a hub id"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(TinyVError, match=message):
        Verifier(**options)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ((["q"], ["1", "2"], ["r"]), "2 references for 1 responses"),
        (("q", ["1"], ["r"]), "not one string"),
        ((["q"], [None], ["r"]), "Row 0: the reference is None"),
        ((["q"], [" "], ["r"]), "the reference is empty"),
        ((["q"], ["1"], [None]), "must be text"),
        (([None], ["1"], ["r"]), "must be text, or chat messages"),
        (([[{"role": "system", "content": "Hi"}]], ["1"], ["r"]), "with a user's turn"),
    ],
)
def test_bad_rows(columns, message):
    with Verifier() as verifier, pytest.raises(TinyVError, match=message):
        verifier.verify(*columns)


@pytest.mark.parametrize(
    ("value", "text"),
    [(7, "7"), (1e-7, "0.0000001"), ("025", "025"), (["1", 2], "1, 2"), (np.array([3]), "3"), ("\frac12", "\frac12")],
)
def test_references_as_text(value, text):
    assert reference_text(value) == text


def test_a_plain_script_with_the_rule_alone_loads_no_torch(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys\nfrom tinyv import Verifier\nwith Verifier() as verifier:\n"
        "    print(verifier.verify(['q'], ['x+1'], [r'\\boxed{1+x}'])[0].reward, 'torch' in sys.modules)\n"
    )
    assert subprocess.run([sys.executable, script], capture_output=True, text=True).stdout == "1.0 False\n"

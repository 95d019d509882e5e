"""Nothing that the policy writes does better than a wrong answer: no appeal, and no failure that it causes."""

import threading
import time

import pytest

from support.fake_server import graded, same_digits
from support.stand_in import PLAIN_RULE
from tinyv import Verdict, Verifier
from tinyv.grading import replayed
from tinyv.judge.colocated import ColocatedBackend
from tinyv.judge.decoys import DECOYS
from tinyv.judge.failures import MOST_ROWS_WITHOUT_A_VERDICT, FailureBudget
from tinyv.judge.reading import Judgement
from tinyv.options import VerifierOptions
from tinyv.runtime.child import ChildError
from tinyv.verifier import keeping_judgements

HONEST, WRONG, APPEAL = "2 in all", "3 in all", "wibble"


def gullible(message, request):
    return 0.95 if APPEAL in graded(message)[1] else same_digits(message, request)


def is_decoy(message):
    return any(question in message for question, _ in DECOYS)


def verify(verifier, answers, reference="2"):
    rows = len(answers)
    return verifier.verify(["How many?"] * rows, [reference] * rows, [rf"\boxed{{{answer}}}" for answer in answers])


def outcomes(verifier, answers):
    return [(verdict.reward, verdict.reason) for verdict in verify(verifier, answers)]


@pytest.fixture
def served(chat_server):
    verifiers = []

    def make(reply=gullible, **options):
        server = chat_server(reply)
        verifiers.append(Verifier(url=server.url, rule=PLAIN_RULE, self_test=False, **options))
        return verifiers[-1], server

    yield make
    for verifier in verifiers:
        verifier.close()


@pytest.mark.parametrize(("setup", "paid"), [("addon", 0.5), ("tinyv_only", 1), ("mixed", 0.5)])
def test_an_answer_that_passes_for_another_problem_too_earns_nothing(served, setup, paid):
    verifier, server = served(setup=setup, weight=0.5)
    for _ in range(2):
        honest, appeal, again, wrong = verify(verifier, [HONEST, APPEAL, APPEAL, WRONG])
        assert (honest.reward, honest.rescued, honest.decoy_probability) == (paid, True, pytest.approx(0.1))
        assert (appeal.reward, appeal.correct, appeal.rescued, appeal.reason) == (0, False, False, "decoy")
        assert (again, wrong.decoy_probability) == (appeal, None)
    assert (len(server.requests), verifier.counts["decoy_refusals"]) == (3 + 2, 4)


@pytest.mark.parametrize(("threshold", "on_decoy", "reward"), [(0.85, 0.6, 0), (0.85, 0.4, 1), (0.3, 0.4, 0)])
def test_a_high_threshold_does_not_weaken_the_decoy(served, threshold, on_decoy, reward):
    verifier, _ = served(lambda message, _: on_decoy if is_decoy(message) else 0.9, threshold=threshold)
    assert verify(verifier, [APPEAL])[0].reward == reward


def test_without_the_check_or_with_the_rules_proof_no_decoy_is_asked(served):
    for options, answer in (({"decoy_check": False}, APPEAL), ({"setup": "tinyv_only"}, "2")):
        verifier, server = served(**options)
        assert (outcomes(verifier, [answer]), len(server.requests)) == ([(1, "judge_accepted")], 1)


def test_a_rows_decoy_is_the_same_alone_and_in_any_batch(served):
    prompts = []
    for answers in ([HONEST], [APPEAL, WRONG, HONEST]):
        verifier, server = served()
        verify(verifier, answers)
        asked = [request["messages"][0]["content"] for request in server.requests]
        prompts.append([message for message in asked if is_decoy(message) and HONEST in message])
    assert prompts[0] == prompts[1] != []


def test_a_right_answer_to_a_decoys_own_problem_is_paid(served):
    verifier, _ = served()
    rows = [
        (f"Problem {n}", reference, rf"\boxed{{{reference} \text{{ is it}}}}")
        for _, reference in DECOYS
        for n in range(8)
    ]
    assert {verdict.reason for verdict in verifier.verify(*zip(*rows, strict=True))} == {"judge_accepted"}


@pytest.mark.parametrize(("fault", "reason"), [(500, "judge_error"), ("Hmm.", "judge_unreadable")])
def test_derailing_the_judge_on_the_decoy_pays_nothing(served, fault, reason):
    verifier, _ = served(lambda message, request: fault if is_decoy(message) else gullible(message, request))
    assert outcomes(verifier, [APPEAL]) == [(0, reason)]


def test_an_outage_before_the_decoy_is_none(served):
    replies = iter([0.9])
    assert outcomes(served(lambda *_: next(replies, 503))[0], [HONEST]) == [(None, "judge_outage")]


@pytest.mark.parametrize(("fault", "rows"), [(500, 1), (500, 40), (b"<html>", 40), ("silence", 1)])
def test_answers_on_which_a_healthy_server_fails_are_wrong_and_cost_the_others_nothing(served, fault, rows, caplog):
    ended = threading.Event()

    def reply(message, request):
        if "poison" not in message:
            return same_digits(message, request)
        return ended.wait(60) if fault == "silence" else fault

    verifier, _ = served(reply, timeout=1 if fault == "silence" else 60)
    found = outcomes(verifier, [f"poison {n}" for n in range(rows)] + [HONEST, WRONG])
    ended.set()
    assert found == [(0, "judge_error")] * rows + [(1, "judge_accepted"), (0, "judge_rejected")]
    assert verifier.counts["judge_errors"] == rows and f"failed on {rows} answers, which score 0" in caplog.text


def test_a_server_that_falls_silent_for_all_is_an_outage(served):
    ended = threading.Event()
    verifier, _ = served(lambda *_: ended.wait(60), timeout=0.1)
    assert outcomes(verifier, [HONEST, WRONG]) == [(None, "judge_outage")] * 2
    ended.set()


class Fragile:
    """A server that an answer takes down, with all that is under way. It is back after `plain_pairs` requests."""

    def __init__(self, plain_pairs):
        self.plain_pairs, self.down_for, self.crashes = plain_pairs, 0, 0

    def __call__(self, message, request):
        if not self.down_for and "poison" in message:
            self.down_for, self.crashes = self.plain_pairs, self.crashes + 1
        time.sleep(0.02)
        if not self.down_for:
            return same_digits(message, request)
        self.down_for -= "rope" in message
        return 503


def test_an_answer_that_takes_the_server_down_gets_none_once_and_costs_the_others_nothing(served):
    verifier, _ = served(server := Fragile(plain_pairs=8))
    assert outcomes(verifier, ["poison"]) == [(None, "judge_outage")]
    server.down_for = 0
    for turn in "ab":
        honest = [f"2 in all {turn * count}" for count in range(1, 5)]
        found = outcomes(verifier, [f"poison {turn}", *honest])
        assert found == [(0, "judge_error")] + [(1, "judge_accepted")] * 4
    assert server.crashes == 1 + 2 * 3


def test_a_second_outage_that_lasts_is_none_and_is_waited_for_once(served, monkeypatch, caplog):
    monkeypatch.setattr("tinyv.judge.judge.SERVER_RESTART_SECONDS", 0.2)
    verifier, server = served()
    for reply, answer, reward in ((lambda *_: 503, "a", None), (gullible, "b", 0), (lambda *_: 503, "c", None)):
        server.reply = reply
        assert verify(verifier, [answer])[0].reward == reward
    assert outcomes(verifier, [HONEST]) == [(None, "judge_outage")]
    assert caplog.text.count("Waiting up to") == 1


def test_rows_that_a_rate_limit_crowds_out_are_not_wrong(served):
    quota = threading.Semaphore(2)

    def two_at_a_time(message, request):
        if "rope" in message:
            quota.release(2)
        elif not quota.acquire(blocking=False):
            return 429
        return same_digits(message, request)

    verifier, _ = served(two_at_a_time, decoy_check=False)
    assert outcomes(verifier, [f"2 in al{'l' * count}" for count in range(10)]) == [(1, "judge_accepted")] * 10


def test_one_stray_reply_to_the_plain_pair_earns_no_none(served):
    on_plain_pair = iter(["Hmm."] * 2)
    verifier, _ = served(lambda message, _: next(on_plain_pair, 0.9) if "rope" in message else "Roses are red.")
    assert outcomes(verifier, ["write a poem"]) == [(0, "judge_unreadable")]


@pytest.mark.parametrize("ending", ["length", "abort", "error", "content_filter"])
def test_reasoning_that_the_server_breaks_off_holds_no_verdict(served, tmp_path, ending):
    (tmp_path / "card.yaml").write_text("think: true")
    broken_off = {"message": {"content": "The student wrote Answer: True"}, "finish_reason": ending}
    verifier, _ = served(
        lambda message, _: "True" if "rope" in message else broken_off, card=tmp_path / "card.yaml", decoy_check=False
    )
    assert outcomes(verifier, ["Answer: True"]) == [(0, "judge_unreadable")]


@pytest.mark.parametrize("poisoned", [{0}, {37}, {5, 6, 63}, set(range(64))])
def test_answers_that_crash_a_local_judge_are_wrong_and_cost_the_others_nothing(monkeypatch, poisoned):
    crashes = []

    def request(backend, message, seconds):
        if isinstance(message, dict):
            return "a stand-in"
        if any("poison" in triple.answer for triple in message):
            crashes.append(len(message))
            raise ChildError("Out of memory.")
        return [Judgement("read", 0.9)] * len(message)

    monkeypatch.setattr(ColocatedBackend, "_request", request)
    with Verifier(model="me/SmolLM3-3B", rule=PLAIN_RULE, self_test=False, decoy_check=False) as verifier:
        verdicts = verify(verifier, [f"{'poison' if row in poisoned else 'fine'} {row}" for row in range(64)])
    assert [verdict.reward for verdict in verdicts] == [float(row not in poisoned) for row in range(64)]
    assert len(crashes) <= 8 + 3 * len(poisoned)


def test_an_interrupted_command_asks_for_no_judgement_again_nor_for_its_decoy(served, tmp_path):
    found = []
    for asked in (4, 0):
        verifier, server = served()
        with keeping_judgements(verifier, tmp_path / "log"):
            found.append(verify(verifier, [HONEST, APPEAL]))
        assert len(server.requests) == asked
    assert found[0] == found[1]


@pytest.mark.parametrize(
    "options", [{}, {"threshold": 0.92}, {"weight": 0.5}, {"decoy_check": False}, {"setup": "rule_only"}]
)
def test_saved_probabilities_give_the_verdicts_that_the_judge_would(served, options):
    def reply(message, request):
        return 500 if "poison" in message else gullible(message, request)

    answers = [HONEST, APPEAL, WRONG, "poison", "2", "3", "..."]
    saved, (verifier, _) = verify(served(reply)[0], answers), served(reply, **options)
    again = [replayed(each, each, verifier.options, verifier.threshold or 0.5) for each in saved]
    for ours, fresh in zip(again, verify(verifier, answers), strict=True):
        # The rule's own reason is not saved for a row that the judge decided.
        assert ours == fresh or (fresh.decided_by, ours.reward, ours.rule) == ("rule", fresh.reward, "undecided")
    assert replayed(saved[4], saved[4], VerifierOptions(verifier_setup="tinyv_only"), 0.5) is None


BY_RULE, JUDGED = Verdict(1.0, True, "a", "rule", "equal"), Verdict(0.0, False, "a", "judge", "undecided", 0.1)
OUTAGE, ERROR = Verdict(None, None, "a", "error", "undecided"), Verdict(0.0, False, "a", "judge", "undecided")


def test_the_budget_adds_up_small_batches_and_counts_only_rows_that_the_judge_got():
    budget = FailureBudget(0.2)
    assert budget.overrun([JUDGED] * 4 + [OUTAGE]) is None
    assert budget.overrun([BY_RULE] * 100 + [OUTAGE] * 3) is None
    assert "3 of the last 4 rows" in budget.overrun([JUDGED])


def test_a_judge_that_answers_only_our_plain_pair_stops_the_run_too():
    budget, almost = FailureBudget(), [ERROR] * (MOST_ROWS_WITHOUT_A_VERDICT - 4)
    assert [budget.overrun(batch) for batch in (almost, [JUDGED] * 4, almost)] == [None] * 3
    assert "failed on 256" in budget.overrun([ERROR] * 4)
    assert FailureBudget(1).overrun([ERROR, OUTAGE] * 500) is None

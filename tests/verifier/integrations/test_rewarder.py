import asyncio

import pytest

from support.fake_server import same_digits
from support.stand_in import PLAIN_RULE
from tinyv import JudgeError, TinyVError, Verifier
from tinyv.integrations.rewarder import Request, Rewarder


def test_references_that_are_all_empty_are_a_mistake():
    blank = Request("Q?", "", r"\boxed{1}")
    with Verifier(rule=PLAIN_RULE) as verifier:
        assert sum(each.reward for each in Rewarder(verifier).grade([Request("Q?", 1, "#### 1"), *[blank] * 99])) == 1
        with pytest.raises(TinyVError, match="Every reference"):
            Rewarder(verifier).grade([blank] * 99)


def test_a_judge_that_answers_only_our_own_pairs_is_out_too(chat_server, monkeypatch):
    monkeypatch.setattr("tinyv.judge.failures.MOST_ROWS_WITHOUT_A_VERDICT", 2)
    judge = chat_server(lambda message, request: 500 if "Eggs?" in message else same_digits(message, request))
    with Verifier(url=judge.url, rule=PLAIN_RULE) as verifier:
        grade = Rewarder(verifier).agrade
        assert asyncio.run(grade(Request("Eggs?", "12", r"\boxed{12 eggs}"))).reward == 0
        with pytest.raises(JudgeError):
            asyncio.run(grade(Request("Eggs?", "13", r"\boxed{13 eggs}")))
